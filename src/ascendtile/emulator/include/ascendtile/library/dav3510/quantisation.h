// The 950's quantisation and its inverses: per tensor, channel, token or group, and with its narrow floats.
#pragma once

#include "ascendtile/library/quantisation.h"

namespace ascendtile::library {

// Which elements of a matrix share a scale: all, a column's, a row's, or a group of neighbours.
enum class Sharing : uint8_t { kTensor, kChannel, kToken, kGroup };
enum class Scaling : uint8_t { kQuantise, kDequantise, kAntiQuantise };

struct ScaledMatrix {
  uint32_t rows, columns, groupSize;
};

struct Rescaling {
  const char* name;
  Scaling scaling;
  Sharing sharing;
  bool hasOffset;
  int32_t groupAxis;
  AscendC::RoundMode mode = AscendC::RoundMode::CAST_RINT;
};

ASCENDTILE_API void Rescale(const Rescaling& job, const Operand& dst, const Operand& src, Coefficient scale,
                            Coefficient offset, ScaledMatrix shape, Site site);

template <typename Params>
ScaledMatrix CountedMatrix(const Params& params) {
  return {params.n ? params.calCount / params.n : 0, params.n, params.groupSize};
}

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_POLICIES PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP
enum class QuantizePolicy : int32_t { ASCENDTILE_POLICIES };
enum class DequantizePolicy : int32_t { ASCENDTILE_POLICIES };
enum class AntiQuantizePolicy : int32_t { ASCENDTILE_POLICIES };
enum class AscendQuantPolicy : int32_t { ASCENDTILE_POLICIES };
enum class AscendAntiQuantPolicy : int32_t { ASCENDTILE_POLICIES };
enum class AscendDeQuantPolicy : int32_t { PER_TOKEN = 2, PER_GROUP };
#undef ASCENDTILE_POLICIES

struct QuantizeConfig {
  QuantizePolicy policy;
  bool hasOffset;
  RoundMode roundMode = RoundMode::CAST_RINT;
  int32_t kDim = 1;
};
struct DequantizeConfig {
  DequantizePolicy policy;
  bool hasOffset = false;
  int32_t kDim = 1;
};
struct AntiQuantizeConfig {
  AntiQuantizePolicy policy;
  bool hasOffset;
  int32_t kDim = 1;
};
struct AscendDeQuantConfig {
  bool hasOffset;
  int32_t kDim = 1;
};
struct AscendAntiQuantConfig {
  bool hasOffset, isTranspose;
  int32_t kDim = 1;
};

struct QuantizeParams {
  uint32_t m, n, groupSize = 0;
};
using DequantizeParams = QuantizeParams;
using AntiQuantizeParams = QuantizeParams;
struct AscendQuantParam {
  uint32_t m, n, calCount, groupSize = 0;
};
using AscendDeQuantParam = AscendQuantParam;
using AscendAntiQuantParam = AscendQuantParam;

// The arguments after the shape are the rest of the `Rescaling`.
#define ASCENDTILE_RESCALE(name, temporary, scaling, policy, shape, ...)                                    \
  using namespace ascendtile::library;                                                                      \
  [[maybe_unused]] const Temporary unneeded = temporary;                                                    \
  Rescale({#name, Scaling::scaling, Sharing(policy), __VA_ARGS__}, dst.operand, src.operand, scale, offset, \
          shape, site)
#define ASCENDTILE_ENDS const LocalTensor<D>&dst, const LocalTensor<S>&src
#define ASCENDTILE_MATRIX (ScaledMatrix{params.m, params.n, params.groupSize})
#define ASCENDTILE_INVERSE_FORM(Buffer, temporary, name, scaling)                                    \
  template <const name##Config& config, typename D, typename S, typename Scale, typename Offset>     \
  inline void name(ASCENDTILE_ENDS, const Scale& scale, const Offset& offset,                        \
                   Buffer() const name##Params& params, ASCENDTILE_SITE) {                           \
    ASCENDTILE_RESCALE(name, temporary, scaling, config.policy, ASCENDTILE_MATRIX, config.hasOffset, \
                       config.kDim);                                                                 \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_INVERSE_FORM, Dequantize, kDequantise)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_INVERSE_FORM, AntiQuantize, kAntiQuantise)

#define ASCENDTILE_OLDER_INVERSE_FORM(Buffer, temporary, name, Prefix, scaling)                          \
  template <typename D, typename S, typename Scale, const Prefix##Config& config, Prefix##Policy policy> \
  inline void name(ASCENDTILE_ENDS, const LocalTensor<Scale>& scale, const LocalTensor<Scale>& offset,   \
                   Buffer() const Prefix##Param& params, ASCENDTILE_SITE) {                              \
    ASCENDTILE_RESCALE(name, temporary, scaling, policy, CountedMatrix(params), config.hasOffset,        \
                       config.kDim);                                                                     \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_OLDER_INVERSE_FORM, AscendDequant, AscendDeQuant, kDequantise)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_OLDER_INVERSE_FORM, AscendAntiQuant, AscendAntiQuant, kAntiQuantise)

// The last two forms are those that all chips have, for other destinations than int8.
#define ASCENDTILE_QUANTIZE_FORMS(Buffer, temporary, Scales)                                               \
  template <const QuantizeConfig& config, typename D, typename S, typename Scale, typename Offset>         \
  inline void Quantize(ASCENDTILE_ENDS, Buffer() const Scale& scale, const Offset& offset,                 \
                       const QuantizeParams& params, ASCENDTILE_SITE) {                                    \
    ASCENDTILE_RESCALE(Quantize, temporary, kQuantise, config.policy, ASCENDTILE_MATRIX, config.hasOffset, \
                       config.kDim, config.roundMode);                                                     \
  }                                                                                                        \
  template <typename D, typename S, typename Scale, bool isReuseSource, const AscendQuantConfig& config,   \
            AscendQuantPolicy policy, typename Offset>                                                     \
  inline void AscendQuant(ASCENDTILE_ENDS, Buffer() const LocalTensor<Scale>& scale, const Offset& offset, \
                          const AscendQuantParam& params, ASCENDTILE_SITE) {                               \
    ASCENDTILE_RESCALE(AscendQuant, temporary, kQuantise, policy, CountedMatrix(params), config.hasOffset, \
                       config.kDim, config.roundMode);                                                     \
  }                                                                                                        \
  template <typename D, typename S, bool isReuseSource = false>                                            \
  inline void AscendQuant(ASCENDTILE_ENDS, Buffer() float scale, float offset,                             \
                          ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                        \
    const uint32_t columns = count.Or(src.GetSize());                                                      \
    ASCENDTILE_RESCALE(AscendQuant, temporary, kQuantise, Sharing::kTensor, (ScaledMatrix{1, columns, 0}), \
                       true, 1);                                                                           \
  }                                                                                                        \
  template <typename D, typename S, bool isReuseSource = false>                                            \
  inline void AscendQuant(ASCENDTILE_ENDS, Buffer() Scales scale, ascendtile::library::Coefficient offset, \
                          uint32_t scaleCount, uint32_t count, ASCENDTILE_SITE) {                          \
    const AscendQuantParam params{0, scaleCount, count};                                                   \
    ASCENDTILE_RESCALE(AscendQuant, temporary, kQuantise, Sharing::kChannel, CountedMatrix(params), true,  \
                       1);                                                                                 \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_QUANTIZE_FORMS, const LocalTensor<S>&)

}  // namespace AscendC
