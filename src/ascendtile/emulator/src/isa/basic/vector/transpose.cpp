// Transpose and TransDataTo5HD.
#include "ascendtile/vector/transpose.h"

#include "instructions/transpose.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

using AscendC::TransDataTo5HDParams;
using AscendC::TransposeType;

constexpr uint32_t kListLength = AscendC::NCHW_CONV_ADDR_LIST_SIZE;

template <uint32_t size>
void TransposeMatrix(uint8_t* to, const uint8_t* from, uint32_t rows, uint32_t columns) {
  for (uint32_t column = 0; column < columns; ++column) {
    for (uint32_t row = 0; row < rows; ++row, to += size)
      std::memcpy(to, from + (row * columns + column) * size, size);
  }
}

void TransposeMatrix(uint8_t* to, const uint8_t* from, uint32_t rows, uint32_t columns, uint32_t size) {
  (size == 1   ? TransposeMatrix<1>
   : size == 2 ? TransposeMatrix<2>
               : TransposeMatrix<4>)(to, from, rows, columns);
}

void ExecuteSquare(const Instruction& instruction) {
  uint8_t copy[kFractalBytes];
  std::memcpy(copy, instruction.accesses[1].host, kFractalBytes);
  simd::TransposeFractal(instruction.accesses[0].host, copy);
}

struct Images {
  uint32_t count, rows, columns;
};

// The last access is the work tensor, whose contents mean nothing afterwards.
void ExecuteImages(const Instruction& instruction) {
  const Images images = instruction.Params<Images>();
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const uint32_t size = Bytes(dst.operand.dtype), bytes = images.rows * images.columns * size;
  for (uint32_t image = 0; image < images.count; ++image)
    TransposeMatrix(dst.host + image * bytes, src.host + image * bytes, images.rows, images.columns, size);
  if (instruction.accessCount > 2)
    std::memset(instruction.accesses[2].host, 0xff, instruction.accesses[2].pattern.run);
}

// Where each listed block is, in blocks from its access. The destination's come first.
struct Places {
  int16_t blocks[2][kListLength];
};

// Sixteen rows come in, and their transpose is distributed over sixteen blocks. A row of 8-bit elements
// is half a block.
template <uint32_t size>
void ExecuteBlocks(const Instruction& instruction) {
  constexpr uint32_t kRowBytes = size == 1 ? kBlockBytes / 2 : kBlockBytes;
  const Places& places = instruction.Params<Places>();
  for (uint32_t repeat = 0; repeat < instruction.size; ++repeat) {
    const auto place = [&](int side, uint32_t row) {
      return instruction.accesses[side].At(0, 0, repeat) + places.blocks[side][row] * int64_t(kBlockBytes);
    };
    uint8_t rows[kListLength * kRowBytes], columns[kListLength * kRowBytes];
    for (uint32_t row = 0; row < kListLength; ++row)
      std::memcpy(rows + row * kRowBytes, place(1, row), kRowBytes);
    size == 2 ? simd::TransposeFractal(columns, rows)
              : TransposeMatrix<size>(columns, rows, kListLength, kRowBytes / size);
    for (uint32_t row = 0; row < kListLength; ++row)
      std::memcpy(place(0, row), columns + row * kRowBytes, kRowBytes);
  }
}

// Describes a list exactly if it steps evenly along two axes, as nearly all do.
bool FitAxes(const BlockList& list, Axis* axes) {
  const auto offset = [&](uint32_t index) { return int64_t(list[index].address - list[0].address); };
  for (uint32_t inner = kListLength; inner > 1; inner /= 2) {
    axes[0] = {inner, offset(1)};
    axes[1] = {kListLength / inner, offset(inner % kListLength)};
    uint32_t index = 0;
    while (index < kListLength &&
           offset(index) == index % inner * axes[0].stride + index / inner * axes[1].stride)
      ++index;
    if (index == kListLength) return true;
  }
  return false;
}

// Any other list is described by the span from its lowest block to its highest.
void AddList(Call& call, Mode mode, const BlockList& list, bool highHalf, uint32_t times, uint32_t stride,
             int16_t* places) {
  const bool narrow = Bits(list[0].dtype) == 8;
  // With one repeat, the chip takes the stride before it and not after.
  const int64_t step = stride * kBlockBytes,
                start = (times == 1 ? step : 0) + (narrow && highHalf ? kBlockBytes / 2 : 0);
  Pattern pattern{narrow ? kBlockBytes / 2 : kBlockBytes, {{}, {}, {times, step}}};
  uint64_t low = UINT64_MAX, high = 0;
  bool oneTensor = true;
  for (const Operand& block : list) {
    call.RequireIn(block, {Space::kUb});
    low = std::min(low, block.address), high = std::max(high, block.address);
    oneTensor &= block.origin == list[0].origin && block.bytes == list[0].bytes;
  }
  for (const Operand& block : list) {
    if (block.address % kBlockBytes) Call(call).Add(mode, block, {1});  // Raises `misaligned`.
    if (!oneTensor || high > UINT32_MAX) Call(call).Add(mode, Advance(block, start), pattern, 1);
  }
  Operand first = oneTensor ? list[0] : AtUbAddress(call, list[0].address, list[0].dtype);
  if (!FitAxes(list, pattern.axes)) {
    first.address = low;
    pattern.axes[0] = {uint32_t((high - low) / kBlockBytes + 1), kBlockBytes};
    pattern.axes[1] = {};
  }
  call.Add(mode, Advance(first, start), pattern, 1);
  for (uint32_t index = 0; index < kListLength; ++index)
    places[index] = int64_t(list[index].address - first.address) / kBlockBytes;
}

