// The 950's loads and products with their parameters packed as the instructions hold them.
#pragma once

#include "ascendtile/cube/load.h"
#include "ascendtile/cube/load3d.h"
#include "ascendtile/cube/mmad.h"

namespace ascendtile {

class PackedWords {
 public:
  void SetConfig0(uint64_t word) { words_[0] = word; }
  void SetConfig1(uint64_t word) { words_[1] = word; }
  uint64_t GetConfig0() const { return words_[0]; }
  uint64_t GetConfig1() const { return words_[1]; }

 protected:
  // `first` counts the bits of both words.
  uint64_t Get(int first, int bits) const { return words_[first / 64] >> first % 64 & ((1 << bits) - 1); }
  void Set(int first, int bits, uint64_t value) {
    words_[first / 64] ^= ((Get(first, bits) ^ value) & ((1 << bits) - 1)) << first % 64;
  }

 private:
  uint64_t words_[2] = {};
};

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_FIELD(Type, name, first, bits)         \
  void Set##name(Type value) { Set(first, bits, value); } \
  Type Get##name() const { return Type(Get(first, bits)); }

struct Load2DBitModeParam : ascendtile::PackedWords {
  Load2DBitModeParam() = default;
  Load2DBitModeParam(const LoadData2DParamsV2& it) {
    SetMStartPosition(it.mStartPosition), SetKStartPosition(it.kStartPosition);
    SetMStep(it.mStep), SetKStep(it.kStep), SetSrcStride(it.srcStride), SetDstStride(it.dstStride);
    SetIfTranspose(it.ifTranspose);
  }

  ASCENDTILE_FIELD(uint32_t, MStartPosition, 0, 16)
  ASCENDTILE_FIELD(uint32_t, KStartPosition, 16, 16)
  ASCENDTILE_FIELD(uint16_t, MStep, 32, 8)
  ASCENDTILE_FIELD(uint16_t, KStep, 40, 8)
  ASCENDTILE_FIELD(int32_t, SrcStride, 64, 16)
  ASCENDTILE_FIELD(uint16_t, DstStride, 80, 16)
  void SetIfTranspose(bool value) { transposes_ = value; }
  bool GetIfTranspose() const { return transposes_; }

 private:
  bool transposes_ = false;
};

struct Load3DBitModeParam : ascendtile::PackedWords {
  Load3DBitModeParam() = default;
  Load3DBitModeParam(const ascendtile::ImageWindow& it) {
    SetKExtension(it.kExtension), SetMExtension(it.mExtension), SetKStartPt(it.kStartPt),
        SetMStartPt(it.mStartPt);
    SetStrideW(it.strideW), SetStrideH(it.strideH), SetFilterW(it.filterW), SetFilterH(it.filterH);
    SetDilationFilterW(it.dilationFilterW), SetDilationFilterH(it.dilationFilterH);
    SetFilterSizeW(it.filterSizeW), SetFilterSizeH(it.filterSizeH);
    SetTranspose(it.enTranspose), SetFMatrixCtrl(it.fMatrixCtrl), SetChannelSize(it.channelSize);
  }

  ASCENDTILE_FIELD(uint16_t, KExtension, 0, 16)
  ASCENDTILE_FIELD(uint16_t, MExtension, 16, 16)
  ASCENDTILE_FIELD(uint16_t, KStartPt, 32, 16)
  ASCENDTILE_FIELD(uint16_t, MStartPt, 48, 16)
  ASCENDTILE_FIELD(uint8_t, StrideW, 64, 6)
  ASCENDTILE_FIELD(uint8_t, StrideH, 70, 6)
  ASCENDTILE_FIELD(uint8_t, FilterW, 76, 8)
  ASCENDTILE_FIELD(uint8_t, FilterH, 84, 8)
  ASCENDTILE_FIELD(uint8_t, DilationFilterW, 92, 8)
  ASCENDTILE_FIELD(uint8_t, DilationFilterH, 100, 8)
  ASCENDTILE_FIELD(bool, FilterSizeW, 108, 1)
  ASCENDTILE_FIELD(bool, FilterSizeH, 109, 1)
  ASCENDTILE_FIELD(bool, Transpose, 110, 1)
  ASCENDTILE_FIELD(bool, FMatrixCtrl, 111, 1)
  ASCENDTILE_FIELD(uint16_t, ChannelSize, 112, 16)
};

struct SetFMatrixBitModeParams : ascendtile::PackedWords {
  SetFMatrixBitModeParams() = default;
  template <typename T>
  SetFMatrixBitModeParams(const LoadData3DParamsV2<T>& it) {
    SetL1H(it.l1H), SetL1W(it.l1W), SetPadList(it.padList);
  }

