// The maths functions that the 950 adds, and the choices of algorithm that it offers for others. Where the
// algorithms differ only in their last bits, one formula serves them all.
#pragma once

#include "ascendtile/library/dav3510/logic.h"
#include "ascendtile/library/maths.h"

namespace AscendC {

enum class AtanAlgo { TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION };
enum class CosAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class TanhAlgo { INTRINSIC, SUBSECTION_COMPENSATION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };

#define ASCENDTILE_ALGORITHM(name, byDefault) \
  struct name##Config {                       \
    name##Algo algo = {};                     \
  };                                          \
  inline constexpr name##Config byDefault;
ASCENDTILE_ALGORITHM(Atan, defaultAtanConfig)
ASCENDTILE_ALGORITHM(Cos, defaultCosConfig)
ASCENDTILE_ALGORITHM(Sin, defaultSinConfig)
ASCENDTILE_ALGORITHM(Erf, defaultErfConfig)
ASCENDTILE_ALGORITHM(Tanh, DEFAULT_TANH_CONFIG)
ASCENDTILE_ALGORITHM(Power, defaultPowerConfig)

constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
struct FmodConfig {
  FmodAlgo algo = FmodAlgo::NORMAL;
  uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};
inline constexpr FmodConfig DEFAULT_FMOD_CONFIG;

// `second` is the function for the second algorithm.
#define ASCENDTILE_CONFIGURED_UNARY_FORM(Buffer, temporary, name, second)                                   \
  template <typename T, bool isReuseSource, const name##Config& config>                                     \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                    \
                   Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                       \
    using ascendtile::library::Function;                                                                    \
    ascendtile::library::Map(int(config.algo) ? Function::k##second : Function::k##name, dst.operand,       \
                             {&src.operand, nullptr, 0, isReuseSource}, temporary, count.Or(src.GetSize()), \
                             site);                                                                         \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_UNARY_FORM, Atan, Atan)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_UNARY_FORM, Cos, CosOfAny)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_UNARY_FORM, Erf, Erf)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_UNARY_FORM, Sin, SinOfAny)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_UNARY_FORM, Tanh, Tanh)

#define ASCENDTILE_CONFIGURED_BINARY_FORMS(Buffer, temporary, Tensor)                                    \
  template <typename T, bool isReuseSource, const FmodConfig& config>                                    \
  inline void Fmod(Tensor dst, Tensor src0, Tensor src1, Buffer() ascendtile::library::Count count = {}, \
                   ASCENDTILE_SITE) {                                                                    \
    using ascendtile::library::Function;                                                                 \
    ascendtile::library::Map(int(config.algo) ? Function::kExactFmod : Function::kFmod, dst.operand,     \
                             {&src0.operand, &src1.operand}, temporary, count.Or(src0.GetSize()), site); \
  }                                                                                                      \
  template <typename T, bool isReuseSource, const PowerConfig& config, typename Base, typename Exponent> \
  inline void Power(Tensor dst, const Base& base, const Exponent& exponent,                              \
                    Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                   \
    Power<T, isReuseSource>(dst, base, exponent, ASCENDTILE_ARGUMENT_OF(Buffer) count, site);            \
  }
#define ASCENDTILE_ARGUMENT_OF(Buffer) Buffer##_ARGUMENT
#define ASCENDTILE_NO_BUFFER_ARGUMENT
#define ASCENDTILE_BUFFER_ARGUMENT sharedTmpBuffer,
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CONFIGURED_BINARY_FORMS, const LocalTensor<T>&)
ASCENDTILE_BINARY_FUNCTION(Hypot)

#define ASCENDTILE_ADDED_FUNCTIONS(Buffer, temporary, Tensor)                                               \
  template <ASCENDTILE_CONFIG(Rint, RINT), typename T>                                                      \
  inline void Rint(Tensor dst, Tensor src, Buffer() uint32_t count, ASCENDTILE_SITE) {                      \
    ASCENDTILE_MAP(Rint, temporary, count, &src.operand);                                                   \
  }                                                                                                         \
  template <ASCENDTILE_CONFIG(SinCos, SINCOS), typename T>                                                  \
  inline void SinCos(Tensor sines, Tensor cosines, Tensor src, Buffer() uint32_t count, ASCENDTILE_SITE) {  \
    using ascendtile::library::Function;                                                                    \
    ascendtile::library::Map(Function::kSinOfAny, sines.operand, {&src.operand}, temporary, count, site);   \
    ascendtile::library::Map(Function::kCosOfAny, cosines.operand, {&src.operand}, temporary, count, site); \
  }
ASCENDTILE_PLAIN_CONFIG(Rint, RINT)
ASCENDTILE_PLAIN_CONFIG(SinCos, SINCOS)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_ADDED_FUNCTIONS, const LocalTensor<T>&)

}  // namespace AscendC
