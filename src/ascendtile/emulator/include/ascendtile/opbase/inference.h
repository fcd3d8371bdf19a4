// Ready `InferShape` functions, for elementwise operators and those that broadcast.
#pragma once

#include "ascendtile/opbase/log.h"
#include "ascendtile/opbase/shapes.h"
#include "ascendtile/operators/contexts.h"

namespace Ops::Base {

inline bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) {
  if (IsUnknownRank(*first) || IsUnknownRank(*second)) return SetUnknownRank(*result), true;
  if (first->GetDimNum() < second->GetDimNum()) std::swap(first, second);
  gert::Shape joint = *first;
  for (size_t axis = 0; axis < second->GetDimNum(); ++axis) {
    int64_t& extent = joint[first->GetDimNum() - second->GetDimNum() + axis];
    const int64_t other = second->GetDim(axis);
    if (extent == 1 || (extent == ge::UNKNOWN_DIM && other != 1)) extent = other;
    if (other != extent && other != 1 && other != ge::UNKNOWN_DIM) {
      ascendtile::Log(DLOG_ERROR, {}, "", "%s and %s do not broadcast", ToString(*first).c_str(),
                      ToString(*second).c_str());
      return false;
    }
  }
  *result = joint;
  return true;
}

inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
  gert::Shape joint;
  for (const gert::Shape* shape : shapes) {
    if (!shape || !BroadcastShape(&joint, shape, &joint)) return false;
  }
  *result = joint;
  return !shapes.empty();
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
  std::vector<const gert::Shape*> shapes;
  for (size_t at = 0; at < inputs; ++at) shapes.push_back(context->GetInputShape(at));
  gert::Shape* output = context->GetOutputShape(0);
  return output && BroadcastShape(shapes, output) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 2);
}

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 1);
}

}  // namespace Ops::Base
