// Each step prints its name, the statuses, and what it computed.
#include <cstdio>
#include <cstring>
#include <vector>

#include "aclnn/aclnn_base.h"
#include "aclnn_bump.h"
#include "aclnn_echo_v1.h"
#include "aclnn_positives.h"
#include "aclnn_repeat.h"
#include "aclnn_total.h"

namespace {

uint64_t bytes;
aclOpExecutor* executor;

float* Device(std::vector<float> values) {
  void* memory;
  aclrtMalloc(&memory, 4 * values.size(), ACL_MEM_MALLOC_HUGE_FIRST);
  return static_cast<float*>(std::memcpy(memory, values.data(), 4 * values.size()));
}

aclTensor* Row(float* data, int64_t count, int64_t stride = 1, int64_t offset = 0,
               aclDataType type = ACL_FLOAT) {
  return aclCreateTensor(&count, 1, type, &stride, offset, ACL_FORMAT_ND, &count, 1, data);
}

void Show(const char* step, aclnnStatus status, const float* data = nullptr, int count = 0) {
  std::printf("%s %d", step, status);
  for (int at = 0; at < count; ++at) std::printf(" %g", data[at]);
  std::printf("\n");
}

void Attributes() {
  float *x = Device({0}), *y = Device(std::vector<float>(16));
  const int64_t axes[] = {4, 5, 6};
  aclIntArray* list = aclCreateIntArray(axes, 3);
  aclnnEchoV1GetWorkspaceSize(Row(x, 1), nullptr, Row(x, 1), 7, 1.5, false, nullptr, list, nullptr, nullptr,
                              Row(y, 16), &bytes, &executor);
  aclDestroyIntArray(list);
  Show("attributes", aclnnEchoV1(nullptr, bytes, executor, nullptr), y, 10);
  Show("spent", aclnnEchoV1(nullptr, bytes, executor, nullptr));
}

void Lists() {
  float *pool = Device({1, 2, 10, 20}), *y = Device({9, 9});
  const aclTensor* members[] = {Row(pool, 2), Row(pool, 2, 1, 2)};
  aclnnTotalGetWorkspaceSize(aclCreateTensorList(members, 2), false, Row(y, 2), &bytes, &executor);
  aclSetAclOpExecutorRepeatable(executor);
  Show("no-workspace", aclnnTotal(nullptr, bytes, executor, nullptr));
  Show("lists", aclnnTotal(Device(std::vector<float>(bytes / 4)), bytes, executor, nullptr), y, 2);
}

void InPlace() {
  float *x = Device({1, 2, 3, 4}), *other = Device({0, 0, 0, 0});
  int32_t amount = 10;
  aclTensor* odd = Row(x, 2, 2, 1);
  aclnnBumpGetWorkspaceSize(odd, aclCreateScalar(&amount, ACL_INT32), &bytes, &executor);
  aclSetAclOpExecutorRepeatable(executor);
  Show("strided", aclnnBump(nullptr, 0, executor, nullptr), x, 4);
  aclSetInputTensorAddr(executor, 0, odd, other);
  Show("moved", aclnnBump(nullptr, 0, executor, nullptr), other, 4);
}

void Shapes() {
  float *x = Device({1, -2, 3}), *y = Device(std::vector<float>(6));
  aclTensor* result = Row(y, 3);
  aclnnPositivesGetWorkspaceSize(Row(x, 3), result, &bytes, &executor);
  const aclnnStatus status = aclnnPositives(nullptr, 0, executor, nullptr);
  int64_t* shape;
  uint64_t rank;
  aclGetViewShape(result, &shape, &rank);
  Show("computed", status, y, shape[0]);

  const int64_t twice = 2;
  aclnnRepeatGetWorkspaceSize(Row(x, 3), aclCreateIntArray(&twice, 1), Row(y, 6), &bytes, &executor);
  Show("by-value", aclnnRepeat(nullptr, 0, executor, nullptr), y, 6);

  Show("dtype", aclnnPositivesGetWorkspaceSize(Row(x, 3, 1, 0, ACL_INT32), result, &bytes, &executor));
  Show("null", aclnnPositivesGetWorkspaceSize(nullptr, result, &bytes, &executor));
  Show("gaps", aclnnPositivesGetWorkspaceSize(Row(x, 2, 2), result, &bytes, &executor));
}

void Fault() {
  const int64_t thrice = 3;
  aclnnRepeatGetWorkspaceSize(Row(Device({1, 2}), 2), aclCreateIntArray(&thrice, 1), Row(Device({0, 0}), 2),
                              &bytes, &executor);
  Show("survived", aclnnRepeat(nullptr, 0, executor, nullptr));
}

}  // namespace

int main() {
  aclnnInit(nullptr);
  Attributes();
  Lists();
  InPlace();
  Shapes();
  Fault();
}
