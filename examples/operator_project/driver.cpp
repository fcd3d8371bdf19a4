// Calls the project's operator as a CANN application would:
//   ascendtile cc driver.cpp . -o driver && ./driver
#include <cstdio>

#include "acl/acl.h"
#include "aclnn_scale_shift.h"

int main() {
  float values[] = {1, 2, 3, 4, 5};
  const int64_t count = 5;
  void *x, *y;
  aclrtStream stream;
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  aclrtMalloc(&x, sizeof(values), ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc(&y, sizeof(values), ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(x, sizeof(values), values, sizeof(values), ACL_MEMCPY_HOST_TO_DEVICE);
  aclTensor* input = aclCreateTensor(&count, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &count, 1, x);
  aclTensor* output = aclCreateTensor(&count, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &count, 1, y);

  uint64_t workspaceBytes;
  aclOpExecutor* executor;
  if (aclnnScaleShiftGetWorkspaceSize(input, 2.0, 0.5, output, &workspaceBytes, &executor)) return 1;
  if (aclnnScaleShift(nullptr, workspaceBytes, executor, stream)) return 1;
  aclrtSynchronizeStream(stream);

  aclrtMemcpy(values, sizeof(values), y, sizeof(values), ACL_MEMCPY_DEVICE_TO_HOST);
  for (const float value : values) std::printf("%g\n", value);
  aclDestroyTensor(input);
  aclDestroyTensor(output);
  aclrtFree(x);
  aclrtFree(y);
  aclrtDestroyStream(stream);
  aclrtResetDevice(0);
  aclFinalize();
}
