#include "machine/fibre.h"

#include <cstring>
#include <string_view>

namespace ascendtile {
namespace {

uint64_t Hash(const void* begin, const void* end) {
  const char* first = static_cast<const char*>(begin);
  return std::hash<std::string_view>()({first, size_t(static_cast<const char*>(end) - first)});
}

}  // namespace

void Fibre::Reset(void (*entry)()) {
  sanitized_.Reset(stack_);
  Prepare(entry);
}

void Fibre::Resume() {
  sanitized_.Enter(stack_);
  SwitchIn();
  sanitized_.Leave();
}

#ifdef ASCENDTILE_FAST_SWITCH

// Pushes the callee-saved registers, stores the stack pointer in `*from`, and pops those of `to`.
// `swapcontext` would add two system calls to every switch.
extern "C" void ascendtile_switch(void** from, void* to);

#if defined(__x86_64__)
constexpr int kFrameWords = 8, kReturnWord = 6;
asm(R"(
  .pushsection .text
  .globl ascendtile_switch
  .hidden ascendtile_switch
ascendtile_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#else
constexpr int kFrameWords = 20, kReturnWord = 11;
asm(R"(
  .pushsection .text
  .balign 4
  .globl ascendtile_switch
  .hidden ascendtile_switch
ascendtile_switch:
  stp x19, x20, [sp, #-160]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
  ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]
  ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x19, x20, [sp], #160
  ret
  .popsection
)");
#endif

void Fibre::Prepare(void (*entry)()) {
  void** frame = reinterpret_cast<void**>(stack_.data() + stack_.size()) - kFrameWords;
  std::memset(frame, 0, kFrameWords * sizeof(void*));
  frame[kReturnWord] = reinterpret_cast<void*>(entry);
  own_ = frame;
}

void Fibre::SwitchIn() { ascendtile_switch(&caller_, own_); }
void Fibre::Suspend() { ascendtile_switch(&own_, caller_); }
uint64_t Fibre::Fingerprint() const { return Hash(own_, stack_.data() + stack_.size()); }

#else

void Fibre::Prepare(void (*entry)()) {
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = stack_.size();
  makecontext(&own_, entry, 0);
}

void Fibre::SwitchIn() { swapcontext(&caller_, &own_); }

void Fibre::Suspend() {
  depth_ = __builtin_frame_address(0);
  swapcontext(&own_, &caller_);
}

uint64_t Fibre::Fingerprint() const {
  return Hash(&own_, &own_ + 1) ^ Hash(depth_, stack_.data() + stack_.size());
}

#endif

}  // namespace ascendtile
