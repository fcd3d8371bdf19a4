#include "values/prober.h"

#include "machine/launch.h"

namespace ascendtile {
namespace {

// The probe's file is a whole path, or its last parts.
bool IsAt(Site site, const Probe& probe) {
  if (!site.file || uint64_t(site.line) != probe.target) return false;
  const std::string_view file = site.file, wanted = probe.file;
  if (wanted.empty() || file == wanted) return true;
  return file.size() > wanted.size() && file.substr(file.size() - wanted.size()) == wanted &&
         file[file.size() - wanted.size() - 1] == '/';
}

// All of an on-chip tensor, if its size is known; otherwise the bytes that were written.
std::vector<uint8_t> BytesShown(const ValueStep& step, const Access& access) {
  const Operand& tensor = access.operand;
  if (tensor.space != Space::kGm && tensor.bytes &&
      tensor.origin + tensor.bytes <= step.core.Capacity(tensor.space)) {
    const uint8_t* begin = access.host - (tensor.address - tensor.origin);
    return {begin, begin + tensor.bytes};
  }
  std::vector<uint8_t> bytes;
  ForEachRun(step.instruction, access, [&](int64_t offset, uint64_t size) {
    bytes.insert(bytes.end(), access.host + offset, access.host + offset + size);
  });
  return bytes;
}

}  // namespace

void Prober::After(const ValueStep& step) {
  if (!step.instruction.accessCount || !Writes(step.instruction.accesses[0].mode)) return;
  const Stream& stream = step.core.stream();
  for (const Probe* probe = stream.probes; probe != stream.probes + stream.probeCount; ++probe) {
    if (probe->kind == ProbeKind::kElement) SampleElement(step, *probe);
    if (probe->kind != ProbeKind::kLine) continue;
    if (IsAt(step.instruction.site, *probe)) {
      SampleLine(step, *probe);
    } else {
      visits_[probe].scope = 0;
    }
  }
}

void Prober::SampleElement(const ValueStep& step, const Probe& probe) {
  for (const Access& access : step.instruction.Accesses()) {
    if (!Writes(access.mode) || access.operand.space != Space::kGm) continue;
    const int64_t offset = probe.target - access.operand.address, end = offset + probe.bytes;
    const Spans& spans = step.SpansOf(access);
    if (std::none_of(spans.begin(), spans.end(),
                     [&](Span span) { return span.begin < end && offset < span.end; }))
      continue;
    // With `--pad`, the store may still be in a bounce buffer, which need not hold all of the element.
    const Span extent = ExtentOf(step.instruction, access);
    const bool isInside = extent.begin <= offset && end <= extent.end;
    const uint8_t* element = isInside ? access.host + offset : reinterpret_cast<const uint8_t*>(probe.target);
    Party taker = step.Maker();
    taker.mode = access.mode;
    step.core.launch().samples().Add(
        {&probe, taker, access.operand, {taker.core.block}, {element, element + probe.bytes}});
  }
}

// Of the instructions that make up one call, the last writes its result.
void Prober::SampleLine(const ValueStep& step, const Probe& probe) {
  Visit& visit = visits_[&probe];
  const uint8_t scope = step.instruction.callerScope;
  if (!scope || scope != visit.scope) {
    if (visit.sample) step.core.launch().samples().Add(*visit.sample);
    ++visit.number;
  }
  visit.scope = scope;
  const Access& access = step.instruction.accesses[0];
  visit.sample = {&probe, step.Maker(), access.operand, {step.core.identity().block, visit.number}};
  if (visit.sample->IsWanted()) visit.sample->bytes = BytesShown(step, access);
}

void Prober::Finish(Core& core) {
  for (const auto& [probe, visit] : visits_) {
    if (visit.sample) core.launch().samples().Add(*visit.sample);
  }
  visits_.clear();
}

}  // namespace ascendtile
