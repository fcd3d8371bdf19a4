#include "isa/basic/registers.h"

namespace ascendtile {
namespace {

void ReportLeft(const Core& core, Site site, const char* mode, const char* undo) {
  const std::string text = Format(
      "%s is set here and still set when the kernel ends, so the core's next kernel starts with it", mode);
  core.AddFinding(mode, {ErrorKind::kIllegal,
                         {site, text},
                         {},
                         Format("call %s before the kernel ends", undo),
                         Severity::kLatent});
}

// Nothing resets a core's registers between kernels, so the next kernel starts with the modes left set.
void ReportModesLeftSet(Core& core) {
  const Registers& registers = RegistersOf(core);
  if (registers.atomic.IsOn()) ReportLeft(core, registers.atomicSite, "atomic mode", "SetAtomicNone");
  if (core.Has(PIPE_M) && registers.hf32)
    ReportLeft(core, registers.hf32Site, "HF32 mode", "SetHF32Mode(HF32Mode::DISABLE)");
  const auto& held = registers.mutexes.held;
  if (std::any_of(std::begin(held), std::end(held), [](HeldMutex mutex) { return mutex.isLocked; }))
    ReportLeft(core, registers.mutexes.lastLock, "a mutex's lock", "Mutex::Unlock");
  if (!core.Has(PIPE_V)) return;
  for (const CopyLoops& loops : {registers.loadLoops, registers.storeLoops}) {
    if (loops.IsOn()) ReportLeft(core, loops.site, "loop mode", "ResetLoopModePara");
  }
  if (registers.counterMode) {
    ReportLeft(core, registers.counterModeSite, "counter mode", "SetMaskNorm");
  } else if (registers.mask && registers.mask->narrowedAt.file) {
    ReportLeft(core, registers.mask->narrowedAt, "the vector mask", "ResetMask");
  }
}

void ResetRegisters(Core& core) {
  new (&RegistersOf(core)) Registers();
  RegistersOf(core).saturateFloats = core.kind().saturatedBytes;
}

}  // namespace

const InstructionSet kBasicSet{ResetRegisters, ReportModesLeftSet};

}  // namespace ascendtile
