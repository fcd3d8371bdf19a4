// Mmad and MmadWithSparse: their limits, and the bytes that they touch.
#include "ascendtile/cube/mmad.h"

#include "instructions/minifloats.h"
#include "isa/basic/cube/common.h"
#include "isa/basic/registers.h"
#include "values/numbers.h"

namespace ascendtile {
namespace {

using AscendC::MmadParams;

// Returns whether there is anything to do.
bool Check(Call& call, const Operand& c, const Operand& a, const Operand& b, const MmadParams& params) {
  if (!call.Serves(Space::kL0C)) return false;
  call.RequireIn(c, {Space::kL0C});
  call.RequireIn(a, {Space::kL0A});
  call.RequireIn(b, {Space::kL0B});
  call.RequireRange("m", params.m, 0, 4095);
  call.RequireRange("n", params.n, 0, 4095);
  call.RequireRange("k", params.k, 0, 4095);
  const DType sum = Bits(a.dtype) > 8 || IsMinifloat(a.dtype) ? DType::kF32 : DType::kI32;
  // The 310P also takes unsigned bytes, and sums halves in halves.
  const bool isSpecial = a.dtype == DType::kU8 || (a.dtype == DType::kF16 && c.dtype == a.dtype);
  call.RequireTypes({a.dtype, b.dtype, c.dtype},
                    isSpecial || (opcodes::kMmad.dtypes.Has(a.dtype) &&
                                  (b.dtype == a.dtype || IsMinifloat(b.dtype)) && c.dtype == sum));
  if (params.disableGemv) call.RequireForm("Mmad with disableGemv");
  if (a.dtype == DType::kI4 && params.k % 2)
    call.Refuse(Format("needs an even k for int4, not %d", params.k));
  if (call.core.arch().HasFixpipe()) {
    SetUnitFlag(call, params.unitFlag);
  } else if (params.cmatrixSource) {
    call.Refuse("has no bias table on this chip",
                "put the bias into L0C with BroadCastVecToMM, and accumulate");
  }
  return params.m && params.n && params.k;
}

Start StartOf(bool clear, bool fromBias) {
  return clear ? Start::kZero : fromBias ? Start::kBias : Start::kResult;
}

// The layouts are those that `ExecuteProduct` reads.
void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const Access &c = result.access, &a = instruction.accesses[1], &b = instruction.accesses[2];
  const Product& product = instruction.Params<Product>();
  const uint32_t row = result.index / kPanelCols, col = result.index % kPanelCols;
  const uint32_t column = result.i * kPanelCols + col;
  if (Reads(c.mode) && !sources.Add(c, c.At(result.i) + result.index * Bytes(c.operand.dtype))) return;
  if (row >= product.m) return;
  const Access& bias = instruction.accesses[3];
  if (product.start == Start::kBias && column < product.n &&
      !sources.Add(bias, bias.host + column * sizeof(float)))
    return;
  const DType dtype = a.operand.dtype;
  const uint32_t width = PerBlock(dtype), size = Bytes(dtype), step = product.stepOfA;
  // Only the floats of 16 and 32 bits are followed.
  if (IsMinifloat(dtype)) return;
  // The first NaN ends the search, so the blocks that may have one come first.
  for (const bool finite : {false, true}) {
    for (uint32_t fractal = 0; fractal * width < product.k; ++fractal) {
      const uint8_t *left = a.At(row / kFractalRows) + row % kFractalRows * kBlockBytes + fractal * step,
                    *right = b.At(fractal) + result.i * kFractalBytes + col * kBlockBytes;
      const uint32_t bytes = std::min(width, product.k - fractal * width) * size;
      const bool isFinite = !HoldsNonFinite(dtype, left, bytes) && !HoldsNonFinite(dtype, right, bytes);
      for (uint32_t at = 0; isFinite == finite && at < bytes; at += size) {
        if (!sources.Add(a, left + at) || !sources.Add(b, right + at)) return;
      }
    }
  }
}

void AddScales(Call& call, const Operand& a, const Operand& b, const Product& product) {
  if (product.k % kScaleBlockDepth)
    call.Refuse(Format("needs a k that is a multiple of 64, not %u", product.k));
  if (Bits(a.dtype) == 8 && (a.address | b.address) % (2 * kFractalBytes))
    call.Fail(ErrorKind::kMisaligned, "needs matrices of 8-bit floats at multiples of 1,024 bytes in L0");
  const uint32_t row = product.k / kScaleBlockDepth * kBlockBytes;
  const auto blocks = [&](uint32_t lines) {
    return Pattern{row, {{uint32_t(CeilDiv(lines, kFractalRows)), row}}};
  };
  call.Reads(ScalesOf(a), product.isVector ? Pattern{product.k / kScaledDepth} : blocks(product.m));
  call.Reads(ScalesOf(b), blocks(product.n));
}

// A's rows are padded to a multiple of `alignment` elements.
void Issue(Call& call, const Operand& c, const Operand& a, const Operand& b, const Operand& bias,
           Product product, uint32_t alignment) {
  const uint32_t width = PerBlock(a.dtype);
  const uint32_t down = CeilDiv(product.m, kFractalRows), across = CeilDiv(product.n, kPanelCols);
  const uint32_t deepA = CeilDiv(product.k, width), deepB = product.indexOffset ? CeilDiv(deepA, 2) : deepA;
  const int64_t pitch = RoundUp(product.k, alignment) / width * kFractalBytes;
  const uint32_t fractalBytes = kFractalRows * kPanelCols * Bytes(c.dtype), panelBytes = down * fractalBytes;
  call.Add(product.start == Start::kResult ? Mode::kUpdate : Mode::kWrite, c,
           {panelBytes, {{across, panelBytes}}}, fractalBytes);
  const bool isNz = call.core.arch().hasNzL0A;
  product.stepOfA = product.isVector ? kBlockBytes : (isNz ? down : 1) * kFractalBytes;
  call.Reads(a, product.isVector ? Pattern{deepA * kBlockBytes}
                : isNz           ? Pattern{kFractalBytes, {{down, kFractalBytes}, {deepA, product.stepOfA}}}
                                 : Pattern{deepA * kFractalBytes, {{down, pitch}}});
  call.Reads(b, {across * kFractalBytes, {{deepB, across * kFractalBytes}}});
  if (product.start == Start::kBias) call.Reads(bias, {product.n * Bytes(c.dtype)});
  if (product.isScaled) AddScales(call, a, b, product);
  if (a.dtype == DType::kF32 && product.hf32 == Hf32::kOff) call.record.traits |= kFullFloat;
  call.record.trace = Trace;
  call.Issue(uint64_t(down) * across * deepB, c.dtype == DType::kF16 ? ExecuteHalfProduct : ExecuteProduct,
             product);
}

}  // namespace

