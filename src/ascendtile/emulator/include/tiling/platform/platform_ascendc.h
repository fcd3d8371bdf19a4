// Platform information: the chip's cores and memories.
#pragma once

#include "ascendtile/operand.h"

namespace fe {
class PlatFormInfos;
}

enum class NpuArch : uint32_t {
  DAV_1001 = 1001,
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3002 = 3002,
  DAV_3510 = 3510,
  DAV_RESV = 0xffff,
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_93 = 12,
  RESERVED_VERSION = 99999,
};

class ASCENDTILE_API PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos*) {}

  // CANN reports the A3 as an A2 too.
  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
  NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }

  uint32_t GetCoreNumAic() const;
  uint32_t GetCoreNumAiv() const;
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumVector() const { return 0; }
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const;
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
    return CalcTschNumBlocks(slices, cubeCores, vectorCores);
  }

  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes, ASCENDTILE_SITE) const;
  void ReserveLocalMemory(ReservedSize size) { reservedUb_ = 8192u << int(size); }
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
  uint32_t GetResCubeGroupWorkSpaceSize() const { return 1 << 20; }
  uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1 << 20; }

 private:
  uint32_t reservedUb_ = 0;
};

class PlatformAscendCManager {
 public:
  // Always describes the chip that is being emulated.
  static PlatformAscendC* GetInstance(const char* /*socVersion*/ = nullptr) {
    static PlatformAscendC platform(nullptr);
    return &platform;
  }
};

}  // namespace platform_ascendc