// CANN packs the addresses into the front of their tensor, 16 bits each, and loads them from there.
void ReadAddresses(const Operand& list, uint64_t* addresses, Site site) {
  uint16_t packed[kListLength];
  for (uint32_t index = 0; index < kListLength; ++index) {
    ReadScalar(list, index, addresses + index, 8 * sizeof(uint64_t), site);
    packed[index] = uint16_t(addresses[index] / kBlockBytes);
  }
  WriteScalar(list, 0, packed, 8 * sizeof(packed), site);
}

}  // namespace

void TransposeSquare(const Operand& dst, const Operand& src, Site site) {
  Call call(opcodes::kTranspose, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(dst);
  const Access &to = call.Writes(dst, {kFractalBytes}), &from = call.Reads(src, {kFractalBytes});
  if (dst.address != src.address) RequireApart(call, to, from);
  call.Issue(1, ExecuteSquare);
}

// CANN takes many small steps through the work tensor. Here they are one record with the same accesses. It
// counts a repeat for each element, because CANN's steps move the elements one at a time.
void TransposeImages(const Operand& dst, const Operand& src, const Operand& work,
                     const AscendC::TransposeParamsExt& params, Site site) {
  Call call(opcodes::kTransposeImage, site);
  const TransposeType type = params.transposeType;
  if (!BeginVectorCall(call, {&dst, &src}) || type == TransposeType::TRANSPOSE_TYPE_NONE) return;
  if (type == TransposeType::TRANSPOSE_ND2ND_B16) {
    if (params.hSize != kFractalRows || params.wSize != kFractalRows)
      call.Refuse("takes an hSize and a wSize of 16 for TRANSPOSE_ND2ND_B16");
    return TransposeSquare(dst, src, site);
  }
  const bool toChannelsLast = type == TransposeType::TRANSPOSE_NCHW2NHWC;
  if (!toChannelsLast && type != TransposeType::TRANSPOSE_NHWC2NCHW)
    call.Refuse("does not have this transposeType on this chip");
  call.SelectForm("Transpose of images");
  call.RequireType(dst);
  const uint32_t size = Bytes(dst.dtype), channels = params.cSize,
                 pixels = uint32_t(params.hSize) * params.wSize;
  call.RequireRange("cSize", channels, 0, 4095);
  call.RequireRange("product of hSize and wSize", pixels, 0, 4095);
  if (pixels * size % kBlockBytes)
    call.Refuse(Format("needs planes of whole 32-byte blocks, not of %u bytes", pixels * size));
  const uint64_t bytes = uint64_t(params.nSize) * channels * pixels * size;
  if (!bytes) return;
  const Access& to = call.Writes(dst, {bytes});
  RequireApart(call, to, call.Reads(src, {bytes}));
  if (channels > 1) {
    call.RequireIn(work, {Space::kUb});
    const Access& scratch = call.Writes(
        work, {(toChannelsLast ? channels + 2 : 2 * channels + 1) * (size == 1 ? 2 : 1) * kFractalBytes});
    for (int index = 0; index < 2; ++index) RequireApart(call, scratch, call.record.accesses[index]);
  }
  call.Issue(
      channels > 1 ? bytes / size : CeilDiv(bytes, kRepeatBytes), ExecuteImages,
      toChannelsLast ? Images{params.nSize, channels, pixels} : Images{params.nSize, pixels, channels});
}

void TransposeBlocks(const BlockList& dst, const BlockList& src, const TransDataTo5HDParams& params,
                     Site site) {
  Call call(opcodes::kTransData, site);
  if (!BeginVectorCall(call, {})) return;
  call.RequireType(dst[0]);
  if (!params.repeatTimes) return;
  Places places;
  AddList(call, Mode::kWrite, dst, params.dstHighHalf, params.repeatTimes, params.dstRepStride,
          places.blocks[0]);
  AddList(call, Mode::kRead, src, params.srcHighHalf, params.repeatTimes, params.srcRepStride,
          places.blocks[1]);
  const uint32_t size = Bytes(dst[0].dtype);
  call.Issue(params.repeatTimes,
             size == 1   ? ExecuteBlocks<1>
             : size == 2 ? ExecuteBlocks<2>
                         : ExecuteBlocks<4>,
             places);
}

void TransposeBlocks(const uint64_t* dst, const uint64_t* src, DType dtype,
                     const TransDataTo5HDParams& params, Site site) {
  Call call(opcodes::kTransData, site);
  BlockList to, from;
  for (uint32_t index = 0; index < kListLength; ++index) {
    to[index] = AtUbAddress(call, dst[index], dtype);
    from[index] = AtUbAddress(call, src[index], dtype);
  }
  TransposeBlocks(to, from, params, site);
}

void TransposeBlocks(const Operand& dst, const Operand& src, DType dtype, const TransDataTo5HDParams& params,
                     Site site) {
  Call call(opcodes::kTransData, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  uint64_t to[kListLength], from[kListLength];
  ReadAddresses(dst, to, site);
  ReadAddresses(src, from, site);
  Handshake(PIPE_S, PIPE_V, site);
  TransposeBlocks(to, from, dtype, params, site);
}

}  // namespace ascendtile
