// The host's tiling for the Matmul object. The classes collect a request, which the runtime plans.
// As in CANN, a call returns 0, or -1 if it fails.
#pragma once

#include "ascendtile/library/matmul/staging.h"
#include "ascendtile/library/matmul/tiling_request.h"
#include "tiling/matrix/matmul_types.h"

namespace matmul_tiling {

#ifdef ASCENDTILE_OPERATOR_HOST
// As in CANN, so `sizeof(half)` is 8 in a tiling function.
using half = double;
#endif

class MatmulApiTilingBase {
 public:
  // Without a platform, CANN plans for an Atlas A2.
  MatmulApiTilingBase()
      : MatmulApiTilingBase(PlatformInfo{platform_ascendc::SocVersion::ASCEND910B, (512 << 10) - 256,
                                         128 << 10, (192 << 10) - 256, 64 << 10, 64 << 10}) {}
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform)
      : MatmulApiTilingBase(Describe(platform)) {}
  explicit MatmulApiTilingBase(const PlatformInfo& chip) {
    request_.bytes = {int32_t(chip.l1Size),  int32_t(chip.l0ASize), int32_t(chip.l0BSize),
                      int32_t(chip.l0CSize), int32_t(chip.ubSize),  1024};
    request_.stagesInUb = chip.socVersion == platform_ascendc::SocVersion::ASCEND310P;
    if (request_.stagesInUb) request_.bytes.biasTable = 255 * 64;  // What one broadcast into L0C takes.
    hasMx_ = chip.socVersion == platform_ascendc::SocVersion::ASCEND950;
    if (hasMx_) request_.bytes.biasTable = 4096;
    tiling_.batchM = tiling_.batchN = tiling_.singleBatchM = tiling_.singleBatchN = 1;
    tiling_.M = tiling_.N = tiling_.Ka = tiling_.Kb = -1;
  }
  virtual ~MatmulApiTilingBase() = default;

  int32_t SetAType(TPosition position, CubeFormat format, DataType type, bool isTrans = false) {
    return SetType(request_.a, position, format, type, isTrans);
  }
  int32_t SetBType(TPosition position, CubeFormat format, DataType type, bool isTrans = false) {
    return SetType(request_.b, position, format, type, isTrans);
  }
  int32_t SetCType(TPosition position, CubeFormat format, DataType type) {
    return SetType(request_.c, position, format, type, false);
  }
  int32_t SetBiasType(TPosition position, CubeFormat format, DataType type) {
    return SetType(request_.bias, position, format, type, false);
  }
  // Only dav-3510 has scale matrices, but host code that serves several chips names these.
  int32_t SetScaleAType(TPosition, CubeFormat, bool = false) { return Set(request_.isMx, hasMx_); }
  int32_t SetScaleBType(TPosition, CubeFormat, bool = true) { return Set(request_.isMx, hasMx_); }

