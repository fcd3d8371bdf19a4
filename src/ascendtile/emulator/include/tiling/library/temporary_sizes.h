// The temporary space of the high-level calls, in bytes. These are the needs of the emulator's library,
// and differ from CANN's: a call works with the minimum, and issues fewer instructions if it has more space.
#pragma once

#include "ascendtile/library/functions.h"
#include "ascendtile/library/softmax_tiling.h"
#include "ascendtile/library/tiling_structs.h"
#include "graph/tensor.h"
#include "graph/types.h"
#include "tiling/platform/platform_ascendc.h"

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

}  // namespace AscendC

namespace ascendtile::library {

struct Need {
  uint32_t least = 0, most = 0;

  void Into(uint32_t& maxValue, uint32_t& minValue) const {
    maxValue = most > least ? most : least;
    minValue = least;
  }
};

constexpr uint32_t WholeBlocks(uint32_t bytes) { return (bytes + 31) / 32 * 32; }

// A shape as a matrix: the last axis gives the columns, and the other axes give the rows.
struct Matrix {
  Matrix(const ge::Shape& shape) {
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
      rows *= columns;
      columns = shape.GetDim(axis) > 0 ? uint32_t(shape.GetDim(axis)) : 0;
    }
  }
  uint32_t Size() const { return rows * columns; }

  uint32_t rows = 1, columns = 1;
};

// Enough for the longest formula, whatever the tensor's size.
constexpr uint32_t kFormulaBytes = 1024;

constexpr bool NeedsTemporary(Function function, uint32_t elementBytes) {
  using F = Function;
  if (function == F::kLog || function == F::kLog10 || function == F::kSilu || function == F::kSwish ||
      function == F::kClampMax)
    return false;
  const bool oneStep = function == F::kCeil || function == F::kFloor || function == F::kRound ||
                       function == F::kTrunc || function == F::kLog2;
  return !oneStep || elementBytes != sizeof(float);
}

inline Need FormulaNeed(Function function, Matrix shape, uint32_t elementBytes) {
  if (!NeedsTemporary(function, elementBytes)) return {};
  return {kFormulaBytes, WholeBlocks(shape.Size() * elementBytes)};
}

// The maximum is `tensors` times the source's bytes, plus `extra`.
inline void FormulaFactors(Function function, uint32_t elementBytes, uint32_t& tensors, uint32_t& extra) {
  tensors = NeedsTemporary(function, elementBytes);
  extra = tensors * kFormulaBytes;
}

inline Need AxisNeed(Matrix shape, ge::DataType dtype, AscendC::ReducePattern pattern, bool reusesSource,
                     bool multiplies) {
  const uint32_t size = dtype == ge::DT_UINT8 ? 1 : dtype == ge::DT_FLOAT16 ? 2 : 4;
  if (pattern == AscendC::ReducePattern::RA)
    return {0, reusesSource || shape.rows < 3 ? 0 : (shape.rows + 1) / 2 * WholeBlocks(shape.columns * size)};
  if (multiplies) return {256};
  if (dtype == ge::DT_UINT8) return {64 + WholeBlocks(shape.columns * 2)};
  if (reusesSource || shape.columns * size < 256) return {};
  return {PartialBytes(shape.columns, size), 256 * shape.rows};
}

inline bool SortsProposals(const platform_ascendc::PlatformAscendC& platform) {
  return platform.GetSocVersion() == platform_ascendc::SocVersion::ASCEND310P;
}

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_RANGE uint32_t &maxValue, uint32_t &minValue
#define ASCENDTILE_FORMULA_NEED(function, shape) \
  ascendtile::library::FormulaNeed(ascendtile::library::Function::k##function, shape, typeSize)
#define ASCENDTILE_FACTORS(name, function, ...)                                               \
  inline void Get##name##TmpBufferFactorSize(__VA_ARGS__, uint32_t& maxLiveNodeCount,         \
                                             uint32_t& extraBuffer) {                         \
    ascendtile::library::FormulaFactors(ascendtile::library::Function::k##function, typeSize, \
                                        maxLiveNodeCount, extraBuffer);                       \
  }
#define ASCENDTILE_SIZES_AS(name, function)                                                                 \
  inline bool Get##name##MaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool /*isReuseSource*/, \
                                       ASCENDTILE_RANGE) {                                                  \
    ASCENDTILE_FORMULA_NEED(function, shape).Into(maxValue, minValue);                                      \
    return true;                                                                                            \
  }                                                                                                         \
  ASCENDTILE_FACTORS(name, function, uint32_t typeSize)
#define ASCENDTILE_SIZES(name) ASCENDTILE_SIZES_AS(name, name)
ASCENDTILE_UNARY_FUNCTIONS(ASCENDTILE_SIZES)
ASCENDTILE_SIZES(Axpy)
ASCENDTILE_SIZES(Exp)
ASCENDTILE_SIZES(Fmod)
ASCENDTILE_SIZES(GeGLU)
ASCENDTILE_SIZES(ReGlu)
ASCENDTILE_SIZES(Xor)
ASCENDTILE_SIZES_AS(Clamp, ClampMax)
ASCENDTILE_FACTORS(SwiGLU, SwiGLU, uint32_t typeSize)
ASCENDTILE_FACTORS(Round, Round, const platform_ascendc::PlatformAscendC&, uint32_t typeSize)
ASCENDTILE_FACTORS(Power, Power, bool /*baseIsTensor*/, bool /*exponentIsTensor*/, bool /*isInt*/,
                   uint32_t typeSize)

inline void GetRoundMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape& shape,
                                  uint32_t typeSize, bool /*isReuseSource*/, ASCENDTILE_RANGE) {
  ASCENDTILE_FORMULA_NEED(Round, shape).Into(maxValue, minValue);
}