  ASCENDTILE_FIELD(uint16_t, L1W, 0, 16)
  ASCENDTILE_FIELD(uint16_t, L1H, 16, 16)
  void SetPadList(const uint8_t pads[4]) {
    for (int side = 0; side < 4; ++side) Set(32 + 8 * side, 8, pads[side]);
  }
};

struct MmadBitModeParams : ascendtile::PackedWords {
  MmadBitModeParams() = default;
  MmadBitModeParams(const MmadParams& it) {
    SetM(it.m), SetK(it.k), SetN(it.n), SetUnitFlag(it.unitFlag), SetDisableGemv(it.disableGemv);
    SetCmatrixSource(it.cmatrixSource), SetCmatrixInitVal(it.cmatrixInitVal);
  }

  ASCENDTILE_FIELD(uint16_t, M, 0, 12)
  ASCENDTILE_FIELD(uint16_t, K, 12, 12)
  ASCENDTILE_FIELD(uint16_t, N, 24, 12)
  ASCENDTILE_FIELD(uint8_t, UnitFlag, 55, 2)
  ASCENDTILE_FIELD(bool, DisableGemv, 61, 1)
  ASCENDTILE_FIELD(bool, CmatrixSource, 62, 1)
  ASCENDTILE_FIELD(bool, CmatrixInitVal, 63, 1)

  // With a bias, CANN never clears the result.
  MmadParams Unpacked(bool hasBias) const {
    MmadParams params(GetM(), GetN(), GetK(), GetUnitFlag(), GetCmatrixSource(),
                      GetCmatrixInitVal() && !hasBias);
    params.disableGemv = GetDisableGemv();
    return params;
  }
};

#undef ASCENDTILE_FIELD

template <TPosition, TPosition, typename T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Load2DBitModeParam& it,
                     ASCENDTILE_SITE) {
  ascendtile::LoadRectangle(dst.operand, src.operand,
                            {it.GetMStartPosition(), it.GetKStartPosition(), it.GetMStep(), it.GetKStep(),
                             int16_t(it.GetSrcStride()), it.GetDstStride(), it.GetIfTranspose(), 0},
                            site);
}

template <TPosition, TPosition, typename T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Load3DBitModeParam& it,
                     ASCENDTILE_SITE) {
  ascendtile::LoadWithStride(
      dst.operand, src.operand,
      {it.GetChannelSize(), it.GetKExtension(), it.GetMExtension(), it.GetKStartPt(), it.GetMStartPt(),
       it.GetStrideW(), it.GetStrideH(), it.GetFilterW(), it.GetFilterH(), it.GetDilationFilterW(),
       it.GetDilationFilterH(), it.GetTranspose(), false, it.GetFilterSizeW(), it.GetFilterSizeH(),
       it.GetFMatrixCtrl()},
      site);
}

inline void SetFmatrix(const SetFMatrixBitModeParams& it, FmatrixMode mode, ASCENDTILE_SITE) {
  uint8_t pads[4];
  for (int side = 0; side < 4; ++side) pads[side] = it.GetConfig0() >> (32 + 8 * side);
  SetFmatrix(it.GetL1H(), it.GetL1W(), pads, mode, site);
}

// The struct is a template parameter, so that a call with a braced list does not choose these overloads.
#define ASCENDTILE_PACKED(name)                                                                          \
  template <typename T, typename U, typename S, typename Params, typename = decltype(&Params::Unpacked)> \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,    \
                   const Params& params, ASCENDTILE_SITE) {                                              \
    name(dst, fm, filter, params.Unpacked(false), site);                                                 \
  }                                                                                                      \
  template <typename T, typename U, typename S, typename V, typename Params,                             \
            typename = decltype(&Params::Unpacked)>                                                      \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,    \
                   const LocalTensor<V>& bias, const Params& params, ASCENDTILE_SITE) {                  \
    name(dst, fm, filter, bias, params.Unpacked(true), site);                                            \
  }
ASCENDTILE_PACKED(Mmad)
ASCENDTILE_PACKED(MmadMx)
#undef ASCENDTILE_PACKED

}  // namespace AscendC
