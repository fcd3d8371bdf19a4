#include "instructions/call.h"

#include <cinttypes>

#include "ascendtile/framework/scalars.h"

namespace ascendtile {
namespace {

// Whether each axis steps past all the bytes that the axes with shorter strides cover, as nearly all patterns
// do.
bool Nests(Pattern pattern) {
  std::sort(pattern.axes, pattern.axes + 3, [](Axis a, Axis b) { return a.stride < b.stride; });
  int64_t reach = pattern.run;
  for (const Axis axis : pattern.axes) {
    if (axis.count < 2) continue;
    if (axis.stride < reach) return false;
    reach += (axis.count - 1) * axis.stride;
  }
  return true;
}

bool OverlapsItself(const Pattern& pattern) {
  if (Nests(pattern)) return false;
  // The pattern is within bounds, so more runs than fit side by side must overlap. This test also limits the
  // size of the list below.
  int64_t reach = pattern.run;
  double total = pattern.run;
  for (const Axis axis : pattern.axes) reach += (axis.count - 1) * axis.stride, total *= axis.count;
  if (total > reach) return true;
  std::vector<int64_t> starts;
  ForEachSpan(pattern, 0, [&](Span span) { starts.push_back(span.begin); });
  std::sort(starts.begin(), starts.end());
  const auto overlap = [&](int64_t low, int64_t high) { return high - low < int64_t(pattern.run); };
  return std::adjacent_find(starts.begin(), starts.end(), overlap) != starts.end();
}

}  // namespace

void Call::Fail(ErrorKind fault, std::string text, std::string remedy) {
  text.insert(0, std::string(record.name) + " ");
  core.Fail(fault, {record.site, std::move(text)}, std::move(remedy));
}

void Call::ReportHazard(ErrorKind kind, const char* topic, const std::string& text, const char* remedy,
                        Severity severity) {
  if (core.stream().checks.level == CheckLevel::kOff) return;
  core.AddFinding(topic, {kind, {record.site, record.name + (" " + text)}, {}, remedy, severity});
}

void Call::ReportInherited(const char* what, const char* remedy) {
  ReportHazard(ErrorKind::kUninitialised, what,
               Format("uses %s, which nothing has set, so it gets what the core's last kernel left", what),
               remedy);
}

void Call::CheckRunsAreApart(const Access& dst, const char* remedy) {
  if (dst.mode == Mode::kAtomic || core.stream().checks.level == CheckLevel::kOff) return;
  if (OverlapsItself(dst.pattern))
    ReportHazard(ErrorKind::kRace, "own runs",
                 "writes some bytes of its destination more than once, in no fixed order", remedy);
}

void Call::CheckWatches() {
  for (const Watchpoints::Range& watch : core.watchpoints.ranges) {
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

void Call::RefuseTypes(Signature signature) {
  const auto [a, b, c] = signature.dtypes;
  const std::string what = signature.count == 1 ? Format("take %s", Name(a))
                           : signature.count == 2
                               ? Format("convert %s to %s", Name(a), Name(b))
                               : Format("multiply %s by %s into %s", Name(a), Name(b), Name(c));
  const bool isTaken = row_->on[product_].Has(signature);
  if (isTaken && row_ != kCalls)
    Fail(ErrorKind::kUnsupported, "can " + what + " on this chip, but that is not emulated");
  // Of a call that is not listed, all that is known is which products have the dtype itself.
  const bool isUnknown = row_ == kCalls && (isTaken || signature.count > 1);
  Refuse((signature.count == 1 ? "does not " : "cannot ") + what +
         (isUnknown ? " on this chip" : OnThisChip(signature)));
}

void Call::RefuseForm() {
  core.Fail(
      ErrorKind::kIllegal,
      {record.site, row_->name + (" does not exist" + ascendtile::OnThisChip(*row_, product_, nullptr))});
}

void Call::RefusePath(const Operand& dst, const Operand& src) {
  for (const Operand* operand : {&dst, &src}) {
    if (operand->space == Space::kGm && !operand->origin) RefuseSpace(*operand, Space::kUb);
  }
  Refuse(Format("has no path from %s to %s in this form", Name(src.space), Name(dst.space)));
}

uint64_t Encode(DType dtype, double value) {
  switch (dtype) {
    case DType::kF32:
      return BitsOf(float(value));
    case DType::kF16:
      return BitsOf(half(value));
    case DType::kBF16:
      return BitsOf(bfloat16_t(value));
    default:
      return uint64_t(int64_t(value)) & LowBits(Bits(dtype));
  }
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
