#include "machine/tail_padding.h"

namespace ascendtile {

TailPadding::TailPadding(const Stream& stream)
    : stream_(stream),
      exists_(std::any_of(stream.regions, stream.regions + stream.regionCount,
                          [&](const Region& region) { return PaddingOf(stream, region); })) {}

std::unique_lock<std::mutex> TailPadding::LockIfAtomic(const Instruction& instruction) {
  const bool atomic = std::any_of(instruction.accesses, instruction.accesses + instruction.accessCount,
                                  [](const Access& access) { return access.mode == Mode::kAtomic; });
  return atomic ? std::unique_lock(atomics_) : std::unique_lock<std::mutex>();
}

bool TailPadding::Overruns(const Instruction& instruction, const Access& access) const {
  return access.operand.space == Space::kGm &&
         ExtentOf(instruction, access).end >
             BytesLeft(stream_.regions[access.region], access.operand.address);
}

void TailPadding::Move(const Instruction& instruction, const Access& access, bool back) {
  const auto move = [&](uint8_t* home, int64_t begin, int64_t end) {
    std::memcpy(back ? home : access.host + begin, back ? access.host + begin : home, end - begin);
  };
  const int64_t limit = BytesLeft(stream_.regions[access.region], access.operand.address);
  const std::lock_guard lock(mutex_);
  std::vector<uint8_t>& padding = bytes_[access.region];
  // An allocator's slack may hold anything, and zeros could pass for data. These bytes make a NaN, or -1.
  const uint8_t filling = stream_.checks.pad ? 0 : 0xff;
  padding.resize(std::max<size_t>(padding.size(), ExtentOf(instruction, access).end - limit), filling);
  ForEachRun(instruction, access, [&](int64_t begin, int64_t bytes) {
    const int64_t end = begin + bytes, split = std::clamp(limit, begin, end);
    if (begin < split) move(reinterpret_cast<uint8_t*>(access.operand.address + begin), begin, split);
    if (split < end) move(&padding[split - limit], split, end);
  });
}

}  // namespace ascendtile
