// The scalar pipe's reads and writes of UB and GM. They are done by the time `Issue` returns.
#include "ascendtile/framework/tensors.h"
#include "instructions/call.h"

namespace ascendtile {
namespace {

void Read(const Instruction& instruction) {
  std::memcpy(instruction.Params<void*>(), instruction.accesses[0].host, instruction.size);
}

void Write(const Instruction& instruction) {
  std::memcpy(instruction.accesses[0].host, instruction.Params<const void*>(), instruction.size);
}

}  // namespace

void ReadScalar(const Operand& from, int64_t offset, void* value, uint32_t bytes, Site site) {
  Call call("GetValue", PIPE_S, site);
  call.RequireIn(from, {Space::kUb, Space::kGm});
  if (!call.Serves(from.space)) return void(std::memset(value, 0, bytes));
  call.Add(Mode::kRead, Advance(from, offset), {bytes}, 1);
  call.Issue(bytes, Read, value);
  if (from.space != Space::kGm) return;
  uint64_t word = 0;
  std::memcpy(&word, value, std::min<size_t>(bytes, sizeof(word)));
  call.core.NoteGmRead(from.address + offset, word, call.record.site);
}

void WriteScalar(const Operand& to, int64_t offset, const void* value, uint32_t bytes, Site site) {
  Call call("SetValue", PIPE_S, site);
  call.RequireIn(to, {Space::kUb, Space::kGm});
  if (!call.Serves(to.space)) return;
  call.Add(Mode::kWrite, Advance(to, offset), {bytes}, 1);
  call.Issue(bytes, Write, value);
}

}  // namespace ascendtile
