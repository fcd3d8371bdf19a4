#include "checker/mailboxes.h"

#include <utility>

namespace ascendtile {
namespace {

constexpr size_t kMaxGlances = 128;  // More than there are cores on the chip.

template <typename Visit>
void ForEachByte(uint32_t bytes, Visit visit) {
  for (; bytes; bytes &= bytes - 1) visit(__builtin_ctz(bytes));
}

// What the step knows of a block; null if nothing.
const Clock* KnownOf(int32_t block, const Step& step, const Ordering& ordering) {
  return block == step.core.identity().block ? &step.clock : ordering.HorizonOf(step.clock).Find(block);
}

}  // namespace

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

void Mailboxes::Post(const Step& step, Mode mode, const Clock& clock, const Horizon& horizon, uint64_t begin,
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
    box.glances.clear();
    box.replaced = mode == Mode::kWrite && !(step.instruction.traits & kLeavesMemory) ? bytes : 0;
    ForEachByte(box.replaced, [&](int at) { box.old[at] = reinterpret_cast<const uint8_t*>(address)[at]; });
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
    const Clock* before = KnownOf(box.block, step, ordering);
    learns |= !before || before->at[box.agent] < box.epoch;
    known = known.Joined(box.horizon).Joined({box.block, box.clock});
    ForEachByte(bytes & ~box.seen, [&](int at) { Exempt(address + at, address + at + 1); });
    box.seen |= bytes;
  });
  ordering.Learn(step.agent, known);
  return learns;
}

Mailboxes::Look Mailboxes::Withhold(const Step& step, const Ordering& ordering, uint64_t stores,
                                    uint64_t begin, uint64_t end, uint8_t* bytes) {
  const Glance glance{step.core.identity().block, step.agent, step.instruction.site.line, begin, stores};
  bool withheld = false, polls = false;
  ForEachBox(begin, end, [&](auto& boxes, uint64_t address, uint32_t wanted) {
    const auto found = boxes.find(address);
    if (found == boxes.end()) return;
    Box& box = found->second;
    polls |= bool(wanted & box.seen);
    if (!(wanted &= box.replaced) ||
        (box.block == glance.block && CoreIndex(box.agent) == CoreIndex(step.agent)))
      return;
    const Clock* known = KnownOf(box.block, step, ordering);
    if (known && known->Covers(box.clock)) return;
    const auto earlier = std::find_if(box.glances.begin(), box.glances.end(), [&](const Glance& other) {
      return other.block == glance.block && other.agent == glance.agent && other.line == glance.line &&
             other.address == begin;
    });
    if (earlier != box.glances.end()) return void(polls |= earlier->stores == stores);
    if (box.glances.size() == kMaxGlances) return;
    box.glances.push_back(glance);
    ForEachByte(wanted, [&](int at) { bytes[address + at - begin] = box.old[at]; });
    withheld = true;
  });
  return polls ? Look::kPoll : withheld ? Look::kWithheld : Look::kPlain;
}

void Mailboxes::Exempt(uint64_t begin, uint64_t end) {
  const std::lock_guard lock(mutex_);
  signals_.Assign(begin, end, true);
}

bool PollWatch::IsFirstLook(const Instruction& instruction, const Access& access) const {
  const Read& last = reads_[SlotOf(access)];
  return CouldPoll(access) && !(instruction.traits & (kLibrarySync | kUncached)) &&
         !(instruction.pipe == PIPE_S && flushed_) && !(instruction.site == spinning_) &&
         (last.address != access.operand.address || last.stores != stores_);
}

// A scalar read that can see another core's store at all counts as a poll: one that goes around the data
// cache, or follows its invalidation.
bool PollWatch::IsPoll(const Instruction& instruction, const Access& access) {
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
