// Load3D (im2col): turns an image in L1 into a matrix in L0, with a row for each position of the filter.
//
// The image is planes of H by W pixels of 32 bytes. Channels that do not fill a plane make a last one, of
// narrower pixels. A row of the matrix holds, plane by plane, the pixels under the filter's taps.
#include "ascendtile/cube/load3d.h"

#include "instructions/transpose.h"
#include "isa/basic/cube/common.h"
#include "isa/basic/registers.h"

namespace ascendtile {
namespace {

struct Point {
  int32_t y, x;
};

// Rows or columns of the im2col matrix, taken in `repeats` equal pieces. Columns count blocks.
struct Pieces {
  uint32_t first, count;
  uint32_t padded;  // The room that a piece takes.
  uint32_t repeats = 1, stride = 0;

  uint32_t Size() const { return padded * repeats; }
  uint32_t End() const { return first + (repeats - 1) * stride + count; }
  // What lands at `index` of the destination, or -1 in the padding.
  int64_t operator[](uint32_t index) const {
    return index < Size() && index % padded < count
               ? int64_t(first + index / padded * stride + index % padded)
               : -1;
  }
};

struct Load3D {
  ImageWindow window;
  FeatureMap map;
  uint32_t address, boundary, padValue;
  uint16_t repeatStride;
  uint8_t repeats, bits;
  bool repeatsAcross, toL0B;
  bool isNz;  // The result lies in columns of fractals, which are `dstStride` fractals apart.
  uint16_t dstStride;

  bool Transposed() const { return toL0B || window.enTranspose; }
  uint32_t Width() const { return kBlockBytes * 8 / bits; }
  uint32_t Planes() const { return window.channelSize / Width(); }
  uint32_t NarrowBytes() const { return window.channelSize % Width() * bits / 8; }
  int64_t PlaneBytes() const { return int64_t(map.height) * map.width * kBlockBytes; }
  Point Filter() const {
    return {window.filterH + 256 * window.filterSizeH, window.filterW + 256 * window.filterSizeW};
  }
  uint32_t Taps() const { return Filter().y * Filter().x; }
  // A tap's offset from the filter's first tap.
  Point Tap(uint32_t tap) const {
    return {int32_t(tap / Filter().x * window.dilationFilterH),
            int32_t(tap % Filter().x * window.dilationFilterW)};
  }

  // How many positions the filter has.
  Point Output() const {
    const auto count = [](int32_t room, int32_t stride) {
      return room < 1 ? 0 : (room - 1) / std::max(stride, 1) + 1;
    };
    const Point reach = Tap(Taps() - 1);
    return {count(map.height + map.top + map.bottom - reach.y, window.strideH),
            count(map.width + map.left + map.right - reach.x, window.strideW)};
  }

  // Where the first tap is for a row. Rows that the matrix lacks lie far out in the padding.
  Point Corner(int64_t row, Point output) const {
    if (row < 0 || row >= int64_t(output.y) * output.x) return {INT32_MIN / 2, 0};
    const int32_t y = uint32_t(row) / output.x, x = row - y * output.x;
    return {y * window.strideH - map.top, x * window.strideW - map.left};
  }

  // In L0B the rows become K, and so are padded only to a block.
  Pieces Rows() const {
    Pieces rows{
        window.mStartPt, window.mExtension,
        uint32_t(RoundUp(window.mExtension, toL0B || (isNz && Transposed()) ? Width() : kFractalRows))};
    if (!repeatsAcross) rows.repeats = repeats, rows.stride = repeatStride * kFractalRows;
    return rows;
  }

  Pieces Blocks() const {
    const uint32_t count = CeilDiv(window.kExtension, Width());
    return {window.kStartPt / Width(), count, count, repeatsAcross ? repeats : 1u, repeatStride};
  }

  // Transposed, the columns are padded to 16.
  uint32_t StoredBlocks() const { return RoundUp(Blocks().Size(), Transposed() && bits == 32 ? 2 : 1); }

