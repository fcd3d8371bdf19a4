// Shapes, and lists of tensors.
#include <set>

#include "ascendtile/framework/tensor_list.h"
#include "instructions/call.h"
#include "machine/per_thread.h"

namespace ascendtile {
namespace {

struct ShapeOrder {
  bool operator()(const AscendC::ShapeInfo& a, const AscendC::ShapeInfo& b) const {
    if (const int order = std::memcmp(a.shape, b.shape, sizeof(a.shape))) return order < 0;
    if (const int order = std::memcmp(a.originalShape, b.originalShape, sizeof(a.shape))) return order < 0;
    return std::tie(a.shapeDim, a.originalShapeDim, a.dataFormat) <
           std::tie(b.shapeDim, b.originalShapeDim, b.dataFormat);
  }
};

uint64_t Word(const TensorList& list, int64_t index, Site site) {
  return TensorAt(list.words).GetValue(index, site);
}

// A tensor with no shape still takes one word for it.
uint64_t EntryWords(const TensorList& list) { return 1 + std::max(list.rank, 1u); }

}  // namespace

// A core never leaves its thread, and kernels use few different shapes.
const AscendC::ShapeInfo* KeepShape(const AscendC::ShapeInfo& info, Site site) {
  auto& kept = OfThisThread<std::set<AscendC::ShapeInfo, ShapeOrder>>();
  Call("SetShapeInfo", PIPE_S, site)
      .RequireRange("rank", std::max(info.shapeDim, info.originalShapeDim), 0, K_MAX_SHAPE_DIM);
  return &*kept.insert(info).first;
}

TensorList OpenTensorList(const void* data, Site site) {
  TensorList list{static_cast<const uint64_t*>(data)};
  list.firstPointer = Word(list, 0, site) / sizeof(uint64_t);
  const uint64_t first = Word(list, 1, site);
  list.rank = uint32_t(first);
  // The first entry holds the count; if it holds its index instead, the last one does too.
  list.count = first >> 32 ? first >> 32 : (Word(list, list.firstPointer - EntryWords(list), site) >> 32) + 1;
  return list;
}

void* ReadListEntry(const TensorList& list, uint32_t index, uint64_t* shape, Site site) {
  if (index >= list.count) {
    Call("ListTensorDesc", PIPE_S, site)
        .Fail(ErrorKind::kOutOfBounds, Format("has %u tensors, so none at index %u", list.count, index));
  }
  for (uint32_t axis = 0; shape && axis < list.rank; ++axis)
    shape[axis] = Word(list, 2 + index * EntryWords(list) + axis, site);
  return reinterpret_cast<void*>(Word(list, list.firstPointer + index, site));
}

}  // namespace ascendtile
