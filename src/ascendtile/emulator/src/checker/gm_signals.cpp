#include "checker/gm_signals.h"

#include <utility>

namespace ascendtile {
namespace {

template <typename Visit>
void ForEachByte(uint32_t bytes, Visit visit) {
  for (; bytes; bytes &= bytes - 1) visit(__builtin_ctz(bytes));
}

// The clock of `block` that the step is ordered after, or null if there is none.
const Clock* KnownOf(int32_t block, const ExecutionStep& step, const Ordering& ordering) {
  return block == step.core.identity().block ? &step.clock : ordering.GridClockOf(step.clock).Find(block);
}

}  // namespace

// Calls `visit(slots, address, bytes)` under the lock, with a bit for each byte of the range in that slot.
template <typename Visit>
void GmSignals::ForEachSlot(uint64_t begin, uint64_t end, Visit visit) {
  for (uint64_t slot = begin / kBlockBytes * kBlockBytes; slot < end; slot += kBlockBytes) {
    const uint64_t low = std::max(begin, slot) - slot, high = std::min(end, slot + kBlockBytes) - slot;
    Stripe& stripe = stripes_[StripeOf(slot)];
    const std::lock_guard lock(stripe.mutex);
    visit(stripe.slots, slot, uint32_t((uint64_t(1) << high) - (uint64_t(1) << low)));
  }
}

void GmSignals::Publish(const ExecutionStep& step, Mode mode, const Clock& clock, const GridClock& gridClock,
                        uint64_t begin, uint64_t end) {
  const int32_t block = step.core.identity().block;
  const int8_t core = CoreIndex(step.agent);
  ForEachSlot(begin, end, [&](auto& slots, uint64_t address, uint32_t bytes) {
    Slot& slot = slots.try_emplace(address, Slot{{}, {}, block, core}).first->second;
    if (slot.block != block || slot.core != core) slot.core = -1;
    if (slot.block != block) {
      slot.gridClock =
          slot.gridClock.Joined({std::exchange(slot.block, block), std::exchange(slot.clock, {})});
    }
    slot.clock.Join(clock);
    slot.gridClock = slot.gridClock.Joined(gridClock);
    slot.bytes |= bytes;
    slot.agent = step.agent, slot.epoch = step.epoch;
    slot.staleReads.clear();
    slot.replaced = mode == Mode::kWrite && !(step.instruction.traits & kLeavesMemory) ? bytes : 0;
    ForEachByte(slot.replaced, [&](int at) { slot.old[at] = reinterpret_cast<const uint8_t*>(address)[at]; });
  });
}

bool GmSignals::Acquire(const ExecutionStep& step, Ordering& ordering, uint64_t begin, uint64_t end) {
  const int32_t block = step.core.identity().block;
  GridClock known;
  bool learns = false;
  ForEachSlot(begin, end, [&](auto& slots, uint64_t address, uint32_t bytes) {
    const auto found = slots.find(address);
    if (found == slots.end()) return;
    Slot& slot = found->second;
    if (!(bytes &= slot.bytes) || (slot.block == block && slot.core == CoreIndex(step.agent))) return;
    const Clock* before = KnownOf(slot.block, step, ordering);
    learns |= !before || before->at[slot.agent] < slot.epoch;
    known = known.Joined(slot.gridClock).Joined({slot.block, slot.clock});
    ForEachByte(bytes & ~slot.seen, [&](int at) { Exempt(address + at, address + at + 1); });
    slot.seen |= bytes;
  });
  ordering.Acquire(step.agent, known);
  return learns;
}

GmSignals::ReadKind GmSignals::ReadStale(const ExecutionStep& step, const Ordering& ordering, uint64_t stores,
                                         uint64_t begin, uint64_t end, uint8_t* bytes) {
  const StaleRead read{step.core.identity().block, step.agent, step.instruction.site.line, begin, stores};
  bool isStale = false, polls = false;
  ForEachSlot(begin, end, [&](auto& slots, uint64_t address, uint32_t wanted) {
    const auto found = slots.find(address);
    if (found == slots.end()) return;
    Slot& slot = found->second;
    polls |= bool(wanted & slot.seen);
    if (!(wanted &= slot.replaced) ||
        (slot.block == read.block && CoreIndex(slot.agent) == CoreIndex(step.agent)))
      return;
    const Clock* known = KnownOf(slot.block, step, ordering);
    if (known && known->Covers(slot.clock)) return;
    const auto earlier =
        std::find_if(slot.staleReads.begin(), slot.staleReads.end(), [&](const StaleRead& other) {
          return other.block == read.block && other.agent == read.agent && other.line == read.line &&
                 other.address == begin;
        });
    if (earlier != slot.staleReads.end()) return void(polls |= earlier->stores == stores);
    if (slot.staleReads.size() == kMaxCores) return;
    slot.staleReads.push_back(read);
    ForEachByte(wanted, [&](int at) { bytes[address + at - begin] = slot.old[at]; });
    isStale = true;
  });
  return polls ? ReadKind::kPoll : isStale ? ReadKind::kStale : ReadKind::kPlain;
}

void GmSignals::Exempt(uint64_t begin, uint64_t end) {
  const std::lock_guard lock(mutex_);
  syncBytes_.Assign(begin, end, true);
}

bool PollDetector::IsFirstRead(const Instruction& instruction, const Access& access) const {
  const Read& last = reads_[SlotOf(access)];
  return CouldPoll(access) && !(instruction.traits & (kLibrarySync | kUncached)) &&
         !(instruction.pipe == PIPE_S && flushed_) && !(instruction.site == spinning_) &&
         (last.address != access.operand.address || last.stores != stores_);
}

// A scalar read that can see another core's store at all counts as a poll. Such a read bypasses the data
// cache, or follows the cache's invalidation.
bool PollDetector::IsPoll(const Instruction& instruction, const Access& access) {
  if (instruction.traits & (kLibrarySync | kUncached)) return true;
  if (instruction.pipe == PIPE_S && std::exchange(flushed_, false)) return true;
  if (!CouldPoll(access)) return false;
  const Site site = instruction.site;
  if (site == spinning_) return true;

  // Most addresses are read once, so the bytes of a load are hashed only from its second time on.
  Read& last = reads_[SlotOf(access)];
  const bool again = last.address == access.operand.address && last.stores == stores_;
  uint64_t value = 0;
  if (access.pattern.run <= sizeof(value)) {
    std::memcpy(&value, access.host, access.pattern.run);
  } else if (again || access.pattern.run <= GmSignals::kLargestSignal) {
    value = HashBytes(access.host, access.pattern.run);
  }
  const bool hashed = last.value || access.pattern.run <= GmSignals::kLargestSignal;
  const bool changed = again && hashed && value != last.value;
  last = {access.operand.address, value, stores_};
  if (changed) spinning_ = site;
  return changed;
}

}  // namespace ascendtile
