#include "checker/mailboxes.h"

#include <utility>

namespace ascendtile {

// Calls `visit(boxes, address, bytes)` under the lock, with a bit for each byte of the range in that box.
template <typename Visit>
void Mailboxes::ForEachBox(uint64_t begin, uint64_t end, Visit visit) {
  for (uint64_t box = begin / kBlockBytes * kBlockBytes; box < end; box += kBlockBytes) {
    const uint64_t low = std::max(begin, box) - box, high = std::min(end, box + kBlockBytes) - box;
    Stripe& stripe = stripes_[StripeOf(box)];
    const std::lock_guard lock(stripe.mutex);
    visit(stripe.boxes, box, uint32_t((uint64_t(1) << high) - (uint64_t(1) << low)));
  }
}

void Mailboxes::Post(const Step& step, const Clock& clock, const Horizon& horizon, uint64_t begin,
                     uint64_t end) {
  const int32_t block = step.core.identity().block;
  const int8_t core = CoreIndex(step.agent);
  ForEachBox(begin, end, [&](auto& boxes, uint64_t address, uint32_t bytes) {
    Box& box = boxes.try_emplace(address, Box{{}, {}, block, core}).first->second;
    if (box.block != block || box.core != core) box.core = -1;
    if (box.block != block) {
      box.horizon = box.horizon.Joined({std::exchange(box.block, block), std::exchange(box.clock, {})});
    }
    box.clock.Join(clock);
    box.horizon = box.horizon.Joined(horizon);
    box.bytes |= bytes;
    box.agent = step.agent, box.epoch = step.epoch;
  });
}

bool Mailboxes::Collect(const Step& step, Ordering& ordering, uint64_t begin, uint64_t end) {
  const int32_t block = step.core.identity().block;
  Horizon known;
  bool learns = false;
  ForEachBox(begin, end, [&](auto& boxes, uint64_t address, uint32_t bytes) {
    const auto found = boxes.find(address);
    if (found == boxes.end()) return;
    Box& box = found->second;
    if (!(bytes &= box.bytes) || (box.block == block && box.core == CoreIndex(step.agent))) return;
    const Clock* before = box.block == block ? &step.clock : ordering.HorizonOf(step.clock).Find(box.block);
    learns |= !before || before->at[box.agent] < box.epoch;
    known = known.Joined(box.horizon).Joined({box.block, box.clock});
    for (uint32_t fresh = bytes & ~box.seen; fresh; fresh &= fresh - 1)
      Exempt(address + __builtin_ctz(fresh), address + __builtin_ctz(fresh) + 1);
    box.seen |= bytes;
  });
  ordering.Learn(step.agent, known);
  return learns;
}

void Mailboxes::Exempt(uint64_t begin, uint64_t end) {
  const std::lock_guard lock(mutex_);
  signals_.Assign(begin, end, true);
}

// A loop whose first read succeeds looks like any other read, so reads that can see another core's store
// at all count as polls: those that go around the data cache, or follow its invalidation.
bool PollWatch::IsPoll(const Instruction& instruction, const Access& access) {
  if (instruction.traits & (kLibrarySync | kUncached)) return true;
  if (instruction.pipe == PIPE_S && std::exchange(flushed_, false)) return true;
  if (!CouldPoll(access)) return false;
  const Site site = instruction.site;
  if (site == spinning_) return true;

  // Most addresses are read once, so the bytes of a load are hashed only from its second time on.
  Read& last = reads_[access.operand.address * 0x9e3779b97f4a7c15 >> 61];
  const bool again = last.address == access.operand.address && last.stores == stores_;
  uint64_t value = 0;
  if (access.pattern.run <= sizeof(value)) {
    std::memcpy(&value, access.host, access.pattern.run);
  } else if (again || access.pattern.run <= Mailboxes::kLargestSignal) {
    value = HashBytes(access.host, access.pattern.run);
  }
  const bool hashed = last.value || access.pattern.run <= Mailboxes::kLargestSignal;
  const bool changed = again && hashed && value != last.value;
  last = {access.operand.address, value, stores_};
  if (changed) spinning_ = site;
  return changed;
}

}  // namespace ascendtile
