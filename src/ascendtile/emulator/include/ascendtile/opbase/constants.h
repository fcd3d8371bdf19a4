// Reading an input of integers on the host.
#pragma once

#include "ascendtile/opbase/log.h"
#include "ascendtile/operators/contexts.h"

namespace ascendtile::operators {

// Gives each element of an integer tensor to `take`.
template <typename Take>
bool ReadIntegers(const gert::Tensor* tensor, Site site, Take take) {
  const auto read = [&](auto zero) {
    const auto* data = tensor->GetData<decltype(zero)>(site);
    for (int64_t at = 0; data && at < tensor->GetShapeSize(); ++at) take(data[at]);
    return data || !tensor->GetShapeSize();
  };
  switch (tensor ? tensor->GetDataType() : ge::DT_UNDEFINED) {
    case ge::DT_INT32:
      return read(int32_t());
    case ge::DT_UINT32:
      return read(uint32_t());
    case ge::DT_INT64:
      return read(int64_t());
    case ge::DT_UINT64:
      return read(uint64_t());
    default:
      Log(kLogError, site, "", "the input is absent, or does not hold integers of 32 or 64 bits");
      return false;
  }
}

}  // namespace ascendtile::operators

namespace Ops::Base {

// Repositories rely on this.
using namespace ge;

template <typename Stored, typename T>
bool GetValueToInteger(const gert::Tensor* tensor, T& value, ASCENDTILE_SITE) {
  const Stored* data = tensor->GetData<Stored>(site);
  if (!data || !tensor->GetSize()) return false;
  value = T(*data);
  return true;
}

template <typename Stored>
bool GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape, ASCENDTILE_SITE) {
  const Stored* data = tensor->GetData<Stored>(site);
  if (!data) return false;
  shape.SetScalar();
  for (int64_t at = 0; at < tensor->GetShapeSize(); ++at) shape.AppendDim(data[at]);
  return true;
}

template <typename Context, typename T>
bool GetConstInt(const Context* context, int64_t input, T& value, ASCENDTILE_SITE) {
  bool found = false;
  ascendtile::operators::ReadIntegers(context->GetInputTensor(input), site, [&](auto element) {
    if (!found) value = T(element);
    found = true;
  });
  return found;
}

template <typename Context>
bool GetConstIntToShape(const Context* context, int64_t input, gert::Shape& shape, ASCENDTILE_SITE) {
  shape.SetScalar();
  return ascendtile::operators::ReadIntegers(context->GetInputTensor(input), site,
                                             [&](int64_t extent) { shape.AppendDim(extent); });
}

}  // namespace Ops::Base
