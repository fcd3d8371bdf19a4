// Moves one field of region proposals in or out. `sort.cpp` sorts and merges them.
#include "ascendtile/vector/proposals.h"

#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

void MoveField(Call call, const Operand& proposals, const Operand& values, int32_t times, int32_t field,
               bool fills) {
  if (!BeginVectorCall(call, {&proposals, &values})) return;
  call.RequireType(values);
  call.RequireRange("repeatTime", times, 0, kMaxRepeats);
  call.RequireRange("modeNumber", field, 0, kLabelField);
  if (!times) return;
  for (const Operand* operand : {&proposals, &values}) {
    if (operand->address % kBlockBytes) call.Reads(*operand, {1});  // Raises `misaligned`.
  }
  const uint32_t size = Bytes(values.dtype), count = times * kProposalsPerRepeat;
  const auto addFields = [&](Mode mode) {
    call.Add(mode, Advance(proposals, field * size), {size, {{count, kProposalElements * size}}}, size);
  };
  if (fills) addFields(Mode::kWrite);
  call.Add(fills ? Mode::kRead : Mode::kWrite, values, {size, {{count, size}}});
  if (!fills) addFields(Mode::kRead);
  call.Issue(times, CopyRuns);
}

}  // namespace

void FillField(const Operand& proposals, const Operand& values, int32_t times, int32_t field, Site site) {
  MoveField({opcodes::kProposalField.Named("ProposalConcat"), site}, proposals, values, times, field, true);
}

void ExtractField(const Operand& values, const Operand& proposals, int32_t times, int32_t field, Site site) {
  MoveField({opcodes::kProposalField.Named("ProposalExtract"), site}, proposals, values, times, field, false);
}

}  // namespace ascendtile
