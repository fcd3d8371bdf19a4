#include "checker/modes.h"

#include "machine/block.h"

namespace ascendtile {
namespace {

void ReportLeft(const Core& core, Site site, const char* mode, const char* undo) {
  core.block().findings().Add(mode, site, {}, core.identity().block, [&] {
    return Report{
        Fault::kIllegal,
        {site,
         Format("%s is set here and still set when the kernel ends, so the core's next kernel starts with it",
                mode)},
        {{{}, "on " + core.Label()}},
        Format("call %s before the kernel ends", undo),
        Severity::kLatent};
  });
}

}  // namespace

void ReportModesLeftSet(const Core& core) {
  const Registers& registers = core.registers;
  if (registers.atomic.IsOn()) ReportLeft(core, registers.atomicSite, "atomic mode", "SetAtomicNone");
  if (core.identity().isCube) {
    if (registers.hf32) ReportLeft(core, registers.hf32Site, "HF32 mode", "SetHF32Mode(HF32Mode::DISABLE)");
  } else if (registers.counterMode) {
    ReportLeft(core, registers.counterModeSite, "counter mode", "SetMaskNorm");
  } else if (registers.mask && registers.mask->narrowedAt.file) {
    ReportLeft(core, registers.mask->narrowedAt, "the vector mask", "ResetMask");
  }
}

}  // namespace ascendtile
