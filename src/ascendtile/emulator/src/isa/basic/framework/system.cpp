// System variables and the registers that set a core's modes.
#include <chrono>

#include "ascendtile/framework/workspace.h"
#include "instructions/call.h"
#include "isa/basic/registers.h"

namespace ascendtile {

int32_t ThisCoreType() {
  const Core& core = Core::Current();
  if (core.arch().IsUnified()) return AscendC::MIX;
  return core.Has(PIPE_M) ? AscendC::AIC : AscendC::AIV;
}

int64_t SystemTicks() {
  using Ticks = std::chrono::duration<int64_t, std::ratio<1, 50'000'000>>;
  const auto modelled = Core::Running() ? Core::Running()->Nanoseconds() : std::nullopt;
  if (modelled) return std::chrono::duration_cast<Ticks>(std::chrono::nanoseconds(*modelled)).count();
  return std::chrono::duration_cast<Ticks>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t CallerAddress() { return reinterpret_cast<int64_t>(__builtin_return_address(0)); }

void RefuseCall(const char* name, Site site) {
  // Making the call refuses it if the table says that this product lacks it.
  for (const Level level : {Level::kBasic, Level::kHigh}) {
    if (&CallFinder::Find(name, level) != kCalls)
      Call(name, PIPE_S, site, Kind::kWork, level).Fail(ErrorKind::kUnsupported, "is not emulated");
  }
  Call(name, PIPE_S, site).Refuse("does not exist on this chip");
}

uint8_t*& SystemWorkspace() { return RegistersOf(Core::Current()).systemWorkspace; }

void ReportUnsetWorkspace(Site site) {
  Call("GetUserWorkspace", PIPE_S, site)
      .ReportHazard(
          ErrorKind::kUninitialised, "system workspace",
          "ignores its argument on the chip, and counts from the system workspace, which nothing has set",
          "in a kernel that is launched directly, use the argument itself, or call SetSysWorkspaceForce "
          "first");
}

AscendC::AtomicDtype& StoreAtomicType() { return RegistersOf(Core::Current()).storeAtomicType; }

bool& SaturationFlag(AscendC::SaturationMode mode, Site site) {
  Registers& registers = RegistersOf(Core::Current());
  switch (mode) {
    case AscendC::SaturationMode::FLOAT:
      return registers.saturateFloats;
    case AscendC::SaturationMode::INT:
      return registers.saturateIntegers;
    case AscendC::SaturationMode::CAST:
      return registers.saturateCasts;
    default:
      if (!Core::Current().arch().hasVectorFunctions) RefuseCall("SaturationMode::FLOAT8", site);
      return registers.saturateFloat8Nans;
  }
}

}  // namespace ascendtile

namespace AscendC {

using namespace ascendtile;

void InitSocState() {
  Registers& registers = RegistersOf(Core::Current());
  DisableAtomics();
  registers.mask = MaskRegister();
  registers.counterMode = false;
  registers.load3d.padValue = registers.load3d.boundary = 0;
  if (!Core::Current().arch().hasVectorFunctions) return;
  registers.saturateCasts = registers.saturateFloat8Nans = true;
  registers.saturateIntegers = registers.saturatesByCall = registers.multipliesHiFloat8 = false;
}

void CheckLocalMemoryIA(const CheckLocalMemoryIAParam& watch, Site site) {
  Call call("CheckLocalMemoryIA", PIPE_S, site);
  Watchpoints& watchpoints = call.core.watchpoints;
  call.RequireRange("enableBit", watch.enableBit, 0, std::size(watchpoints.ranges) - 1);
  call.RequireRange("startAddr", watch.startAddr, 0, UINT16_MAX);
  call.RequireRange("endAddr", watch.endAddr, 0, UINT16_MAX);
  const auto pipes = [&](bool scalar, bool vector, bool copies) -> uint8_t {
    return watch.isEnable ? scalar << PIPE_S | vector << PIPE_V | copies << PIPE_MTE2 | copies << PIPE_MTE3
                          : 0;
  };
  watchpoints.ranges[watch.enableBit] = {(watch.startAddr + 1) * kBlockBytes,
                                         (watch.endAddr + 1) * kBlockBytes,
                                         pipes(watch.isScalarRead, watch.isVectorRead, watch.isMteRead),
                                         pipes(watch.isScalarWrite, watch.isVectorWrite, watch.isMteWrite)};
  watchpoints.enabled &= ~(1 << watch.enableBit);
  watchpoints.enabled |= watch.isEnable << watch.enableBit;
}

}  // namespace AscendC
