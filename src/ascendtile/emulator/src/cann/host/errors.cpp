// How a call of the host runtime fails, and how the device does.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "cann/host/reporting.h"
#include "machine/per_thread.h"

namespace ascendtile {
namespace {

thread_local aclError lastError = ACL_SUCCESS;

struct Causes {
  std::string last, taken;
};

std::mutex mutex;
// A plain pointer, since the constructors and destructors of a program's globals may use the device.
const std::string* deviceFault;
std::atomic<bool> deviceFailed, everFailed;

aclError Remember(aclError code, const std::string& cause) {
  OfThisThread<Causes>().last = cause;
  return lastError = code;
}

// Runs after the program's own destructors and exit handlers.
__attribute__((destructor(101))) void SetExitStatus() {
  if (!everFailed) return;
  std::fflush(nullptr);
  _exit(1);
}

}  // namespace

aclError Reject(aclError code, const std::string& cause, Site site) {
  Warn({ErrorKind::kArgument, {site, cause}});
  return Remember(code, cause);
}

void FailDevice(const std::string& cause) {
  const std::lock_guard lock(mutex);
  delete std::exchange(deviceFault, new std::string(cause));
  deviceFailed = everFailed = true;
}

bool HasDeviceFailed() { return deviceFailed; }
void ResetDevice() { deviceFailed = false; }

aclError DeviceStatus() {
  const std::lock_guard lock(mutex);
  return deviceFailed ? Remember(ACL_ERROR_RT_AICORE_EXCEPTION, *deviceFault) : ACL_SUCCESS;
}

}  // namespace ascendtile

using namespace ascendtile;

aclError aclrtGetLastError(aclrtLastErrLevel) { return std::exchange(lastError, ACL_SUCCESS); }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return lastError; }

const char* aclGetRecentErrMsg() {
  auto& [last, taken] = OfThisThread<Causes>();
  taken = std::exchange(last, {});
  return taken.empty() ? nullptr : taken.c_str();
}
