// LoadData's 3D form: unfolds an NC1HWC0 image in L1 into a matrix in L0, a row per filter position.
#include "ascendtile/cube/matrix.h"
#include "instructions/call.h"

namespace ascendtile {
namespace {

struct Unfolding {
  ImageWindow window;
  uint64_t padValue;
  int64_t skippedBlocks = 0;  // Of the image, before the first that is read.

  uint32_t FilterW() const { return window.filterW + 256 * window.filterSizeW; }
  uint32_t FilterH() const { return window.filterH + 256 * window.filterSizeH; }
  int64_t OutputW() const {
    const int64_t span = int64_t(window.dilationFilterW) * (FilterW() - 1) + 1;
    return (window.l1W + window.padList[0] + window.padList[1] - span) / std::max<int>(window.strideW, 1) + 1;
  }

  // The image's block that holds block `k` of matrix row `m`, or -1 in the padding.
  int64_t SourceBlock(int64_t m, int64_t k) const {
    const int64_t tap = k % (FilterH() * FilterW()), plane = k / (FilterH() * FilterW());
    const int64_t y =
        m / OutputW() * window.strideH + tap / FilterW() * window.dilationFilterH - window.padList[2];
    const int64_t x =
        m % OutputW() * window.strideW + tap % FilterW() * window.dilationFilterW - window.padList[0];
    if (y < 0 || y >= window.l1H || x < 0 || x >= window.l1W) return -1;
    return (plane * window.l1H + y) * window.l1W + x;
  }
};

void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const auto& unfolding = instruction.Params<Unfolding>();
  const ImageWindow& window = unfolding.window;
  const uint32_t size = Bytes(src.operand.dtype), width = kBlockBytes / size;
  const uint32_t blocks = CeilDiv(window.kExtension, width), rows = RoundUp(window.mExtension, kFractalRows);
  const int64_t firstBlock = window.kStartPt / width, skipped = unfolding.skippedBlocks;
  const uint32_t colFractals = CeilDiv(window.kExtension, kFractalRows);
  uint8_t padding[kBlockBytes];
  FillWith(padding, kBlockBytes, unfolding.padValue, size);
  for (uint32_t m = 0; m < window.mExtension; ++m) {
    for (uint32_t block = 0; block < blocks; ++block) {
      const int64_t source = unfolding.SourceBlock(window.mStartPt + m, firstBlock + block);
      const uint8_t* from = source < 0 ? padding : src.host + (source - skipped) * kBlockBytes;
      if (dst.operand.space == Space::kL0A && !window.enTranspose) {
        std::memcpy(
            dst.host + (m / kFractalRows * blocks + block) * kFractalBytes + m % kFractalRows * kBlockBytes,
            from, kBlockBytes);
        continue;
      }
      for (uint32_t k = block * width; k < (block + 1) * width; ++k, from += size) {
        const uint32_t fractal = dst.operand.space == Space::kL0B
                                     ? m / width * colFractals + k / kFractalRows
                                     : k / kFractalRows * (rows / width) + m / width;
        std::memcpy(dst.host + fractal * kFractalBytes + k % kFractalRows * kBlockBytes + m % width * size,
                    from, size);
      }
    }
  }
}

// The first and one past the last block of the image that the window reads.
Extent SourceBlocks(const Unfolding& unfolding, uint32_t width) {
  const ImageWindow& window = unfolding.window;
  Extent extent{INT64_MAX, 0};
  for (uint32_t m = 0; m < window.mExtension; ++m) {
    for (uint32_t block = 0; block < CeilDiv(window.kExtension, width); ++block) {
      const int64_t source = unfolding.SourceBlock(window.mStartPt + m, window.kStartPt / width + block);
      if (source >= 0) extent = {std::min(extent.low, source), std::max(extent.high, source + 1)};
    }
  }
  return extent.high ? extent : Extent{0, 0};
}

}  // namespace

void LoadImage(const Operand& dst, const Operand& src, const ImageWindow& window, uint64_t padValue,
               Site site) {
  Call call("LoadData", PIPE_MTE1, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(dst, {Space::kL0A, Space::kL0B});
  call.RequireRange("l1H", window.l1H, 0, INT16_MAX);
  call.RequireRange("l1W", window.l1W, 0, INT16_MAX);
  call.RequireRange("strideW", window.strideW, 0, 63);
  call.RequireRange("strideH", window.strideH, 0, 63);
  const uint32_t bits = Bits(src.dtype), width = kBlockBytes * 8 / bits;
  const bool transposed = dst.space == Space::kL0B || window.enTranspose;
  if (bits > 32 || bits < (transposed ? 16 : 8)) call.RefuseType(src.dtype);
  if (window.kStartPt % width) call.Refuse(Format("needs a kStartPt that is a multiple of %u", width));
  if (window.channelSize % width)
    call.Refuse(Format("is emulated only for a channelSize that is a multiple of %u", width));
  Unfolding unfolding{window, padValue};
  if (!window.l1H || !window.l1W || !window.channelSize || !window.kExtension || !window.mExtension ||
      !unfolding.FilterW() || !unfolding.FilterH())
    return;
  if (unfolding.OutputW() < 1) call.Refuse("has a filter that is wider than its padded image");

  const uint64_t cols = RoundUp(window.kExtension, transposed ? kFractalRows : width);
  const uint64_t bytes =
      RoundUp(window.mExtension, dst.space == Space::kL0B ? width : kFractalRows) * cols * bits / 8;
  call.Writes(dst, {bytes});
  const Extent blocks = SourceBlocks(unfolding, width);
  call.Reads(Advance(src, blocks.low * kBlockBytes), {uint64_t(blocks.high - blocks.low) * kBlockBytes});
  unfolding.skippedBlocks = blocks.low;
  call.Issue(bytes, Execute, unfolding);
}

}  // namespace ascendtile
