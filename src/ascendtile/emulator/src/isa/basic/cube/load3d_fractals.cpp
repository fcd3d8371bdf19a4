// The first form of Load3D, in which each repeat makes one fractal. It is a case of the second form.
#include "ascendtile/cube/load3d.h"
#include "isa/basic/cube/common.h"
#include "isa/basic/registers.h"

namespace ascendtile {
namespace {

// The row of the im2col matrix whose window has its corner at (`leftTopH`, `leftTopW`).
int64_t FirstRow(Call& call, const FractalWalk& walk, const FeatureMap& map) {
  const int32_t y = walk.leftTopH + map.top, x = walk.leftTopW + map.left;
  const int32_t room = map.width + map.left + map.right - (walk.filterW - 1) * walk.dilationFilterW;
  if (y < 0 || x < 0 || x >= room || y % walk.strideH || x % walk.strideW) {
    call.Refuse(
        Format("starts at (%d, %d), which is not the corner of a window", walk.leftTopH, walk.leftTopW),
        "count leftTopH and leftTopW in strides from minus the padding");
  }
  return int64_t(y / walk.strideH) * CeilDiv(room, walk.strideW) + x / walk.strideW;
}

void CheckRanges(Call& call, const FractalWalk& walk) {
  call.RequireRange("c1Index", walk.c1Index, 0, 4095);
  call.RequireRange("strideW", walk.strideW, 1, 63);
  call.RequireRange("strideH", walk.strideH, 1, 63);
  call.RequireRange("filterW", walk.filterW, 1, UINT8_MAX);
  call.RequireRange("filterH", walk.filterH, 1, UINT8_MAX);
  call.RequireRange("fetchFilterW", walk.fetchFilterW, 0, walk.filterW - 1);
  call.RequireRange("fetchFilterH", walk.fetchFilterH, 0, walk.filterH - 1);
  call.RequireRange("jumpStride", walk.jumpStride, walk.repeatTime > 1, 127);
  call.RequireRange("repeatMode", walk.repeatMode, 0, 1);
  call.RequireRange("cSize", walk.cSize, 0, 1);
}

}  // namespace

// Mode 0 goes across the matrix, through the filter's taps and then the planes. Mode 1 goes down it.
void LoadIm2col(const Operand& dst, const Operand& src, const FractalWalk& walk, Site site) {
  Call call(opcodes::kLoad3D, site);
  call.SelectForm("LoadData with LoadData3DParamsV1");
  if (!call.Serves(Space::kL1)) return;
  call.RequireType(src);
  CheckRanges(call, walk);
  const FeatureMap& map = RegistersOf(call.core).load3d.maps[0];
  const int64_t row = FirstRow(call, walk, map), planeBytes = int64_t(map.height) * map.width * kBlockBytes;
  // With `cSize`, a pixel has 8 bytes, so a block holds four taps of the only plane.
  const uint32_t width = PerBlock(src.dtype), tapsPerBlock = walk.cSize ? 4 : 1;
  const uint32_t tap = walk.fetchFilterH * walk.filterW + walk.fetchFilterW,
                 taps = walk.filterH * walk.filterW;
  if (tap % tapsPerBlock) call.Refuse("with cSize needs its first tap to be a multiple of 4");
  const bool goesDown = walk.repeatMode;
  call.RequireRange("last row", row + goesDown * walk.repeatTime * kFractalRows, 0, INT16_MAX + kFractalRows);
  const uint32_t together = walk.jumpStride == 1 ? walk.repeatTime : 1, across = goesDown ? 1 : together;
  const LibraryScope steps;
  for (uint32_t done = 0; done < walk.repeatTime; done += together) {
    const uint32_t block = tap / tapsPerBlock + (goesDown ? 0 : done);
    ImageWindow window;
    window.channelSize = walk.cSize ? width / tapsPerBlock : CeilDiv(block + across, taps) * width;
    window.kStartPt = block * width, window.kExtension = across * width;
    window.mStartPt = row + goesDown * done * kFractalRows,
    window.mExtension = together / across * kFractalRows;
    window.strideW = walk.strideW, window.strideH = walk.strideH;
    window.filterW = walk.filterW, window.filterH = walk.filterH;
    window.dilationFilterW = walk.dilationFilterW, window.dilationFilterH = walk.dilationFilterH;
    LoadIm2col(Advance(dst, done * walk.jumpStride * kFractalBytes), Advance(src, walk.c1Index * planeBytes),
               window, site);
  }
}

}  // namespace ascendtile
