#include <vector>

#include "cann/host/reporting.h"
#include "graph/types.h"

struct aclDataBuffer {
  void* data;
  size_t bytes;
};

struct aclTensorDesc {
  aclDataType type;
  aclFormat format;
  std::vector<int64_t> extents;
  std::string name = {};
};

size_t aclDataTypeSize(aclDataType type) {
  const int64_t bytes = type == ACL_DT_UNDEFINED ? 0 : ge::GetSizeInBytes(1, ge::DataType(type));
  return bytes < 0 ? 0 : bytes;
}

aclDataBuffer* aclCreateDataBuffer(void* data, size_t bytes) { return new aclDataBuffer{data, bytes}; }
void* aclGetDataBufferAddr(const aclDataBuffer* buffer) { return buffer ? buffer->data : nullptr; }
size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) { return buffer ? buffer->bytes : 0; }

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  if (!buffer) return ACL_ERROR_INVALID_PARAM;
  delete buffer;
  return ACL_SUCCESS;
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t bytes) {
  if (!buffer) return ascendtile::Reject(ACL_ERROR_INVALID_PARAM, "aclUpdateDataBuffer was given no buffer");
  *buffer = {data, bytes};
  return ACL_SUCCESS;
}

aclTensorDesc* aclCreateTensorDesc(aclDataType type, int rank, const int64_t* extents, aclFormat format) {
  if (rank < 0 || (rank && !extents)) return nullptr;
  return new aclTensorDesc{type, format, {extents, extents + rank}};
}

void aclDestroyTensorDesc(const aclTensorDesc* desc) { delete desc; }
aclDataType aclGetTensorDescType(const aclTensorDesc* desc) { return desc ? desc->type : ACL_DT_UNDEFINED; }
aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc) {
  return desc ? desc->format : ACL_FORMAT_UNDEFINED;
}
size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) { return desc ? desc->extents.size() : 0; }
const char* aclGetTensorDescName(aclTensorDesc* desc) { return desc ? desc->name.c_str() : ""; }

void aclSetTensorDescName(aclTensorDesc* desc, const char* name) {
  if (desc && name) desc->name = name;
}

// 0 if an extent is unknown.
size_t aclGetTensorDescElementCount(const aclTensorDesc* desc) {
  if (!desc) return 0;
  size_t count = 1;
  for (const int64_t extent : desc->extents) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) return 0;
  }
  return count;
}

size_t aclGetTensorDescSize(const aclTensorDesc* desc) {
  return aclGetTensorDescElementCount(desc) * aclDataTypeSize(aclGetTensorDescType(desc));
}

int64_t aclGetTensorDescDim(const aclTensorDesc* desc, size_t axis) {
  return axis < aclGetTensorDescNumDims(desc) ? desc->extents[axis] : -1;
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t axis, int64_t* extent) {
  if (!extent || axis >= aclGetTensorDescNumDims(desc))
    return ascendtile::Reject(ACL_ERROR_INVALID_PARAM,
                              "aclGetTensorDescDimV2 was given no axis of the tensor");
  *extent = desc->extents[axis];
  return ACL_SUCCESS;
}
