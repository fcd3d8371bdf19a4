// What `kernel<<<blocks, config, stream>>>(args)` becomes for the host compiler.
#pragma once

#include "ascendtile/operand.h"

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};

// A launch learns which cores a kernel needs by calling it once on no core, where it only answers.
#define KERNEL_TASK_TYPE_DEFAULT(type)                \
  do {                                                \
    if (::ascendtile::AnswerKernelType(type)) return; \
  } while (false)

namespace ascendtile {

// Returns whether this is the launch's enquiry rather than a core's run.
ASCENDTILE_API bool AnswerKernelType(KernelMetaType type);

// Runs `body(context)` on every core of every block, and returns when all are done.
ASCENDTILE_API void RunKernel(int64_t blocks, void* stream, void (*body)(void*), void* context, Site site);

class Launcher {
 public:
  template <typename Config = decltype(nullptr)>
  explicit Launcher(int64_t blocks, Config = nullptr, void* stream = nullptr, ASCENDTILE_SITE)
      : blocks_(blocks), stream_(stream), site_(site) {}

  // The arguments are evaluated once, on the host; each core gets its own copy.
  template <typename Kernel, typename... Args>
  void Run(Kernel kernel, Args... args) const {
    auto body = [&] { kernel(args...); };
    RunKernel(blocks_, stream_, [](void* call) { (*static_cast<decltype(body)*>(call))(); }, &body, site_);
  }

 private:
  int64_t blocks_;
  void* stream_;
  Site site_;
};

}  // namespace ascendtile
