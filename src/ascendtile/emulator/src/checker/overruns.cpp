#include "checker/overruns.h"

#include <cinttypes>

#include "checker/step.h"

namespace ascendtile {
namespace {

using Allocation = Overruns::Allocation;

// `bytes` counts from the start of `own`.
Report Describe(const Party& writer, Extent bytes, const Allocation& own, const Allocation& victim) {
  const Remark tensor = LocalTensorAt(writer.site, own.space, own.address);
  Report report{Name(Fault::kOutOfBounds), tensor};
  report.cause.text = Format("%s writes bytes %" PRId64 " to %" PRId64
                             " of {tensor}, whose buffer has %" PRIu64 ", and so into another buffer",
                             writer.name, bytes.low, bytes.high, own.bytes);
  report.notes = {{own.site, "its own buffer is made here"},
                  {victim.site, Format("the other, at address %" PRIu64 ", is made here", victim.address)},
                  {{}, "on " + Name(writer.core)}};
  report.remedy = "write less, or give InitBuffer a larger size, which is in bytes";
  report.severity = Severity::kUndefined;
  report.parties = {writer};
  report.bytes = Stretch{tensor, bytes.low, bytes.high};
  return report;
}

}  // namespace

// A number is used again only when all have been, since kernels keep tensors from before a `Reset`.
uint8_t Overruns::Add(const Allocation& allocation) {
  if (stream_.checkLocalTensors) return 0;
  if (allocations_.size() < UINT8_MAX) {
    allocations_.push_back(allocation);
    return allocations_.size();
  }
  const auto vacant = std::find(allocations_.begin(), allocations_.end(), std::nullopt);
  if (vacant == allocations_.end()) return 0;
  *vacant = allocation;
  return vacant - allocations_.begin() + 1;
}

void Overruns::CheckWrites(const Core& core, const Instruction& instruction) {
  for (const Access& access : instruction.Accesses()) {
    const size_t at = access.operand.buffer - 1;
    if (!Writes(access.mode) || at >= allocations_.size() || !allocations_[at]) continue;
    const Allocation& own = *allocations_[at];
    const Extent extent = ExtentOf(instruction, access);
    const int64_t offset = access.operand.address - own.address;
    const Extent bytes{offset + extent.low, offset + extent.high};
    if (bytes.low >= 0 && bytes.high <= int64_t(own.bytes)) continue;
    const Allocation* victim = FindVictim(instruction, access, own);
    if (!victim) continue;
    findings_.Add("overrun", instruction.site, own.site, core.identity().block, [&] {
      const Party writer{instruction.site, instruction.name, instruction.pipe, access.mode, core.identity()};
      return Describe(writer, bytes, own, *victim);
    });
  }
}

// Pools may share memory, so only the bytes outside the writer's own buffer count.
const Allocation* Overruns::FindVictim(const Instruction& instruction, const Access& access,
                                       const Allocation& own) const {
  const Allocation* victim = nullptr;
  ForEachRun(instruction, access, [&](int64_t offset, uint64_t bytes) {
    const uint64_t start = access.operand.address + offset;
    for (const std::optional<Allocation>& other : allocations_) {
      if (victim || !other || other->space != own.space) continue;
      const uint64_t begin = std::max(start, other->address),
                     end = std::min(start + bytes, other->address + other->bytes);
      if (begin < end && (begin < own.address || end > own.address + own.bytes)) victim = &*other;
    }
  });
  return victim;
}

}  // namespace ascendtile
