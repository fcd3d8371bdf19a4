#include "cann/host/python.h"

#include <dlfcn.h>
#include <pthread.h>

#include "cann/host/settings.h"

namespace ascendtile::python {
namespace {

using Object = void*;

// Nothing links against Python: its stable API is looked up in the process.
template <typename Result = void, typename... Args>
Result Api(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_DEFAULT, name))(args...);
}

bool IsCaller() {
  static const bool present =
      ThisBuild() && ThisBuild()->isLibrary && dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  return present && Api<int>("Py_IsInitialized") && Api<void*>("PyGILState_GetThisThreadState");
}

struct Reply {
  bool raised = false;
  int64_t value = -1;
};

// ctypes does not look for an exception after a call, so one is set to strike when Python next runs.
bool RaiseLater() {
  Object importError = *static_cast<Object*>(dlsym(RTLD_DEFAULT, "PyExc_ImportError"));
  const bool raises = !Api<int>("PyErr_ExceptionMatches", importError);
  if (raises)
    Api<int>("PyThreadState_SetAsyncExc", (unsigned long)pthread_self(), Api<Object>("PyErr_Occurred"));
  Api("PyErr_Clear");
  return raises;
}

template <typename... Args>
Reply Ask(const char* function, const char* format, Args... args) {
  Reply reply;
  if (!IsCaller()) return reply;
  const auto call = reinterpret_cast<Object (*)(Object, const char*, const char*, ...)>(
      dlsym(RTLD_DEFAULT, "PyObject_CallMethod"));
  const int lock = Api<int>("PyGILState_Ensure");
  Object module = Api<Object>("PyImport_ImportModule", "ascendtile.cc.callbacks");
  Object result = module ? call(module, function, format, args...) : nullptr;
  if (result) {
    reply.value = Api<long long>("PyLong_AsLongLong", result);
  } else {
    reply.raised = RaiseLater();
  }
  Api("Py_DecRef", result);
  Api("Py_DecRef", module);
  Api("PyGILState_Release", lock);
  return reply;
}

}  // namespace

bool IsRaising() { return Ask("poll", nullptr).raised; }

bool HandlesInterrupt() { return Ask("handles_interrupt", nullptr).value == 1; }

void Interrupt() { Ask("interrupt", nullptr); }

std::optional<uint64_t> BytesFrom(uint64_t address) {
  const int64_t bytes = Ask("bytes_from", "K", static_cast<unsigned long long>(address)).value;
  return bytes < 0 ? std::nullopt : std::optional<uint64_t>(bytes);
}

bool Raise(const char* kind, const std::string& cause, Site site) {
  return Ask("fail", "syyi", kind, cause.c_str(), site.file ? site.file : "", site.line).raised;
}

}  // namespace ascendtile::python
