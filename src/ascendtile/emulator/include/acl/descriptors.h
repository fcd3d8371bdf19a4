// The descriptions of tensors and buffers that host programs keep. `acl/acl.h` includes this.
#pragma once

enum aclFormat {
  ACL_FORMAT_UNDEFINED = -1,
  ACL_FORMAT_NCHW,
  ACL_FORMAT_NHWC,
  ACL_FORMAT_ND,
  ACL_FORMAT_NC1HWC0,
  ACL_FORMAT_FRACTAL_Z,
  ACL_FORMAT_NC1HWC0_C04 = 12,
  ACL_FORMAT_HWCN = 16,
  ACL_FORMAT_NDHWC = 27,
  ACL_FORMAT_FRACTAL_NZ = 29,
  ACL_FORMAT_NCDHW,
  ACL_FORMAT_NDC1HWC0 = 32,
  ACL_FRACTAL_Z_3D,
  ACL_FORMAT_NC = 35,
  ACL_FORMAT_NCL = 47,
};

struct aclDataBuffer;
struct aclTensorDesc;

#pragma GCC visibility push(default)
extern "C" {

size_t aclDataTypeSize(aclDataType type);

aclDataBuffer* aclCreateDataBuffer(void* data, size_t bytes);
aclError aclDestroyDataBuffer(const aclDataBuffer* buffer);
aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t bytes);
void* aclGetDataBufferAddr(const aclDataBuffer* buffer);
size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer);

aclTensorDesc* aclCreateTensorDesc(aclDataType type, int rank, const int64_t* extents, aclFormat format);
void aclDestroyTensorDesc(const aclTensorDesc* desc);
aclDataType aclGetTensorDescType(const aclTensorDesc* desc);
aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc);
size_t aclGetTensorDescNumDims(const aclTensorDesc* desc);
size_t aclGetTensorDescElementCount(const aclTensorDesc* desc);
size_t aclGetTensorDescSize(const aclTensorDesc* desc);
int64_t aclGetTensorDescDim(const aclTensorDesc* desc, size_t axis);
aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t axis, int64_t* extent);
void aclSetTensorDescName(aclTensorDesc* desc, const char* name);
const char* aclGetTensorDescName(aclTensorDesc* desc);
}
#pragma GCC visibility pop
