#include "instructions/call.h"

#include <cinttypes>

#include "machine/block.h"

namespace ascendtile {

void Call::Fail(Fault fault, std::string text, std::string remedy) {
  text.insert(0, std::string(record.name) + " ");
  core.Fail(fault, {record.site, std::move(text)}, std::move(remedy));
}

void Call::ReportHazard(const char* kind, const char* topic, const std::string& text, const char* remedy) {
  if (core.stream().checks.level == CheckLevel::kOff) return;
  core.block().findings().Add(topic, record.site, {}, core.identity().block, [&] {
    Report report{kind, {record.site, record.name + (" " + text)}, {{{}, "on " + core.Label()}}, remedy};
    report.severity = Severity::kUndefined;
    return report;
  });
}

void Call::CheckWatches() {
  for (const UbWatch& watch : core.registers.watches) {
    for (const Access& access : record.Accesses()) {
      const bool reads = access.mode != Mode::kWrite && watch.readers >> record.pipe & 1;
      const bool writes = access.mode != Mode::kRead && watch.writers >> record.pipe & 1;
      if (access.operand.space != Space::kUb || !(reads || writes)) continue;
      ForEachRun(record, access, [&](int64_t offset, uint64_t bytes) {
        const uint64_t begin = access.operand.address + offset;
        if (begin >= watch.end || begin + bytes <= watch.begin) return;
        Refuse(Format("%s bytes %u to %u of UB, which CheckLocalMemoryIA is watching",
                      writes ? "writes within" : "reads within", watch.begin, watch.end));
      });
    }
  }
}

void Call::RefuseRange(const char* parameter, int64_t value, int64_t low, int64_t high) {
  Refuse(Format("takes a %s of %" PRId64 " to %" PRId64 ", not %" PRId64, parameter, low, high, value));
}

void Call::RefuseSpace(const Operand& operand, Space wanted) {
  if (operand.space == Space::kGm && !operand.origin) Refuse("was given a tensor that has no memory yet");
  Refuse(Format("needs this operand in %s, not in %s", Name(wanted), Name(operand.space)));
}

void Call::RefuseType(DType dtype) { Refuse(Format("does not take %s on this chip", Name(dtype))); }

void Call::RefusePath(const Operand& dst, const Operand& src) {
  for (const Operand* operand : {&dst, &src}) {
    if (operand->space == Space::kGm && !operand->origin) RefuseSpace(*operand, Space::kUb);
  }
  Refuse(Format("has no path from %s to %s in this form", Name(src.space), Name(dst.space)));
}

void FillWith(uint8_t* dst, size_t bytes, uint64_t value, uint32_t size) {
  for (; size < 8; size *= 2)
    value = (value & ((uint64_t(1) << 8 * size) - 1)) * ((uint64_t(1) << 8 * size) + 1);
  size_t at = 0;
  for (; at + 8 <= bytes; at += 8) std::memcpy(dst + at, &value, 8);
  std::memcpy(dst + at, &value, bytes - at);
}

void CopyRuns(const Instruction& instruction) {
  ForEachRunPair(instruction,
                 [](uint8_t* to, const uint8_t* from, uint64_t bytes) { std::memmove(to, from, bytes); });
}

}  // namespace ascendtile