  virtual int32_t SetShape(int32_t m, int32_t n, int32_t k) {
    request_.shape = {m, n, k};
    return tiling_.M == -1 && tiling_.N == -1 && tiling_.Ka == -1 ? SetOrgShape(m, n, k) : 0;
  }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    tiling_.M = m, tiling_.N = n, tiling_.Ka = ka, tiling_.Kb = kb;
    return 0;
  }

  int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    tiling_.ALayoutInfoB = b, tiling_.ALayoutInfoS = s, tiling_.ALayoutInfoN = n;
    tiling_.ALayoutInfoG = g, tiling_.ALayoutInfoD = d;
    return 0;
  }
  int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    tiling_.BLayoutInfoB = b, tiling_.BLayoutInfoS = s, tiling_.BLayoutInfoN = n;
    tiling_.BLayoutInfoG = g, tiling_.BLayoutInfoD = d;
    return 0;
  }
  int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    tiling_.CLayoutInfoB = b, tiling_.CLayoutInfoS1 = s, tiling_.CLayoutInfoN = n;
    tiling_.CLayoutInfoG = g, tiling_.CLayoutInfoS2 = d;
    return 0;
  }
  int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k) {
    normalLayout_ = true;
    SetALayout(batchA, m, 1, 1, k);
    SetBLayout(batchB, n, 1, 1, k);
    return SetCLayout(batchA > batchB ? batchA : batchB, m, 1, 1, n);
  }
  int32_t SetBatchNum(int32_t batch) { return Set(tiling_.BatchNum, batch); }

  int32_t EnableBias(bool enabled = false) { return Set(request_.hasBias, enabled); }
  int32_t SetBias(bool enabled = false) { return EnableBias(enabled); }
  int32_t SetSparse(bool sparse = false) { return Set(request_.sparse, sparse); }
  int32_t SetDequantType(DequantType type) { return Set(request_.hasScales, type == DequantType::TENSOR); }
  int32_t SetTraverse(MatrixTraverse order) { return Set(request_.order, int32_t(order) - 1); }
  int32_t SetMadType(MatrixMadType type) {
    return type == MatrixMadType::MXMODE && !hasMx_ ? -1 : Set(request_.isMx, type == MatrixMadType::MXMODE);
  }
  // CANN reserves this call, and ignores it.
  int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }

  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    const auto fix = [](int32_t& base, int32_t length, int32_t unit) {
      if (length > 0 && length % unit == 0) base = length;
      return length == -1 || base == length;
    };
    const int32_t width = ascendtile::matmul::FractalWidth(request_.a.bits);
    return fix(request_.base.m, m, 16) && fix(request_.base.n, n, 16) && fix(request_.base.k, k, width) ? 0
                                                                                                        : -1;
  }
  // CANN's planner takes no notice of ranges.
  int32_t SetSplitRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) {
    return 0;
  }

  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t biasTable = -1) {
    ascendtile::matmul::TilingRequest::Memories bytes = request_.bytes;
    const auto shrink = [](int32_t& size, int32_t wanted) {
      if (wanted < -1 || wanted > size) return false;
      if (wanted != -1) size = wanted / 32 * 32;
      return true;
    };
    const bool valid = shrink(bytes.l1, l1) && shrink(bytes.l0c, l0c) && shrink(bytes.ub, ub) &&
                       shrink(bytes.biasTable, biasTable);
    return valid ? Set(request_.bytes, bytes) : -1;
  }

  void SetMatmulConfigParams(int32_t type = 1, bool = false,
                             ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                             MatrixTraverse order = MatrixTraverse::NOSET, bool = false) {
    request_.multiLoad = type == 1;
    request_.outerProduct = schedule == ScheduleType::OUTER_PRODUCT;
    request_.threeByThree = schedule == ScheduleType::N_BUFFER_33;
    SetTraverse(order);
  }
  void SetMatmulConfigParams(const MatmulConfigParams& params) {
    SetMatmulConfigParams(params.mmConfigType, params.enableL1CacheUB, params.scheduleType, params.traverse);
  }

  int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
    ascendtile::matmul::TilingRequest request = request_;
    request.shape = Shape();
    request.hasShape = request_.shape.m != -1 || request_.shape.n != -1;
    request.batchMustFit = !normalLayout_;
    if (request.stagesInUb && request.a.bits == 16)
      request.b.bits = 16;  // An int8 B is widened on its way to L1.
    if (!ascendtile::matmul::PlanTiling(request, tiling_)) return -1;
    return Set(tiling, tiling_);
  }
  int64_t GetTiling(optiling::TCubeTiling& tiling) {
    if (GetTiling(tiling_)) return -1;
#define ASCENDTILE_FIELD(name) tiling.set_##name(tiling_.name);
    ASCENDTILE_CUBE_TILING(ASCENDTILE_FIELD)
#undef ASCENDTILE_FIELD
    return 0;
  }

  int32_t GetBaseM() const { return tiling_.baseM ? tiling_.baseM : request_.base.m; }
  int32_t GetBaseN() const { return tiling_.baseN ? tiling_.baseN : request_.base.n; }
  int32_t GetBaseK() const { return tiling_.baseK ? tiling_.baseK : request_.base.k; }
  // The layout of L1 that this asks about is dav-3510's.
  bool EnableL1BankConflictOptimise() { return false; }

 protected:
  template <typename T>
  static int32_t Set(T& field, const T& value) {
    field = value;
    return 0;
  }

  ascendtile::matmul::Extents Shape() const {
    const ascendtile::matmul::Extents& set = request_.shape;
    return {set.m == -1 ? tiling_.M : set.m, set.n == -1 ? tiling_.N : set.n,
            set.k == -1 ? tiling_.Ka : set.k};
  }

  int32_t CountCores(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
    alongM = ascendtile::matmul::Blocks(Shape().m, tiling_.singleCoreM);
    alongN = ascendtile::matmul::Blocks(Shape().n, tiling_.singleCoreN);
    return Set(cores, tiling_.usedCoreNum);
  }

  ascendtile::matmul::TilingRequest request_;
  AscendC::tiling::TCubeTiling tiling_;

 private:
  static PlatformInfo Describe(const platform_ascendc::PlatformAscendC& platform) {
    using Memory = platform_ascendc::CoreMemType;
    PlatformInfo chip{platform.GetSocVersion()};
    platform.GetCoreMemSize(Memory::L1, chip.l1Size);
    platform.GetCoreMemSize(Memory::L0_A, chip.l0ASize);
    platform.GetCoreMemSize(Memory::L0_B, chip.l0BSize);
    platform.GetCoreMemSize(Memory::L0_C, chip.l0CSize);
    platform.GetCoreMemSize(Memory::UB, chip.ubSize);
    return chip;
  }

  static int32_t SetType(ascendtile::matmul::TilingRequest::Matrix& matrix, TPosition position,
                         CubeFormat format, DataType type, bool transposed) {
    return Set(matrix, {ascendtile::matmul::BitsOf(type), transposed != (format == CubeFormat::COLUMN_MAJOR),
                        position == TPosition::TSCM, format == CubeFormat::NZ,
                        position >= TPosition::CO2 && position <= TPosition::VECCALC});
  }

  bool normalLayout_ = false, hasMx_ = false;
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) { return Set(request_.cores, cores); }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    ascendtile::matmul::Extents& old = request_.single;
    return Set(old, {m > 0 ? m : old.m, n > 0 ? n : old.n, k > 0 ? k : old.k});
  }
  // CANN's planner cuts the same with or without these two.
  int32_t SetAlignSplit(int32_t, int32_t, int32_t) { return 0; }
  int32_t SetSingleRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) {
    return 0;
  }
  void EnableMultiCoreSplitK(bool enabled) { request_.splitsK = enabled; }
  void SetSplitK(bool enabled) { EnableMultiCoreSplitK(enabled); }

  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) {
    m = tiling_.singleCoreM, n = tiling_.singleCoreN, k = tiling_.singleCoreK;
    return 0;
  }
  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) {
    return CountCores(cores, alongM, alongN);
  }
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN, int32_t& batchM, int32_t& batchN) {
    batchM = batchN = 1;
    return CountCores(cores, alongM, alongN);
  }
};

}  // namespace matmul_tiling