  // The fractals of the result: `y` columns of `x` each.
  Point Lines() const {
    const int32_t rows = Rows().Size(), blocks = StoredBlocks();
    if (!Transposed()) return {blocks, rows / int32_t(kFractalRows)};
    return {rows / int32_t(Width()), int32_t(blocks * Width() / kFractalRows)};
  }
};

// Builds the matrix a fractal at a time.
class Im2colBuilder {
 public:
  Im2colBuilder(const Load3D& load, const uint8_t* l1) : load_(load), l1_(l1) {
    const uint32_t value = load.bits == 4 ? (load.padValue & 15) * 0x11 : load.padValue;
    FillWith(padding_, kBlockBytes, value, CeilDiv(load.bits, 8));
  }

  void SelectRows(const Pieces& rows, uint32_t first) {
    const Point output = load_.Output();
    for (uint32_t row = 0; row < kFractalRows; ++row) corners_[row] = load_.Corner(rows[first + row], output);
  }

  // Columns that the matrix lacks are zero.
  void Gather(uint8_t* fractal, int64_t block) const {
    const uint32_t taps = load_.Taps(), narrow = load_.NarrowBytes();
    const int64_t wholeBlocks = int64_t(load_.Planes()) * taps;
    if (block >= 0 && block < wholeBlocks) return GatherTap(fractal, block / taps, block % taps, kBlockBytes);
    std::memset(fractal, 0, kFractalBytes);
    if (block < 0 || !narrow) return;
    uint64_t tap = (block - wholeBlocks) * (kBlockBytes / narrow);
    for (uint32_t at = 0; at < kBlockBytes && tap < taps; at += narrow)
      GatherTap(fractal + at, load_.Planes(), tap++, narrow);
  }

 private:
  __attribute__((always_inline)) void GatherTap(uint8_t* to, uint32_t plane, uint32_t tap,
                                                uint32_t bytes) const {
    const FeatureMap map = load_.map;
    const Point step = load_.Tap(tap);
    const uint64_t start = load_.address + plane * load_.PlaneBytes();
    for (uint32_t row = 0; row < kFractalRows; ++row, to += kBlockBytes) {
      const uint32_t y = corners_[row].y + step.y, x = corners_[row].x + step.x;
      uint64_t address = start + (uint64_t(y) * map.width + x) * bytes;
      if (load_.boundary) address %= load_.boundary;
      std::memcpy(to, y < map.height && x < map.width ? l1_ + address : padding_, bytes);
    }
  }

