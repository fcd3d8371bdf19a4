// Transposes of matrices and of attention heads, and conversions between the formats of 3-D images.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/library/tiling_structs.h"
#include "ascendtile/vector/transpose.h"

namespace AscendC {

template <typename T, typename U>
struct TransDataParams {
  T srcLayout;
  U dstLayout;
};

}  // namespace AscendC

namespace ascendtile::library {

ASCENDTILE_API void Rearrange(const Operand& dst, const Operand& src, AscendC::TransposeType type,
                              const ConfusionTransposeTiling& tiling, Temporary temporary, Site site);

// The extents of a tensor in the NCDHW format.
struct Volumes {
  uint32_t count, channels, depth, pixels;
};

template <typename Shape>
Volumes VolumesOf(const Shape& shape) {
  using AscendC::Std::get;
  static_assert(AscendC::Std::tuple_size_v<Shape> == 5, "a shape in the NCDHW format has five axes");
  return {uint32_t(get<0>(shape)), uint32_t(get<1>(shape)), uint32_t(get<2>(shape)),
          uint32_t(get<3>(shape) * get<4>(shape))};
}

ASCENDTILE_API void ChangeFormat(const Operand& dst, const Operand& src, AscendC::TransDataConfig formats,
                                 Volumes shape, Temporary temporary, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_TRANSPOSE_FORM(Buffer, temporary, name)                                            \
  template <typename T>                                                                               \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Buffer() TransposeType type, \
                   const ConfusionTransposeTiling& tiling, ASCENDTILE_SITE) {                         \
    ascendtile::library::Rearrange(dst.operand, src.operand, type, tiling, temporary, site);          \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_TRANSPOSE_FORM, Transpose)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_TRANSPOSE_FORM, ConfusionTranspose)

#define ASCENDTILE_TRANS_DATA_FORM(Buffer, temporary, library)                           \
  template <const TransDataConfig& config, typename T, typename U, typename S>           \
  inline void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,            \
                        Buffer() const TransDataParams<U, S>& params, ASCENDTILE_SITE) { \
    library::Volumes shape;                                                              \
    if constexpr (config.srcFormat == DataFormat::NCDHW) {                               \
      shape = library::VolumesOf(params.srcLayout.GetShape());                           \
    } else {                                                                             \
      shape = library::VolumesOf(params.dstLayout.GetShape());                           \
    }                                                                                    \
    library::ChangeFormat(dst.operand, src.operand, config, shape, temporary, site);     \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_TRANS_DATA_FORM, ascendtile::library)

}  // namespace AscendC