namespace ascendtile::matmul {

inline int32_t GrowSizes(matmul_tiling::SysTilingTempBufSize& sizes, int32_t l1, int32_t l0c, int32_t ub) {
  if (l1 > sizes.l1Size) sizes.l1Size = l1;
  if (l0c > sizes.l0cSize) sizes.l0cSize = l0c;
  if (ub > sizes.ubSize) sizes.ubSize = ub;
  return 0;
}

}  // namespace ascendtile::matmul

// Each of these grows `sizes` to the space that a tiling uses.
#define ASCENDTILE_USED_SPACE(name)                                                                  \
  inline int32_t name(optiling::TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes) {   \
    return ascendtile::matmul::GrowSizes(sizes, tiling.get_shareL1Size(), tiling.get_shareL0CSize(), \
                                         tiling.get_shareUbSize());                                  \
  }                                                                                                  \
  inline int32_t name##V2(AscendC::tiling::TCubeTiling& tiling,                                      \
                          matmul_tiling::SysTilingTempBufSize& sizes) {                              \
    return ascendtile::matmul::GrowSizes(sizes, tiling.shareL1Size, tiling.shareL0CSize,             \
                                         tiling.shareUbSize);                                        \
  }
ASCENDTILE_USED_SPACE(MatmulGetTmpBufSize)
ASCENDTILE_USED_SPACE(MultiCoreMatmulGetTmpBufSize)
ASCENDTILE_USED_SPACE(BatchMatmulGetTmpBufSize)
#undef ASCENDTILE_USED_SPACE
