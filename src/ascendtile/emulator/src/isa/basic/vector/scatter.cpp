// Scatter. Like Gather's source, its destination is the span that the offsets cover, if they are in UB when
// the call is issued, and otherwise the rest of the tensor.
#include <vector>

#include "ascendtile/vector/gather.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

// Calls `visit(element, offset)` for each active lane of the source.
template <typename Visit>
void ForEachOffset(const Instruction& instruction, const Access& src, const Access& offsets, Visit visit) {
  const uint32_t lanes = LanesPerRepeat(src.operand.dtype);
  for (uint32_t repeat = 0; repeat < RepeatsOf(src); ++repeat) {
    ForEachLane(MaskOf(instruction, src, repeat), [&](uint32_t lane) {
      visit(LaneAt(src, repeat, lane),
            simd::LoadRaw<uint32_t>(offsets.host + (repeat * lanes + lane) * sizeof(uint32_t)));
    });
  }
}

// The accesses are the destination, the source and the offsets.
void Execute(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  const uint32_t size = Bytes(dst.operand.dtype), skipped = instruction.Params<uint32_t>();
  const auto store = [&](const uint8_t* element, uint32_t offset) {
    if (uint64_t(offset - skipped) + size > dst.pattern.run) {
      const std::string text = Format("Scatter has an offset of %u bytes, which is outside {tensor}", offset);
      Core::Current().Fail(ErrorKind::kOutOfBounds, {instruction.site, text, dst.operand});
    }
    std::memmove(dst.host + (offset - skipped), element, size);
  };
  ForEachOffset(instruction, instruction.accesses[1], instruction.accesses[2], store);
}

void AddSources(Call& call, const Operand& src, const Operand& offsets, const Repeats& repeats,
                const Coverage& coverage) {
  const uint32_t lanes = LanesPerRepeat(src.dtype);
  AddLanes(call, Mode::kRead, src, repeats, 1, coverage.repeats, lanes);
  call.Reads(offsets, {coverage.Reach(lanes) * sizeof(uint32_t)});
}

// The active offsets in order. `probe` has the sources, and is never issued.
std::vector<uint32_t> CheckedOffsets(Call& probe, uint32_t size) {
  std::vector<uint32_t> offsets;
  ForEachOffset(probe.record, probe.record.accesses[0], probe.record.accesses[1],
                [&](const uint8_t*, uint32_t offset) { offsets.push_back(offset); });
  std::sort(offsets.begin(), offsets.end());
  for (const uint32_t offset : offsets) {
    if (offset % size)
      probe.Fail(ErrorKind::kMisaligned,
                 Format("needs byte offsets that are multiples of %u, not %u", size, offset));
  }
  if (const auto twice = std::adjacent_find(offsets.begin(), offsets.end()); twice != offsets.end()) {
    probe.ReportHazard(ErrorKind::kRace, "own lanes",
                       Format("has the offset %u twice, and either element may be stored there", *twice),
                       "give each element an offset of its own");
  }
  return offsets;
}

}  // namespace

void ScatterElements(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t base,
                     const Repeats& repeats, Site site) {
  Call call(opcodes::kScatter, site);
  if (!BeginVectorCall(call, {&dst, &src, &offsets})) return;
  call.RequireType(dst);
  const uint32_t size = Bytes(dst.dtype);
  const Coverage coverage = Cover(call, repeats, LanesPerRepeat(dst.dtype));
  if (!coverage.repeats) return;
  if (dst.address % kBlockBytes) call.Writes(dst, {1});  // Raises `misaligned`.
  const Operand start = Advance(dst, base);
  Span reach{0, std::max<int64_t>(dst.origin + dst.bytes - start.address, size)};
  Mode mode = Mode::kUpdate;  // The elements between those that it stores keep their values.
  if (call.core.IsIdle(PIPE_V)) {
    Call probe = call;
    AddSources(probe, src, offsets, repeats, coverage);
    const std::vector<uint32_t> sorted = CheckedOffsets(probe, size);
    reach = {sorted.front(), int64_t(sorted.back()) + size};
    if (reach.size() == sorted.size() * size) mode = Mode::kWrite;
  }
  call.Add(mode, Advance(start, reach.begin), {reach.size()}, size);
  AddSources(call, src, offsets, repeats, coverage);
  call.Issue(coverage.repeats, Execute, uint32_t(reach.begin));
}

}  // namespace ascendtile