  const Load3D load_;
  const uint8_t* l1_;
  Point corners_[kFractalRows];
  uint8_t padding_[kBlockBytes];
};

void Execute(const Instruction& instruction) {
  const Load3D& load = instruction.Params<Load3D>();
  const Access& last = instruction.accesses[instruction.accessCount - 1];  // Not L1 if all is padding.
  Im2colBuilder builder(load, last.host - last.operand.address);
  const Pieces rows = load.Rows(), blocks = load.Blocks();
  const uint32_t width = load.Width(), across = load.StoredBlocks();
  uint8_t* const dst = instruction.accesses[0].host;
  // Where a transposed fractal's first element goes: L0A is Zz or Nz, and L0B is Zn.
  const auto transposed = [&](uint32_t row, uint32_t col) {
    const uint32_t fractal = load.isNz    ? row / width * load.dstStride + col / kFractalRows
                             : load.toL0B ? row / width * (across * width / kFractalRows) + col / kFractalRows
                                          : col / kFractalRows * (rows.Size() / width) + row / width;
    return dst + fractal * kFractalBytes + col % kFractalRows * kBlockBytes;
  };
  for (uint32_t row = 0; row < rows.Size(); row += kFractalRows) {
    builder.SelectRows(rows, row);
    for (uint32_t block = 0; block < across; ++block) {
      if (!load.Transposed()) {
        const uint32_t down = row / kFractalRows,
                       at = load.isNz ? block * load.dstStride + down : down * across + block;
        builder.Gather(dst + at * kFractalBytes, blocks[block]);
        continue;
      }
      alignas(64) uint8_t fractal[kFractalBytes];
      builder.Gather(fractal, blocks[block]);
      if (load.bits == 16) {
        simd::TransposeFractal(transposed(row, block * width), fractal);
        continue;
      }
      if (load.bits == 8) {
        for (uint32_t at = 0; at < kFractalBytes; ++at)
          transposed(row, block * width + at % width)[row % width + at / width] = fractal[at];
        continue;
      }
      for (uint32_t part = 0; part < kFractalRows && row + part < rows.Size(); part += width)
        simd::Transpose<uint32_t, 8, 8>(transposed(row + part, block * width), fractal + part * kBlockBytes);
    }
  }
}

// From the first pixel of a plane that lies under the filter to one past the last; empty if there is none.
Span PixelsRead(const Load3D& load) {
  const Pieces rows = load.Rows();
  const Point output = load.Output(), reach = load.Tap(load.Taps() - 1);
  const int32_t height = load.map.height, width = load.map.width;
  // A plain matrix, as matmuls load it, has a row for each pixel.
  const bool isPlain = load.Taps() == 1 && load.window.strideH == 1 && load.window.strideW == 1 &&
                       output.y == height && output.x == width;
  if (isPlain && rows.repeats == 1 && rows.End() <= int64_t(height) * width) return {rows.first, rows.End()};
  Span pixels{INT64_MAX, 0};
  for (uint32_t row = 0; row < rows.Size(); ++row) {
    const Point corner = load.Corner(rows[row], output);
    const Point first{std::max(corner.y, 0), std::max(corner.x, 0)};
    const Point last{std::min(corner.y + reach.y, height - 1), std::min(corner.x + reach.x, width - 1)};
    if (first.y > last.y || first.x > last.x) continue;
    pixels.begin = std::min<int64_t>(pixels.begin, first.y * width + first.x);
    pixels.end = std::max<int64_t>(pixels.end, last.y * width + last.x + 1);
  }
  return pixels;
}

// One range of each plane stands for the pixels that are read. It is exact for a plain matrix, and otherwise
// runs from the first of those pixels to the last.
void AddReads(Call& call, const Operand& src, const Load3D& load) {
  const Span pixels = PixelsRead(load);
  if (!pixels.end) return;
  const Pieces blocks = load.Blocks();
  const int64_t planes = load.Planes(), taps = load.Taps(), stride = load.PlaneBytes();
  const auto add = [&](int64_t first, int64_t end, int64_t pixelBytes) {
    if (first >= end || !pixelBytes) return;
    const int64_t low = pixels.begin * pixelBytes / kBlockBytes * kBlockBytes;
    const Operand start = Advance(src, first * stride + low);
    const uint64_t run = pixels.end * pixelBytes - low, reach = (end - first - 1) * stride + run;
    const uint64_t boundary = load.boundary;
    if (!boundary || start.address + reach <= boundary) {
      call.Reads(start, {run, {{uint32_t(end - first), stride}}});
      return;
    }
    const uint64_t wrapped = start.address % boundary, before = std::min(reach, boundary - wrapped);
    call.Reads(RawOperand(Space::kL1, wrapped, src.dtype), {before});
    if (reach > before)
      call.Reads(RawOperand(Space::kL1, 0, src.dtype), {std::min(reach - before, boundary)});
  };
  add(blocks.first / taps, std::min<int64_t>(CeilDiv(blocks.End(), taps), planes), kBlockBytes);
  if (blocks.End() > planes * taps) add(planes, planes + 1, load.NarrowBytes());
}

void CheckTypes(Call& call, const Operand& src, const Load3D& load) {
  call.RequireType(src);
  // The 950's manual lists no 8-bit type for L0B, but Huawei's example of `LoadDataWithStride` loads int8
  // there.
  if (load.Transposed() && load.bits < 16 && !load.isNz) {
    call.Refuse(Format("cannot transpose %s or load it into L0B in its 3D form", Name(src.dtype)),
                "use LoadDataWithTranspose");
  }
  const uint32_t rest = load.window.channelSize % load.Width(), least = load.bits == 4 ? 8 : 4;
  if (rest & (rest - 1) || (rest && rest < least)) {
    call.Refuse(
        Format("needs a channelSize that exceeds a multiple of %u by 0 or a power of two from %u, not %d",
               load.Width(), least, load.window.channelSize));
  }
}

void CheckWindow(Call& call, const Load3D& load) {
  const ImageWindow& window = load.window;
  const Point output = load.Output();
  if (!output.y || !output.x) call.Refuse("has a filter that is larger than its padded image");
  const uint32_t width = load.Width();
  if (window.kStartPt % width) call.Refuse(Format("needs a kStartPt that is a multiple of %u", width));
  const auto requireWhole = [&](const char* name, uint32_t first, uint32_t count, uint32_t unit,
                                uint64_t total) {
    if (count % unit && first + RoundUp(count, unit) < total)
      call.Refuse(Format("needs its %s to be a multiple of %u, or to reach the last fractal", name, unit));
  };
  requireWhole("kExtension", window.kStartPt, window.kExtension, width,
               uint64_t(window.channelSize) * load.Taps());
  if (load.bits < 32)
    requireWhole("mExtension", window.mStartPt, window.mExtension, kFractalRows,
                 uint64_t(output.y) * output.x);
  if (load.boundary && load.address >= load.boundary)
    call.Refuse(Format("starts at byte %u of L1, beyond the boundary of %u", load.address, load.boundary));
}

void IssueLoad(const char* form, const Operand& dst, const Operand& src, const ImageWindow& window,
               Site site) {
  Call call(opcodes::kLoad3D, site);
  call.SelectForm(form);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(src, {Space::kL1});
  // The 310P can also lay the matrix out in UB, as it does in L0A.
  if (dst.space != Space::kUb || call.core.arch().HasFixpipe())
    call.RequireIn(dst, {Space::kL0A, Space::kL0B});
  call.RequireRange("strideW", window.strideW, 0, 63);
  call.RequireRange("strideH", window.strideH, 0, 63);
  call.RequireRange("mStartPt", window.mStartPt, 0, INT16_MAX);
  const Load3DRegisters& registers = RegistersOf(call.core).load3d;
  const FeatureMap& map = registers.maps[window.fMatrixCtrl];
  if (!registers.padValue && (map.left || map.right || map.top || map.bottom))
    call.ReportInherited("the padding value", "call InitSocState or SetLoadDataPaddingValue first");
  if (!registers.mapIsSet[window.fMatrixCtrl]) {
    call.Refuse("does not know the size of its image",
                Format("call SetFmatrix with FMATRIX_%s first", window.fMatrixCtrl ? "RIGHT" : "LEFT"));
  }
  const Load3D load{window,
                    map,
                    uint32_t(src.address),
                    registers.boundary,
                    registers.padValue.value_or(0),
                    registers.repeatStride,
                    registers.repeats,
                    uint8_t(Bits(src.dtype)),
                    registers.repeatsAcross,
                    dst.space == Space::kL0B,
                    call.core.arch().hasNzL0A,
                    registers.dstStride};
  CheckTypes(call, src, load);
  if (!load.PlaneBytes() || !window.channelSize || !window.kExtension || !window.mExtension || !load.Taps() ||
      !load.repeats)
    return;
  CheckWindow(call, load);
  const uint64_t bytes = uint64_t(load.Rows().Size()) * load.StoredBlocks() * kBlockBytes;
  if (load.isNz) {
    const Point lines = load.Lines();
    const Pattern to{uint64_t(lines.x) * kFractalBytes,
                     {{uint32_t(lines.y), load.dstStride * kFractalBytes}}};
    call.CheckRunsAreApart(
        call.Writes(dst, to),
        "use LoadDataWithStride, with a dstStride of at least the fractals in a column of the result");
  } else {
    call.Writes(dst, {bytes});
  }
  AddReads(call, src, load);
  call.record.traits |= kIm2col;
  call.record.im2col = {window.strideW, uint16_t(std::clamp(load.Output().x, 1, UINT16_MAX))};
  call.Issue(bytes, Execute, load);
}

}  // namespace

void SetImagePadding(uint64_t value) { RegistersOf(Core::Current()).load3d.padValue = value; }

// CANN derives the stride from `enTranspose`, even for L0B, which always transposes.
void LoadIm2col(const Operand& dst, const Operand& src, const ImageWindow& window, Site site) {
  RegistersOf(Core::Current()).load3d.dstStride =
      CeilDiv(window.enTranspose ? window.kExtension : window.mExtension, kFractalRows);
  IssueLoad("LoadData with LoadData3DParamsV2", dst, src, window, site);
}

void LoadWithStride(const Operand& dst, const Operand& src, const ImageWindow& window, Site site) {
  IssueLoad("LoadDataWithStride", dst, src, window, site);
}

void LoadIm2col(const Operand& dst, const Operand& src, const AscendC::LoadData3DParamsV2Pro& packed,
                Site site) {
  const auto extent = [&](int index) { return uint16_t(packed.extConfig >> 16 * index); };
  const auto filter = [&](int index) { return uint8_t(packed.filterConfig >> 8 * index); };
  IssueLoad("LoadData with LoadData3DParamsV2", dst, src,
            ImageWindow{packed.channelSize, extent(0), extent(1), extent(2), extent(3), filter(0), filter(1),
                        filter(2), filter(3), filter(4), filter(5), packed.enTranspose, packed.enSmallK,
                        packed.filterSizeW, packed.filterSizeH, packed.fMatrixCtrl},
            site);
}

}  // namespace ascendtile

