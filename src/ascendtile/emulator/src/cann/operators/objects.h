// What `aclnn`'s handles point to.
#pragma once

#include <string>
#include <vector>

#include "aclnn/acl_meta.h"

struct aclTensor {
  aclDataType type;
  aclFormat format;
  std::vector<int64_t> shape, strides, storageShape;
  int64_t offset;
  void* data;
};

struct aclScalar {
  aclDataType type;
  std::string bytes;
};

struct aclBoolArray : std::vector<int64_t> {};
struct aclIntArray : std::vector<int64_t> {};
struct aclFloatArray : std::vector<float> {};
struct aclTensorList : std::vector<const aclTensor*> {};
struct aclScalarList : std::vector<const aclScalar*> {};

namespace ascendtile::aclnn {

inline std::vector<int64_t> DenseStrides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace ascendtile::aclnn
