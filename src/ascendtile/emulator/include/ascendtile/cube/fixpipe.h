// Fixpipe: copy-out from L0C to GM, L1 or UB, with conversion and quantisation.
#pragma once

#include "ascendtile/framework/tensors.h"

// A mode that starts with V takes a scale for each column.
enum QuantMode_t : uint8_t {
  NoQuant,
  F322F16,
  F322BF16,
  DEQF16,
  VDEQF16,
  QF322B8_PRE,
  VQF322B8_PRE,
  REQ8,
  VREQ8,
  // Only the 950 has the rest.
  QF322FP8_PRE,
  VQF322FP8_PRE,
  QF322HIF8_PRE,
  VQF322HIF8_PRE,
  QF322HIF8_PRE_HYBRID,
  VQF322HIF8_PRE_HYBRID,
  QS322BF16_PRE,
  VQS322BF16_PRE,
  QF322F16_PRE,
  VQF322F16_PRE,
  QF322BF16_PRE,
  VQF322BF16_PRE,
  QF322F32_PRE,
  VQF322F32_PRE
};

namespace AscendC {

using ::QuantMode_t;

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
  bool isToUB;

  constexpr FixpipeConfig(CO2Layout layout, bool toUb = false) : format(layout), isToUB(toUb) {}
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR},
    CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

// `srcStride` counts rows and `srcNdStride` fractals; `dstStride` counts elements for ND and blocks for NZ.
// The 950 reads the fields in the units of its own struct.
struct FixpipeParamsV220 {
  uint16_t nSize = 0, mSize = 0, srcStride = 0;
  uint32_t dstStride = 0;
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
  uint8_t unitFlag = 0;
  bool isChannelSplit = false;

  FixpipeParamsV220() = default;
  FixpipeParamsV220(uint16_t cols, uint16_t rows, uint16_t srcRows, uint32_t dstPitch, bool relu,
                    QuantMode_t mode = NoQuant, uint64_t scale = 0, uint16_t matrices = 1,
                    uint16_t srcMatrix = 0, uint16_t dstMatrix = 0, uint8_t unit = 0, bool split = false)
      : nSize(cols),
        mSize(rows),
        srcStride(srcRows),
        dstStride(dstPitch),
        reluEn(relu),
        quantPre(mode),
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(srcMatrix),
        dstNdStride(dstMatrix),
        unitFlag(unit),
        isChannelSplit(split) {}
};
using FixpipeParamsM300 = FixpipeParamsV220;
using FixpipeParamsM310 = FixpipeParamsV220;

// The bare instruction, which takes its scales and its batch from registers.
struct DataCopyCO12DstParams {
  uint16_t nSize = 0, mSize = 0;
  uint32_t dstStride = 0;
  uint16_t srcStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint8_t reluPre = 0;
  bool channelSplit = false, nz2ndEn = false;
  uint8_t unitFlag = 0, sid = 0, clipReluPre = 0, eltWiseOp = 0;

  DataCopyCO12DstParams() = default;
  DataCopyCO12DstParams(uint16_t cols, uint16_t rows, uint32_t dstPitch, uint16_t srcRows, QuantMode_t mode,
                        uint8_t relu, bool split, bool toRows)
      : nSize(cols),
        mSize(rows),
        dstStride(dstPitch),
        srcStride(srcRows),
        quantPre(mode),
        reluPre(relu),
        channelSplit(split),
        nz2ndEn(toRows) {}
};

struct QuantParams {
  QuantMode_t quantPre;
  uint64_t deqScalar;

  QuantParams(QuantMode_t mode = NoQuant, uint64_t scale = 0) : quantPre(mode), deqScalar(scale) {}
};

}  // namespace AscendC

namespace ascendtile {

struct BurstBatch {
  bool nz2ndEn = false;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};

// Fixpipe's first interface, in bursts of 16 columns with gaps between them.
struct FixpipeBursts {
  uint16_t cburstNum = 1, burstLen = 1, srcStride = 0;
  uint32_t dstStride = 0;
  AscendC::QuantParams quantParams;
  bool reluEn = false;
  BurstBatch nz2ndParams;
  uint8_t unitFlag = 0;

  FixpipeBursts() = default;
  FixpipeBursts(uint16_t bursts, uint16_t blocks, uint16_t srcGap, uint32_t dstGap)
      : cburstNum(bursts), burstLen(blocks), srcStride(srcGap), dstStride(dstGap) {}
};

// `scales`, in L1, may be null.
ASCENDTILE_API void CopyOutResult(const Operand& dst, const Operand& src, const Operand* scales,
                                  const AscendC::FixpipeParamsV220& params, AscendC::FixpipeConfig config,
                                  Site site);
ASCENDTILE_API void CopyOutBursts(const Operand& dst, const Operand& src, const Operand* scales,
                                  const FixpipeBursts& params, Site site);
ASCENDTILE_API void CopyOutBare(const Operand& dst, const Operand& src,
                                const AscendC::DataCopyCO12DstParams& params, Site site);
ASCENDTILE_API void SelectScales(const Operand& table, bool resetUnitFlags, Site site);

}  // namespace ascendtile

namespace AscendC {

#if ASCENDTILE_ARCH != 3510
using Nz2NdParams = ascendtile::BurstBatch;
#endif

template <typename T>
struct FixpipeParams : ascendtile::FixpipeBursts {
  using FixpipeBursts::FixpipeBursts;
};

ASCENDTILE_API void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride,
                                        ASCENDTILE_SITE);
ASCENDTILE_API void SetFixpipePreQuantFlag(uint64_t config);

// This chip has no use for a ReLU table.
template <typename T>
inline void SetFixPipeConfig(const LocalTensor<T>& /* reluPre */, const LocalTensor<T>& quantPre,
                             bool isUnitFlag = false, ASCENDTILE_SITE) {
  ascendtile::SelectScales(quantPre.operand, isUnitFlag, site);
}

template <typename T, bool setRelu = false>
inline void SetFixPipeConfig(const LocalTensor<T>& table, bool isUnitFlag = false, ASCENDTILE_SITE) {
  ascendtile::Operand scales = table.operand;
  if (setRelu) scales.address = 0;
  ascendtile::SelectScales(scales, isUnitFlag, site);
}

// `Dst` is GlobalTensor or LocalTensor.
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Dst>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
                    ASCENDTILE_SITE) {
  ascendtile::CopyOutResult(dst.operand, src.operand, nullptr, params, config, site);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename S,
          template <typename> class Dst>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& cbufWorkspace,
                    const FixpipeParamsV220& params, ASCENDTILE_SITE) {
  ascendtile::CopyOutResult(dst.operand, src.operand, &cbufWorkspace.operand, params, config, site);
}

template <typename T, typename U, typename V, template <typename> class Dst>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParams<V>& params,
                    ASCENDTILE_SITE) {
  ascendtile::CopyOutBursts(dst.operand, src.operand, nullptr, params, site);
}

template <typename T, typename U, typename S, typename V, template <typename> class Dst>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& cbufWorkspace,
                    const FixpipeParams<V>& params, ASCENDTILE_SITE) {
  ascendtile::CopyOutBursts(dst.operand, src.operand, &cbufWorkspace.operand, params, site);
}

template <typename T, typename U, template <typename> class Dst>
inline void DataCopy(const Dst<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params,
                     ASCENDTILE_SITE) {
  ascendtile::CopyOutBare(dst.operand, src.operand, params, site);
}

}  // namespace AscendC
