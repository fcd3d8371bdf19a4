// The two steps of an `aclnn` call, and the executor that carries its arguments from one to the other.
#include <memory>
#include <mutex>

#include "cann/host/memory.h"
#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "cann/operators/objects.h"
#include "cann/operators/server.h"

// It copies its arguments, which a caller may destroy between the steps.
struct aclOpExecutor {
  struct Tensor {
    const aclTensor* handle;
    aclTensor copy;
  };

  ascendtile::aclnn::Source source;
  std::vector<ascendtile::Json::Field> arguments = {};
  std::vector<Tensor> tensors = {};
  bool repeatable = false;
};

namespace ascendtile::aclnn {
namespace {

// A program outlives the release that built it, so the server checks this.
constexpr int kFormat = 1;

std::mutex mutex;

auto& Executors() { return Immortal<std::map<const aclOpExecutor*, std::shared_ptr<aclOpExecutor>>>(); }

std::shared_ptr<aclOpExecutor> Find(const char* function, const aclOpExecutor* handle) {
  const std::lock_guard lock(mutex);
  if (const auto found = Executors().find(handle); found != Executors().end()) return found->second;
  Reject(
      ACLNN_ERR_PARAM_INVALID,
      Format("%s was given no live executor: one serves a single call, unless it is repeatable", function));
  return nullptr;
}

void Forget(const aclOpExecutor* handle) {
  const std::lock_guard lock(mutex);
  Executors().erase(handle);
}

Json Keep(aclOpExecutor& executor, const aclTensor* tensor) {
  if (!tensor) return {};
  executor.tensors.push_back({tensor, *tensor});
  return Json::Object({{"tensor", executor.tensors.size() - 1}});
}

Json Describe(const aclScalar* scalar) {
  if (!scalar) return {};
  return Json::Object(
      {{"dtype", scalar->type}, {"hex", Json::Hex(scalar->bytes.data(), scalar->bytes.size())}});
}

template <typename T>
const T& As(const Argument& argument) {
  return *static_cast<const T*>(argument.object);
}

Json Keep(aclOpExecutor& executor, const Argument& argument) {
  if (argument.kind > Argument::kFloat && !argument.object) return {};
  const auto same = [](auto value) { return value; };
  switch (argument.kind) {
    case Argument::kBool:
    case Argument::kInt:
      return argument.integer;
    case Argument::kFloat:
      return argument.real;
    case Argument::kText:
      return &As<char>(argument);
    case Argument::kBools:
      return Json::List(As<aclBoolArray>(argument), same);
    case Argument::kInts:
      return Json::List(As<aclIntArray>(argument), same);
    case Argument::kFloats:
      return Json::List(As<aclFloatArray>(argument), same);
    case Argument::kScalar:
      return Describe(&As<aclScalar>(argument));
    case Argument::kScalars:
      return Json::List(As<aclScalarList>(argument), Describe);
    case Argument::kTensor:
      return Keep(executor, &As<aclTensor>(argument));
    case Argument::kTensors:
      return Json::List(As<aclTensorList>(argument),
                        [&](const aclTensor* one) { return Keep(executor, one); });
  }
  return {};
}

// The address, and how much memory that a kernel may use lies from there on.
Json Locate(const void* pointer) {
  KernelCall call{};
  call.pointers = &pointer;
  call.argumentCount = 1;
  const uint64_t address = uint64_t(pointer);
  uint64_t room = 0;
  for (const HostRange& range : GlobalMemory(call, "")) {
    if (range.Holds(address)) room = std::max(room, range.begin + range.bytes - address);
  }
  return Json::Object({{"address", address}, {"room", room}});
}

Answer AskAbout(const char* function, const aclOpExecutor& executor, const Json& workspace) {
  const auto describe = [](const aclOpExecutor::Tensor& kept) {
    const aclTensor& tensor = kept.copy;
    return Json::Object({{"dtype", tensor.type},
                         {"format", tensor.format},
                         {"shape", tensor.shape},
                         {"strides", tensor.strides},
                         {"storage", tensor.storageShape},
                         {"offset", tensor.offset},
                         {"memory", Locate(tensor.data)}});
  };
  return Ask(executor.source, Json::Object({{"format", kFormat},
                                            {"function", function},
                                            {"chip", ThisBuild() ? ThisBuild()->chips[0].name : ""},
                                            {"project", executor.source.project},
                                            {"operator", executor.source.type},
                                            {"arguments", Json::Object(executor.arguments)},
                                            {"tensors", Json::List(executor.tensors, describe)},
                                            {"workspace", workspace}}));
}

aclnnStatus Move(const char* function, aclOpExecutor* handle, aclTensor* tensor, void* data) {
  const std::shared_ptr<aclOpExecutor> executor = Find(function, handle);
  if (!executor) return ACLNN_ERR_PARAM_INVALID;
  bool found = false;
  for (aclOpExecutor::Tensor& kept : executor->tensors) {
    if (kept.handle == tensor) found = true, kept.copy.data = tensor->data = data;
  }
  if (found) return OK;
  return Reject(ACLNN_ERR_PARAM_INVALID,
                Format("%s was given a tensor that is not its executor's", function));
}

}  // namespace

aclnnStatus Prepare(const char* function, const Source& source, std::initializer_list<Argument> arguments,
                    uint64_t* workspaceBytes, aclOpExecutor** handle) {
  if (!workspaceBytes || !handle)
    return Reject(ACLNN_ERR_PARAM_NULLPTR, Format("%s has nowhere to put its results", function));
  const auto executor = std::make_shared<aclOpExecutor>(aclOpExecutor{source});
  for (const Argument& argument : arguments)
    executor->arguments.push_back({argument.name, Keep(*executor, argument)});
  const Answer answer = AskAbout(function, *executor, {});
  if (answer.status != OK) return answer.status;
  *workspaceBytes = answer.workspaceBytes;
  const std::lock_guard lock(mutex);
  Executors()[*handle = executor.get()] = executor;
  return OK;
}

aclnnStatus Execute(const char* function, void* workspace, uint64_t workspaceBytes, aclOpExecutor* handle) {
  const std::shared_ptr<aclOpExecutor> executor = Find(function, handle);
  if (!executor) return ACLNN_ERR_PARAM_INVALID;
  if (!executor->repeatable) Forget(handle);
  const Answer answer =
      AskAbout(function, *executor, Json::Object({{"bytes", workspaceBytes}, {"memory", Locate(workspace)}}));
  for (const auto& [number, shape] : answer.shapes) {
    aclTensor& output = *const_cast<aclTensor*>(executor->tensors[number].handle);
    output.shape = output.storageShape = shape;
    output.strides = DenseStrides(shape);
  }
  return answer.status;
}

}  // namespace ascendtile::aclnn

using namespace ascendtile::aclnn;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* handle) {
  const std::shared_ptr<aclOpExecutor> executor = Find(__func__, handle);
  if (executor) executor->repeatable = true;
  return executor ? OK : ACLNN_ERR_PARAM_INVALID;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* handle) {
  if (!Find(__func__, handle)) return ACLNN_ERR_PARAM_INVALID;
  Forget(handle);
  return OK;
}

aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t, aclTensor* tensor, void* data) {
  return Move(__func__, executor, tensor, data);
}
aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t, aclTensor* tensor, void* data) {
  return Move(__func__, executor, tensor, data);
}
aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t, aclTensor* tensor, void* data) {
  return Move(__func__, executor, tensor, data);
}
