#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "tiling/platform/platform_ascendc.h"

namespace platform_ascendc {

using namespace ascendtile;

uint32_t PlatformAscendC::GetCoreNumAic() const { return CurrentChip().chip.cubeCores; }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return CurrentChip().chip.vectorCores; }

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
  if (!cubeCores || cubeCores > vectorCores) return slices;
  const uint32_t ratio = vectorCores / cubeCores;
  const uint32_t blocks = (slices + ratio - 1) / ratio;
  return ratio == 2 && blocks > cubeCores ? 0 : blocks;
}

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes, Site site) const {
  // By `CoreMemType`. GM stands for the memories whose size the chip's record lacks.
  static constexpr Space kSpaces[] = {Space::kL0A, Space::kL0B, Space::kL0C, Space::kL1, Space::kGm,
                                      Space::kUb,  Space::kGm,  Space::kFb,  Space::kBt, Space::kGm};
  const Space space = kSpaces[int(memory)];
  bytes = CurrentChip().chip.bytes[int(space)];
  if (space == Space::kL1) bytes -= kReservedBytes;
  if (space == Space::kUb) bytes -= kReservedBytes + reservedUb_;
  if (space == Space::kGm)
    Raise({ErrorKind::kUnsupported, {site, "the emulator knows no size for L2 or HBM"}});
}

}  // namespace platform_ascendc
