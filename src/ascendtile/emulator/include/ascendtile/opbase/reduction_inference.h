// A ready `InferShape` function for reductions, and its parts.
#pragma once

#include "ascendtile/opbase/constants.h"
#include "ascendtile/opbase/shapes.h"

namespace ascendtile::operators {

template <typename T>
ge::graphStatus ReduceShape(gert::Shape input, const T* axes, size_t count, bool keepsAxes,
                            gert::Shape& result) {
  if (Ops::Base::IsUnknownRank(input)) return result = input, ge::GRAPH_SUCCESS;
  const int64_t rank = input.GetDimNum(), named = rank ? rank : 1;
  uint64_t reduced = 0;
  for (const T* axis = axes; axis != axes + count; ++axis) {
    if (!Ops::Base::CheckAxisBounds(named, *axis)) {
      Log(kLogError, {}, "", "%s has no axis %" PRId64, Ops::Base::ToString(input).c_str(), int64_t(*axis));
      return ge::GRAPH_FAILED;
    }
    reduced |= uint64_t(1) << (*axis + named) % named;
  }
  result.SetScalar();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool isReduced = reduced >> axis & 1;
    if (keepsAxes || !isReduced) result.AppendDim(isReduced ? 1 : input.GetDim(axis));
  }
  return ge::GRAPH_SUCCESS;
}

}  // namespace ascendtile::operators

namespace Ops::Base {

template <typename T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* input, const T* axes, int32_t count,
                                       gert::Shape* result) {
  return ascendtile::operators::ReduceShape(*input, axes, count, true, *result);
}

template <typename T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* input, const T* axes, int32_t count,
                                          gert::Shape* result) {
  return ascendtile::operators::ReduceShape(*input, axes, count, false, *result);
}

template <typename T>
ge::graphStatus ReduceDims(const gert::Shape* input, const gert::Tensor* axes, int32_t count, bool keepsAxes,
                           gert::Shape* result, ASCENDTILE_SITE) {
  return ascendtile::operators::ReduceShape(*input, axes->GetData<T>(site), count, keepsAxes, *result);
}

// The axes are the second input, and the first attribute says whether to keep them.
inline ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context) {
  const gert::Shape* input = context->GetInputShape(0);
  const bool* keepsAxes = context->GetAttrs()->GetBool(0);
  gert::Shape* output = context->GetOutputShape(0);
  std::vector<int64_t> axes;
  const auto add = [&](int64_t axis) { axes.push_back(axis); };
  if (!input || !keepsAxes || !output ||
      !ascendtile::operators::ReadIntegers(context->GetInputTensor(1), {}, add))
    return ge::GRAPH_FAILED;
  return ascendtile::operators::ReduceShape(*input, axes.data(), axes.size(), *keepsAxes, *output);
}

}  // namespace Ops::Base
