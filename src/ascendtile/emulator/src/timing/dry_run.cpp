#include "timing/dry_run.h"

namespace ascendtile {

bool DryRun::CanSkip(const Core& core, const Instruction& instruction) {
  const bool isScalar = instruction.pipe == PIPE_S;
  // Such a record reads a register that the vector pipe has set.
  if (isScalar && instruction.size && !instruction.accessCount) return false;
  for (const Access& access : instruction.Accesses()) {
    const bool reads = access.mode == Mode::kRead;
    if (reads != isScalar && access.operand.space != Space::kGm) continue;
    if (access.operand.space == Space::kGm) {
      if (isScalar && (!reads || staleRegions_[access.region])) return false;
      if (!reads) staleRegions_[access.region] = true;
    } else if (access.operand.space == Space::kUb) {
      Bitmap& stale = staleUb_[&core];
      if (!stale) stale = Bitmap(StoredBytes(stream_.chip, Space::kUb) / kBlockBytes);
      const auto [begin, end] = BlocksOf(instruction, access);
      if (begin == end) continue;
      if (isScalar && stale.Any(begin, end)) return false;
      if (!isScalar) stale.Assign(begin, end, true);
    }
  }
  return true;
}

void DryRun::SaveOverwritten(const Instruction& instruction) {
  for (const Access& access : instruction.Accesses()) {
    if (access.operand.space != Space::kGm || access.mode == Mode::kRead) continue;
    const Region& region = stream_.regions[access.region];
    const Span extent = ExtentOf(instruction, access);
    const uint64_t offset = access.operand.address - region.begin;
    const uint64_t end = std::min<uint64_t>(offset + extent.end, region.bytes);
    for (uint64_t at = (offset + extent.begin) / kPieceBytes * kPieceBytes; at < end; at += kPieceBytes) {
      if (!known_.insert({access.region, at}).second) continue;
      uint8_t* const piece = reinterpret_cast<uint8_t*>(region.begin + at);
      saved_.push_back({piece, {piece, piece + std::min(kPieceBytes, region.bytes - at)}});
    }
  }
}

// Regions may overlap, so the oldest copy goes back last.
DryRun::~DryRun() {
  for (auto saved = saved_.rbegin(); saved != saved_.rend(); ++saved)
    std::copy(saved->second.begin(), saved->second.end(), saved->first);
}

}  // namespace ascendtile
