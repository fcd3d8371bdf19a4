// Tensors, scalars, arrays and executors for `aclnn` functions.
#pragma once

#include "acl/acl.h"

typedef int32_t aclnnStatus;

constexpr aclnnStatus OK = 0;
#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002

struct aclBoolArray;
struct aclFloatArray;
struct aclIntArray;
struct aclOpExecutor;
struct aclScalar;
struct aclScalarList;
struct aclTensor;
struct aclTensorList;

#pragma GCC visibility push(default)
extern "C" {

aclnnStatus aclnnInit(const char* configPath);
aclnnStatus aclnnFinalize();

// Strides and the offset count elements. With no strides, the tensor is dense.
aclTensor* aclCreateTensor(const int64_t* viewShape, uint64_t viewRank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageShape, uint64_t storageRank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType type);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
// A list owns its members, and destroys them with itself.
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count);
aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count);

aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclDestroyIntArray(const aclIntArray* array);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
aclnnStatus aclDestroyTensorList(const aclTensorList* list);
aclnnStatus aclDestroyScalarList(const aclScalarList* list);

// The caller frees the results of the next three functions with `delete[]`.
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank);
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank);
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank);

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset);
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format);
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type);
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** data);
aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* data);
aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* count);
aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* count);
aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* count);
aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* count);
aclnnStatus aclGetScalarListSize(const aclScalarList* list, uint64_t* count);

// An executor serves one call, unless it is made repeatable. Its tensors can then be moved between calls.
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);
aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* data);
aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* data);
aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* data);
}
#pragma GCC visibility pop
