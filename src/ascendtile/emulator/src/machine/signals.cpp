#include "machine/signals.h"

#include <sys/syscall.h>
#include <ucontext.h>

#include "machine/launch.h"

namespace ascendtile {
namespace {

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGFPE};
// Debuggers pass this signal on in silence, and the default action ignores a tick that comes late.
constexpr int kTick = SIGURG;
constexpr long kTickNanoseconds = 10'000'000;

std::mutex mutex;
int launches = 0, interruptibleLaunches = 0;
struct sigaction before[NSIG];
std::atomic<uint32_t> interrupts = 0;

void Forward(int signal, siginfo_t* info, void* context) {
  const struct sigaction& old = before[signal];
  if (old.sa_flags & SA_SIGINFO) {
    old.sa_sigaction(signal, info, context);
  } else if (old.sa_handler == SIG_DFL) {
    if (signal == kTick) return;
    sigaction(signal, &old, nullptr);
    raise(signal);
  } else if (old.sa_handler != SIG_IGN) {
    old.sa_handler(signal);
  }
}

// A handler calls this before it leaves without returning, since a wrapper around the handler may have
// blocked more signals than the handler asked for.
void RestoreMask(void* context) {
  pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
}

uintptr_t ProgramCounter([[maybe_unused]] void* context) {
#if defined(__x86_64__)
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return static_cast<ucontext_t*>(context)->uc_mcontext.pc;
#else
  return 0;
#endif
}

void OnCrash(int signal, siginfo_t* info, void* context) {
  if (Core* core = Core::Running()) {
    RestoreMask(context);
    core->launch().kernel().explainCrash(*core, info->si_addr);
    core->Abandon(signal);
  }
  Forward(signal, info, context);
}

void OnInterrupt(int signal, siginfo_t* info, void* context) {
  ++interrupts;
  Forward(signal, info, context);
}

// Only the kernel's own code can be left at any point. The runtime's code may hold a lock, so it runs on
// until a later tick.
void OnTick(int signal, siginfo_t* info, void* context) {
  Core* core = Core::Running();
  if (!core || info->si_code != SI_TIMER) return Forward(signal, info, context);
  core->launch().PollInterrupt();
  if (!core->IsCancelled() || !core->launch().kernel().code.Holds(ProgramCounter(context))) return;
  RestoreMask(context);
  core->Abandon();
}

void Install(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  // A signal that is passed on is raised again from inside the handler.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | (signal == kTick ? SA_RESTART : SA_NODEFER);
  sigaction(signal, &action, &before[signal]);
}

// A handler that another thread of the program has set in the meantime stays.
void Uninstall(int signal) {
  struct sigaction found;
  sigaction(signal, &before[signal], &found);
  if (signal == SIGINT && found.sa_sigaction != OnInterrupt) sigaction(signal, &found, nullptr);
}

}  // namespace

SignalHandlers::SignalHandlers(bool catchInterrupt)
    : catchInterrupt_(catchInterrupt), interruptsBefore_(interrupts) {
  const std::lock_guard lock(mutex);
  if (launches++ == 0) {
    for (const int signal : kCrashSignals) Install(signal, OnCrash);
    Install(kTick, OnTick);
  }
  if (catchInterrupt_ && interruptibleLaunches++ == 0) Install(SIGINT, OnInterrupt);
}

SignalHandlers::~SignalHandlers() {
  const std::lock_guard lock(mutex);
  if (catchInterrupt_ && --interruptibleLaunches == 0) Uninstall(SIGINT);
  if (--launches == 0) {
    for (const int signal : kCrashSignals) Uninstall(signal);
    Uninstall(kTick);
  }
}

bool SignalHandlers::Interrupted() const { return catchInterrupt_ && interrupts != interruptsBefore_; }

SignalStack::SignalStack() {
  stack_t stack = {};
  stack.ss_sp = bytes_;
  stack.ss_size = sizeof(bytes_);
  sigaltstack(&stack, &before_);
}

SignalStack::~SignalStack() { sigaltstack(&before_, nullptr); }

// The timer counts the thread's own CPU time, so a sleeping thread gets no ticks. The C library's forms of
// these calls would need another library on older systems.
Watchdog::Watchdog() {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTick;
  event._sigev_un._tid = syscall(SYS_gettid);
  const itimerspec period{{0, kTickNanoseconds}, {0, kTickNanoseconds}};
  if (!syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer_))
    syscall(SYS_timer_settime, timer_, 0, &period, nullptr);
}

Watchdog::~Watchdog() { syscall(SYS_timer_delete, timer_); }

}  // namespace ascendtile
