#include "cann/operators/objects.h"

#include <algorithm>

using ascendtile::aclnn::DenseStrides;

namespace {

template <typename Array, typename T>
Array* NewArray(const T* values, uint64_t count) {
  if (count && !values) return nullptr;
  auto* array = new Array;
  array->assign(values, values + count);
  return array;
}

template <typename T>
aclnnStatus Destroy(const T* object) {
  delete object;
  return OK;
}

template <typename List>
aclnnStatus DestroyList(const List* list) {
  for (size_t at = 0; list && at < list->size(); ++at) delete (*list)[at];
  return Destroy(list);
}

template <typename T>
aclnnStatus GetField(const aclTensor* tensor, T aclTensor::* field, T* result) {
  if (!tensor || !result) return ACLNN_ERR_PARAM_NULLPTR;
  *result = tensor->*field;
  return OK;
}

aclnnStatus GetRow(const aclTensor* tensor, std::vector<int64_t> aclTensor::* field, int64_t** row,
                   uint64_t* count) {
  if (!tensor || !row || !count) return ACLNN_ERR_PARAM_NULLPTR;
  const std::vector<int64_t>& values = tensor->*field;
  *count = values.size();
  *row = new int64_t[values.size()];
  std::copy(values.begin(), values.end(), *row);
  return OK;
}

template <typename Array>
aclnnStatus GetSize(const Array* array, uint64_t* count) {
  if (!array || !count) return ACLNN_ERR_PARAM_NULLPTR;
  *count = array->size();
  return OK;
}

}  // namespace

aclnnStatus aclnnInit(const char*) { return OK; }
aclnnStatus aclnnFinalize() { return OK; }

aclTensor* aclCreateTensor(const int64_t* viewShape, uint64_t viewRank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageShape, uint64_t storageRank, void* data) {
  if ((viewRank && !viewShape) || (storageRank && !storageShape)) return nullptr;
  const std::vector<int64_t> shape(viewShape, viewShape + viewRank);
  const std::vector<int64_t> steps = strides ? std::vector(strides, strides + viewRank) : DenseStrides(shape);
  return new aclTensor{type, format, shape, steps, {storageShape, storageShape + storageRank}, offset, data};
}

aclScalar* aclCreateScalar(void* value, aclDataType type) {
  return value ? new aclScalar{type, {static_cast<const char*>(value), aclDataTypeSize(type)}} : nullptr;
}

#define ARRAY_CALLS(Name, Element, destroy)                                       \
  acl##Name* aclCreate##Name(Element const* values, uint64_t count) {             \
    return NewArray<acl##Name>(values, count);                                    \
  }                                                                               \
  aclnnStatus aclDestroy##Name(const acl##Name* array) { return destroy(array); } \
  aclnnStatus aclGet##Name##Size(const acl##Name* array, uint64_t* count) { return GetSize(array, count); }
ARRAY_CALLS(IntArray, int64_t, Destroy)
ARRAY_CALLS(FloatArray, float, Destroy)
ARRAY_CALLS(BoolArray, bool, Destroy)
ARRAY_CALLS(TensorList, const aclTensor*, DestroyList)
ARRAY_CALLS(ScalarList, const aclScalar*, DestroyList)

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return Destroy(tensor); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return Destroy(scalar); }

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank) {
  return GetRow(tensor, &aclTensor::shape, shape, rank);
}
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank) {
  return GetRow(tensor, &aclTensor::strides, strides, rank);
}
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank) {
  return GetRow(tensor, &aclTensor::storageShape, shape, rank);
}
aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return GetField(tensor, &aclTensor::offset, offset);
}
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return GetField(tensor, &aclTensor::format, format);
}
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type) {
  return GetField(tensor, &aclTensor::type, type);
}
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** data) {
  return GetField(tensor, &aclTensor::data, data);
}

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* data) {
  if (!tensor) return ACLNN_ERR_PARAM_NULLPTR;
  tensor->data = data;
  return OK;
}