namespace AscendC {

using ascendtile::Call;
using ascendtile::Site;

void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], FmatrixMode mode, Site site) {
  Call call("LoadData's image", PIPE_S, site);
  call.RequireRange("l1H", l1H, 0, INT16_MAX);
  call.RequireRange("l1W", l1W, 0, INT16_MAX);
  const bool right = mode == FmatrixMode::FMATRIX_RIGHT;
  if (right) call.SelectForm("SetFmatrix with FMATRIX_RIGHT");
  RegistersOf(call.core).load3d.maps[right] = {l1H, l1W, padList[0], padList[1], padList[2], padList[3]};
  RegistersOf(call.core).load3d.mapIsSet[right] = true;
}

void SetLoadDataBoundary(uint32_t boundary, Site site) {
  Call call("SetLoadDataBoundary", PIPE_S, site);
  if (boundary && (boundary < 1024 || boundary % ascendtile::kBlockBytes))
    call.Refuse(ascendtile::Format("takes 0 or a multiple of 32 bytes from 1024, not %u", boundary));
  RegistersOf(call.core).load3d.boundary = boundary;
}

void SetLoadDataRepeat(const LoadDataRepeatParam& params, Site site) {
  Call call("SetLoadDataRepeat", PIPE_S, site);
  call.RequireRange("repeatMode", params.repeatMode, 0, 1);
  ascendtile::Load3DRegisters& registers = RegistersOf(call.core).load3d;
  registers.repeatStride = params.repeatStride;
  registers.repeats = params.repeatTime;
  registers.repeatsAcross = params.repeatMode;
}

void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params, Site site) {
  Call call("SetLoadDataRepeatWithStride", PIPE_S, site);
  SetLoadDataRepeat(params, site);
  RegistersOf(call.core).load3d.dstStride = params.dstStride;
}

}  // namespace AscendC
