// Activations: GELU, SwiGLU and Swish.
#pragma once

#include "ascendtile/library/maths.h"

namespace AscendC {

#define ASCENDTILE_GELU_FORM(Buffer, temporary, name)                                             \
  template <typename T, bool highPrecision = false, bool highPerformance = false>                 \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Buffer() uint32_t count, \
                   ASCENDTILE_SITE) {                                                             \
    ASCENDTILE_MAP(name, temporary, count, &src.operand);                                         \
  }
#define ASCENDTILE_GELU_FUNCTION(name) ASCENDTILE_BOTH_FORMS(ASCENDTILE_GELU_FORM, name)
ASCENDTILE_GELU_FUNCTIONS(ASCENDTILE_GELU_FUNCTION)

#define ASCENDTILE_SWIGLU_FORM(Buffer, temporary, name)                                               \
  template <typename T, bool isReuseSource = false>                                                   \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
                   float beta, Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {     \
    ASCENDTILE_MAP(name, temporary, count.Or(src0.GetSize()), &src0.operand, &src1.operand, beta);    \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_SWIGLU_FORM, SwiGLU)

template <typename T, bool isReuseSource = false>
inline void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                  ascendtile::Given<T> beta, ASCENDTILE_SITE) {
  ASCENDTILE_MAP(Swish, {}, count, &src.operand, nullptr, double(beta));
}

}  // namespace AscendC
