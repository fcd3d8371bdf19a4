// What the parts of the Matmul object share: raw addresses, and flags that stay set between calls.
#pragma once

#include "ascendtile/framework/memory.h"
#include "ascendtile/library/matmul/job.h"
#include "ascendtile/library/matmul/staging.h"
#include "instructions/call.h"
#include "isa/basic/cube/common.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile::matmul {

[[noreturn]] inline void Refuse(Site site, std::string text, std::string remedy = {}) {
  Call("Matmul", PIPE_S, site).Refuse(std::move(text), std::move(remedy));
}

inline void NoteChore(Chore chore, const Description& description, Site site) {
  Core::Current().NoteChore("Matmul", chore, site, description.config.basicM ? kFixedTiling : 0);
}

inline MatmulRegisters& Shared() { return RegistersOf(Core::Current()).matmul; }

inline bool HasFixpipe() { return Core::Current().arch().HasFixpipe(); }
inline bool HasNzL0A() { return Core::Current().arch().hasNzL0A; }

// The pipe that takes results out of L0C.
inline pipe_t ResultPipe() { return HasFixpipe() ? PIPE_FIX : PIPE_V; }

// The dtype of an input in L1 and L0. An int8 B that goes with a float16 A is widened on its way there.
inline DType StagedType(const Description& description, Side side) {
  const DType dtype = description.inputs[side].dtype;
  return dtype == DType::kI8 && description.inputs[kA].dtype == DType::kF16 ? DType::kF16 : dtype;
}

// Whether each vector core gets half of every block.
inline bool SplitsResult(const Description& description) {
  return description.policy == AscendC::PolicyType::MATMUL_SPLIT_M ||
         description.policy == AscendC::PolicyType::MATMUL_SPLIT_N;
}

inline Operand Skip(const Operand& tensor, int64_t elements) {
  return Advance(tensor, elements * Bits(tensor.dtype) / 8);
}

// The length of the `count` blocks from `first` on, of an axis whose last block may be short.
inline int32_t LengthOf(int32_t length, int32_t base, int32_t first, int32_t count = 1) {
  return std::min<int64_t>(length - first * base, int64_t(count) * base);
}

// Which of `MatmulRegisters::owed` guards each buffer.
constexpr int kGuardsPerInput = 5;
enum Guard : int {
  kBiasGuard = 2 * kGuardsPerInput,
  kScaleGuard,
  kResultGuard = kScaleGuard + 4,
  kMessageGuard = kResultGuard + 2,
  kL0Guard
};
static_assert(kL0Guard + 1 < MatmulRegisters::kGuards);

// The reader of a buffer releases it, and its next writer awaits that.
inline void Release(int guard, Event event, Site site) {
  AwaitOwed(Shared().owed[guard], site);
  const AscendC::TEventID id = TakeEventId(event, true, site);
  Shared().owed[guard] = {event, id};
  IssueFlag("Matmul", Kind::kSetFlag, event, id, site);
}
inline void Await(int guard, Site site) { AwaitOwed(Shared().owed[guard], site); }

}  // namespace ascendtile::matmul