// Without a bias tensor, `cmatrixSource` reads the start of BT. A bias in L0C only means "accumulate".
void MultiplyMatrices(const Operand& c, const Operand& a, const Operand& b, const Operand* bias,
                      const MmadParams& params, Site site, bool isScaled) {
  Call call(isScaled ? opcodes::kMmadMx : opcodes::kMmad, site);
  if (!Check(call, c, a, b, params)) return;
  if (bias) {
    call.RequireIn(*bias, {Space::kBt, Space::kL0C});
    if (a.dtype == DType::kI4) call.Refuse("takes no bias for int4");
    if (bias->dtype != c.dtype)
      call.Refuse(
          Format("needs a bias of %s, as its result is, not of %s", Name(c.dtype), Name(bias->dtype)));
  }
  const Start start = bias ? StartOf(params.cmatrixInitVal, bias->space == Space::kBt)
                           : StartOf(params.cmatrixInitVal && !params.isBias, params.cmatrixSource);
  const Registers& registers = RegistersOf(call.core);
  const bool isFloat32 = a.dtype == DType::kF32;
  const Hf32 hf32 = !isFloat32 || !registers.hf32 ? Hf32::kOff
                    : registers.hf32TiesAway      ? Hf32::kTiesAway
                                                  : Hf32::kTiesToEven;
  const bool asHiFloat8 =
      registers.multipliesHiFloat8 && !isScaled && a.dtype == DType::kF8E4M3 && b.dtype == a.dtype;
  Issue(call, c, asHiFloat8 ? As(DType::kHiF8, a) : a, asHiFloat8 ? As(DType::kHiF8, b) : b,
        bias ? *bias : RawOperand(Space::kBt, 0, c.dtype),
        {params.m, params.n, params.k, start, hf32, registers.saturateFloats && c.dtype == DType::kF32, 0,
         params.m == 1 && !params.disableGemv, isScaled},
        isFloat32 && params.kDirectionAlign ? kFractalRows : PerBlock(a.dtype));
}

// `k` is the depth of A. One fractal of B is multiplied by two fractals of A.
void MultiplySparse(const Operand& c, const Operand& a, const Operand& b, const MmadParams& params,
                    Site site) {
  Call call(opcodes::kMmadSparse, site);
  if (!Check(call, c, a, b, params)) return;
  call.RequireType(a, opcodes::kMmadSparse.dtypes);
  if (params.m == 1)
    call.Refuse("has no vector mode for an m of 1", "pad A to a fractal, and pass an m of 16");
  Issue(call, c, a, b, RawOperand(Space::kBt, 0, c.dtype),
        {params.m, params.n, params.k, StartOf(params.cmatrixInitVal, params.cmatrixSource), Hf32::kOff,
         false, SparseIndexOffset(call.core, b)},
        2 * PerBlock(a.dtype));
}

}  // namespace ascendtile

namespace AscendC {

void SetHF32Mode(bool enable, ascendtile::Site site) {
  ascendtile::Core& core = ascendtile::Core::Current();
  RegistersOf(core).hf32 = enable;
  RegistersOf(core).hf32Site = core.Attribute(site);
}

void SetHF32TransMode(bool tiesAway) { RegistersOf(ascendtile::Core::Current()).hf32TiesAway = tiesAway; }

}  // namespace AscendC