inline void GetPowerMaxMinTmpSize(const TensorShape& base, const TensorShape& exponent, bool /*isInt*/,
                                  uint32_t typeSize, bool /*isReuseSource*/, ASCENDTILE_RANGE) {
  const TensorShape& larger = base.GetShapeSize() > exponent.GetShapeSize() ? base : exponent;
  ASCENDTILE_FORMULA_NEED(Power, larger).Into(maxValue, minValue);
}

inline void GetSwiGLUMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, ASCENDTILE_RANGE,
                                   bool /*isReuseSource*/) {
  ASCENDTILE_FORMULA_NEED(SwiGLU, shape).Into(maxValue, minValue);
}

inline void GetSiluTmpSize(const TensorShape&, uint32_t, bool, ASCENDTILE_RANGE) { maxValue = minValue = 0; }
inline void GetSwishTmpSize(const TensorShape&, uint32_t, bool, ASCENDTILE_RANGE) { maxValue = minValue = 0; }
inline void GetArangeMaxMinTmpSize(ASCENDTILE_RANGE) { maxValue = minValue = 0; }
inline void GetArithProgressionMaxMinTmpSize(ASCENDTILE_RANGE) { maxValue = minValue = 0; }

inline void GetGeluMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, ASCENDTILE_RANGE) {
  ASCENDTILE_FORMULA_NEED(Gelu, shape).Into(maxValue, minValue);
}
inline uint32_t GetGeluMinTmpSize(const TensorShape& shape, uint32_t typeSize) {
  return ASCENDTILE_FORMULA_NEED(Gelu, shape).least;
}
inline uint32_t GetGeluMaxTmpSize(const TensorShape& shape, uint32_t typeSize) {
  uint32_t most, least;
  GetGeluMaxMinTmpSize(shape, typeSize, most, least);
  return most;
}

#define ASCENDTILE_AXIS_SIZES(fold, multiplies)                                              \
  inline void GetReduce##fold##MaxMinTmpSize(const TensorShape& shape, TensorDataType dtype, \
                                             ReducePattern pattern, bool /*isSrcInnerPad*/,  \
                                             bool isReuseSource, ASCENDTILE_RANGE) {         \
    ascendtile::library::AxisNeed(shape, dtype, pattern, isReuseSource, multiplies)          \
        .Into(maxValue, minValue);                                                           \
  }
ASCENDTILE_AXIS_SIZES(Sum, false)
ASCENDTILE_AXIS_SIZES(Mean, false)
ASCENDTILE_AXIS_SIZES(Max, false)
ASCENDTILE_AXIS_SIZES(Min, false)
ASCENDTILE_AXIS_SIZES(Any, false)
ASCENDTILE_AXIS_SIZES(All, false)
ASCENDTILE_AXIS_SIZES(Prod, true)

// The size is never 0, since programs make a buffer of this size without testing it.
inline void GetSumMaxMinTmpSize(uint32_t n, uint32_t typeSize, bool /*isReuseSource*/, ASCENDTILE_RANGE) {
  const uint32_t bytes = ascendtile::library::PartialBytes(n, typeSize);
  maxValue = minValue = bytes ? bytes : 32;
}

inline void GetMeanMaxMinTmpSize(uint32_t n, uint32_t typeSize, uint32_t accTypeSize, bool isReuseSource,
                                 ASCENDTILE_RANGE) {
  if (accTypeSize == typeSize) return GetSumMaxMinTmpSize(n, typeSize, isReuseSource, maxValue, minValue);
  maxValue = minValue = 64 + ascendtile::library::WholeBlocks(n * accTypeSize);
}

inline void GetReduceXorSumMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool /*isReuseSource*/,
                                         ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  maxValue = minValue = 3 * WholeBlocks(Matrix(shape).Size() * typeSize);
}

// The most is for all rows in float, which along the last axis are also transposed.
inline void GetCumSumMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool isLastAxis,
                                   bool /*isReuseSource*/, ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  const Matrix matrix(shape);
  const uint32_t squares = (matrix.rows + 15) / 16 * ((matrix.columns + 15) / 16);
  const uint32_t floats = isLastAxis ? 2 * 256 * squares : typeSize == 2 ? matrix.Size() : 0;
  Need{32 + 3 * WholeBlocks(matrix.columns * 4), 4 * floats}.Into(maxValue, minValue);
}

inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape& srcShape,
                                      const TensorShape& dstShape, uint32_t typeSize, bool /*isReuseSource*/,
                                      ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  // Bytes are spread as halves. Rows that do not fill blocks are first made with padding, a group at a time.
  const Matrix from(srcShape), to(dstShape);
  const uint32_t size = typeSize > 2 ? typeSize : 2, group = 32 / size;
  const uint32_t widened = typeSize == 1 ? WholeBlocks(from.Size() * 2) + WholeBlocks(to.Size() * 2) : 0;
  const bool isPadded = from.columns == 1 && from.rows > 1 && to.columns % group;
  const uint32_t row = isPadded ? WholeBlocks(to.columns * size) : 0;
  Need{widened + 512 + (to.rows < group ? to.rows : group) * row,
       widened + WholeBlocks(to.rows) * 32 + (to.rows + group - 1) / group * group * row}
      .Into(maxValue, minValue);
}

inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC& platform, uint32_t count,
                                 uint32_t typeSize) {
  return ascendtile::library::SortsProposals(platform) ? count * 8 * typeSize : 0;
}
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC& platform, uint32_t count,
                               uint32_t typeSize) {
  return count * 8 * (ascendtile::library::SortsProposals(platform) ? typeSize : 1);
}

}  // namespace AscendC
