// The device, its contexts, streams and events.
#include "acl/acl.h"

#include <chrono>
#include <map>
#include <mutex>

#include "ascendtile/framework/scalars.h"
#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "cann/host/streams.h"

namespace ascendtile {
namespace {

using Clock = std::chrono::steady_clock;

enum class Handle { kContext, kStream, kEvent };

struct Object {
  Handle kind;
  std::optional<Clock::time_point> recorded = {};
};

// A handle is a serial number.
auto& Objects() { return Immortal<std::map<void*, Object>>(); }
std::mutex mutex;
uintptr_t lastHandle = 0x1000;
void* const kDefaultContext = &lastHandle;

thread_local aclrtContext currentContext = kDefaultContext;

template <typename T, typename Value>
aclError Answer(const char* call, T* result, Value value) {
  if (!result) return Reject(ACL_ERROR_INVALID_PARAM, Format("%s was given a null pointer", call));
  *result = value;
  return ACL_SUCCESS;
}

aclError CheckDevice(const char* call, int64_t device) {
  if (device == 0) return ACL_SUCCESS;
  return Reject(ACL_ERROR_RT_INVALID_DEVICEID,
                Format("%s names device %d, but the emulator has only device 0", call, int(device)));
}

aclError Create(const char* call, Handle kind, void** handle) {
  const std::lock_guard lock(mutex);
  if (aclError error = Answer(call, handle, reinterpret_cast<void*>(++lastHandle))) return error;
  Objects()[*handle] = {kind};
  return ACL_SUCCESS;
}

template <typename Action>
aclError With(const char* call, Handle kind, void* handle, Action act) {
  const std::lock_guard lock(mutex);
  const auto found = Objects().find(handle);
  if (found == Objects().end() || found->second.kind != kind)
    return Reject(ACL_ERROR_RT_PARAM_INVALID, Format("%s was given a handle that is not a live one", call));
  act(found->second);
  return ACL_SUCCESS;
}

aclError Check(const char* call, Handle kind, void* handle) {
  return With(call, kind, handle, [](Object&) {});
}

aclError Destroy(const char* call, Handle kind, void* handle) {
  return With(call, kind, handle, [&](Object&) { Objects().erase(handle); });
}

// Null is the default stream, and a library is handed streams that others made.
aclError CheckStream(const char* call, aclrtStream stream) {
  return stream && IsProgram() ? Check(call, Handle::kStream, stream) : ACL_SUCCESS;
}

aclError AwaitStream(const char* call, aclrtStream stream) {
  if (aclError error = CheckStream(call, stream)) return error;
  streams::Follow(kWaitedFor, stream);
  return DeviceStatus();
}

aclError Reset(const char* call, int32_t device) {
  if (aclError error = CheckDevice(call, device)) return error;
  streams::AwaitAll();
  ResetDevice();
  return ACL_SUCCESS;
}

}  // namespace
}  // namespace ascendtile

using namespace ascendtile;

// Reading the settings here refuses a bad one before the program has done any work.
aclError aclInit(const char*) {
  if (ThisBuild()) StreamFromEnvironment();
  return ACL_SUCCESS;
}

aclError aclFinalize() { return ACL_SUCCESS; }
aclError aclrtGetRunMode(aclrtRunMode* mode) { return Answer(__func__, mode, ACL_HOST); }

aclError aclrtSetDevice(int32_t device) { return CheckDevice(__func__, device); }
aclError aclrtResetDevice(int32_t device) { return Reset(__func__, device); }
aclError aclrtResetDeviceForce(int32_t device) { return Reset(__func__, device); }
aclError aclrtGetDevice(int32_t* device) { return Answer(__func__, device, 0); }
aclError aclrtGetDeviceCount(uint32_t* count) { return Answer(__func__, count, 1); }
aclError aclrtSynchronizeDevice() {
  streams::AwaitAll();
  return DeviceStatus();
}
const char* aclrtGetSocName() { return CurrentChip().name; }

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  if (aclError error = CheckDevice(__func__, device)) return error;
  const Chip& chip = CurrentChip().chip;
  // On a chip that has no vector cores, CANN counts the vector units of its AI Cores.
  return Answer(
      __func__, value,
      attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM && chip.vectorCores ? chip.vectorCores : chip.cubeCores);
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  if (aclError error = CheckDevice(__func__, device)) return error;
  if (aclError error = Create(__func__, Handle::kContext, context)) return error;
  return aclrtSetCurrentContext(*context);
}

aclError aclrtDestroyContext(aclrtContext context) {
  if (context == currentContext) currentContext = kDefaultContext;
  return Destroy(__func__, Handle::kContext, context);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  const aclError error =
      context == kDefaultContext ? ACL_SUCCESS : Check(__func__, Handle::kContext, context);
  if (!error) currentContext = context;
  return error;
}

aclError aclrtGetCurrentContext(aclrtContext* context) { return Answer(__func__, context, currentContext); }

aclError aclrtCreateStream(aclrtStream* stream) { return Create(__func__, Handle::kStream, stream); }
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return Create(__func__, Handle::kStream, stream);
}
aclError aclrtDestroyStream(aclrtStream stream) {
  streams::Follow(kWaitedFor, stream);
  return Destroy(__func__, Handle::kStream, stream);
}
aclError aclrtDestroyStreamForce(aclrtStream stream) { return Destroy(__func__, Handle::kStream, stream); }
aclError aclrtSynchronizeStream(aclrtStream stream) { return AwaitStream(__func__, stream); }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return AwaitStream(__func__, stream);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  if (aclError error = CheckStream(__func__, stream)) return error;
  streams::Follow(kWaitedFor, stream);
  return Answer(__func__, status, ACL_STREAM_STATUS_COMPLETE);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  if (aclError error = CheckStream(__func__, stream)) return error;
  streams::Follow(stream, event);
  return Check(__func__, Handle::kEvent, event);
}

aclError aclrtCreateEvent(aclrtEvent* event) { return Create(__func__, Handle::kEvent, event); }
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtDestroyEvent(aclrtEvent event) { return Destroy(__func__, Handle::kEvent, event); }

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  if (aclError error = Check(__func__, Handle::kEvent, event)) return error;
  streams::Follow(kWaitedFor, event);
  return DeviceStatus();
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  if (aclError error = CheckStream(__func__, stream)) return error;
  streams::Follow(event, stream);
  return With(__func__, Handle::kEvent, event, [](Object& object) { object.recorded = Clock::now(); });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  if (aclError error = CheckStream(__func__, stream)) return error;
  return With(__func__, Handle::kEvent, event, [](Object& object) { object.recorded.reset(); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  if (aclError error = Check(__func__, Handle::kEvent, event)) return error;
  streams::Follow(kWaitedFor, event);
  return Answer(__func__, status, ACL_EVENT_RECORDED_STATUS_COMPLETE);
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  std::optional<Clock::time_point> from, to;
  if (aclError error = With(__func__, Handle::kEvent, start, [&](Object& it) { from = it.recorded; }))
    return error;
  if (aclError error = With(__func__, Handle::kEvent, end, [&](Object& it) { to = it.recorded; }))
    return error;
  if (!from || !to)
    return Reject(ACL_ERROR_RT_PARAM_INVALID, "aclrtEventElapsedTime needs two recorded events");
  return Answer(__func__, milliseconds, std::chrono::duration<float, std::milli>(*to - *from).count());
}

float aclFloat16ToFloat(aclFloat16 value) { return HalfFormat::Widen(value); }
aclFloat16 aclFloatToFloat16(float value) { return HalfFormat::Narrow(value); }
