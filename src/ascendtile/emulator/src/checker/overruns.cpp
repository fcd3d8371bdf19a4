#include "checker/overruns.h"

#include <cinttypes>

#include "checker/step.h"

namespace ascendtile {
namespace {

using Allocation = Overruns::Allocation;
using Spill = Overruns::Spill;

// Keeps the search through the placed tensors short. A kernel with more makes its tensors in a loop.
constexpr size_t kMaxPlaced = 64;

bool AreApart(const Allocation& a, const Allocation& b) {
  return a.address + a.bytes <= b.address || b.address + b.bytes <= a.address;
}

// Tensors that are placed by address may be meant as views of each other, unless they are apart.
bool AreRivals(const Allocation& a, const Allocation& b) {
  return a.space == b.space && a.isPlaced == b.isPlaced && (!a.isPlaced || AreApart(a, b));
}

// Calls `visit(begin, end)` with the addresses of each run of the access.
template <typename Visit>
void ForEachRange(const Instruction& instruction, const Access& access, Visit visit) {
  ForEachRun(instruction, access, [&](int64_t offset, uint64_t bytes) {
    if (bytes) visit(access.operand.address + offset, access.operand.address + offset + bytes);
  });
}

Report Describe(const Spill& spill) {
  const Allocation &own = spill.own, &victim = *spill.victim;
  const ByteRange bytes{LocalTensorAt(spill.writer.site, own.space, own.address), spill.bytes.begin,
                        spill.bytes.end};
  const std::string harm =
      Format(", %s %" PRIu64 ", and so into another %s", own.isPlaced ? "which has" : "whose buffer has",
             own.bytes, own.isPlaced ? "tensor" : "buffer");
  Report report{ErrorKind::kOutOfBounds,
                bytes.Word(spill.writer.name, "writes", harm),
                {},
                {},
                Severity::kUndefined,
                {spill.writer},
                bytes};
  if (!own.isPlaced) report.notes = {{own.site, "its own buffer is made here"}};
  report.notes.push_back({victim.site, Format("the other, at address %" PRIu64 ", is %s here", victim.address,
                                              own.isPlaced ? "written" : "made")});
  report.notes.push_back(On(spill.writer.core));
  report.remedy = own.isPlaced ? "write less, or leave more room behind the tensor"
                               : "write less, or give InitBuffer a larger size, which is in bytes";
  return report;
}

}  // namespace

void Overruns::Start() {
  allocations_.clear();
  placed_.clear();
  for (auto& spills : spills_) spills.Clear();
}

// A number is used again only when all numbers have been used, since kernels keep tensors from before a
// `Reset`.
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

// The destination comes first in a record, but is written last.
void Overruns::Follow(const Core& core, const Instruction& instruction) {
  for (int index = instruction.accessCount; index--;) {
    const Access& access = instruction.accesses[index];
    const bool hasSpills = !spills_[int(access.operand.space)].IsEmpty();
    if (!hasSpills && !Writes(access.mode)) continue;
    const std::optional<Allocation> own = BufferOf(instruction, access.operand);
    if (!own) continue;
    if (hasSpills && Reads(access.mode)) CheckRead(instruction, access, *own);
    if (hasSpills && Writes(access.mode)) Overwrite(instruction, access, *own);
    if (Writes(access.mode)) CheckWrite(core, instruction, access, *own);
  }
}

// Pools share memory, so the buffer that reaches furthest is taken.
std::optional<uint64_t> Overruns::FollowPointer(const Core& core, const Instruction& instruction,
                                                uint64_t begin, uint64_t end) {
  size_t number = 0;
  uint64_t reach = begin;
  for (size_t index = 0; index < allocations_.size(); ++index) {
    const std::optional<Allocation>& buffer = allocations_[index];
    if (buffer && buffer->space == Space::kUb && buffer->address <= begin &&
        buffer->address + buffer->bytes > reach)
      number = index + 1, reach = buffer->address + buffer->bytes;
  }
  if (!number) return std::nullopt;
  if (end > reach || !spills_[int(Space::kUb)].IsEmpty()) {
    Instruction owned = instruction;
    Access& access = owned.accesses[0];
    access.operand.address = begin, access.operand.buffer = number, access.pattern = {end - begin};
    Follow(core, owned);
  }
  return allocations_[number - 1]->address;
}

std::optional<Allocation> Overruns::BufferOf(const Instruction& instruction, const Operand& operand) const {
  if (operand.buffer)
    return operand.buffer <= allocations_.size() ? allocations_[operand.buffer - 1] : std::nullopt;
  if (operand.space == Space::kGm || !operand.bytes) return std::nullopt;
  return Allocation{operand.space, operand.origin, RoundUp(operand.bytes, kBlockBytes), instruction.site,
                    true};
}

void Overruns::NotePlaced(const Allocation& tensor) {
  const auto isSame = [&](const std::optional<Allocation>& other) {
    return other->address == tensor.address && other->bytes == tensor.bytes && other->space == tensor.space;
  };
  if (placed_.size() < kMaxPlaced && std::none_of(placed_.begin(), placed_.end(), isSame))
    placed_.push_back(tensor);
}

void Overruns::CheckRead(const Instruction& instruction, const Access& access, const Allocation& own) {
  std::optional<Spill> found;
  ForEachRange(instruction, access, [&](uint64_t begin, uint64_t end) {
    spills_[int(own.space)].ForEach(begin, end, [&](uint64_t, uint64_t, const std::optional<Spill>& spill) {
      if (spill && spill->victim &&
          own.address == (spill->isOverwritten ? spill->own : *spill->victim).address)
        found = spill;
    });
  });
  if (found)
    findings_.Add("overrun", found->writer.site, found->own.site, found->writer.core.block,
                  [&] { return Describe(*found); });
}

void Overruns::Overwrite(const Instruction& instruction, const Access& access, const Allocation& own) {
  auto& spills = spills_[int(own.space)];
  ForEachRange(instruction, access, [&](uint64_t begin, uint64_t end) {
    bool overlaps = false;
    spills.ForEach(begin, end,
                   [&](uint64_t, uint64_t, const std::optional<Spill>& spill) { overlaps |= bool(spill); });
    if (!overlaps) return;
    spills.Update(begin, end, [&](uint64_t, uint64_t, std::optional<Spill>& spill) {
      if (!spill || spill->own.address == own.address || !AreRivals(spill->own, own)) return spill.reset();
      spill->victim = own, spill->isOverwritten = true;
    });
  });
}

// Pools may share memory, so only the bytes outside the writer's own buffer count. A placed tensor may be
// out of use, so a write that runs into one is not a finding by itself.
void Overruns::CheckWrite(const Core& core, const Instruction& instruction, const Access& access,
                          const Allocation& own) {
  if (own.isPlaced) NotePlaced(own);
  const Span extent = ExtentOf(instruction, access);
  const int64_t offset = access.operand.address - own.address;
  const Span bytes{offset + extent.begin, offset + extent.end};
  if (bytes.begin >= 0 && bytes.end <= int64_t(own.bytes)) return;
  const Spill spill{
      {instruction.site, instruction.name, instruction.pipe, access.mode, core.identity()}, bytes, own};
  std::optional<Spill> first;
  ForEachRange(instruction, access, [&](uint64_t begin, uint64_t end) {
    NoteSpill(spill, begin, std::min(end, own.address), first);
    NoteSpill(spill, std::max(begin, own.address + own.bytes), end, first);
  });
  if (first && !own.isPlaced)
    findings_.AddLatent("overrun", instruction.site, own.site, core.identity().block,
                        [&] { return Describe(*first); });
}

// Sets `first` if this is the write's first range to have a victim.
void Overruns::NoteSpill(Spill spill, uint64_t begin, uint64_t end, std::optional<Spill>& first) {
  if (begin >= end) return;
  auto& spills = spills_[int(spill.own.space)];
  if (spill.own.isPlaced) spills.Assign(begin, end, spill);
  for (const std::optional<Allocation>& other : spill.own.isPlaced ? placed_ : allocations_) {
    if (!other || !AreRivals(spill.own, *other)) continue;
    const uint64_t low = std::max(begin, other->address), high = std::min(end, other->address + other->bytes);
    if (low >= high) continue;
    spill.victim = other;
    spills.Assign(low, high, spill);
    if (!first) first = spill;
  }
}

}  // namespace ascendtile
