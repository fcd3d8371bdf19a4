// The chip as CANN's `platform_config` files describe it: texts, by section and key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tiling/platform/platform_ascendc.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

// It describes the chip that is emulated, until a unit test calls `Init` to describe one of its own.
class ASCENDTILE_API PlatFormInfos {
 public:
  using Section = std::map<std::string, std::string>;

  bool Init();
  void SetPlatformRes(const std::string& section, const Section& values);
  void SetPlatformResWithLock(const std::string& section, const Section& values) {
    SetPlatformRes(section, values);
  }

  bool GetPlatformRes(const std::string& section, Section& values) const;
  bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value) const;
  bool GetPlatformResWithLock(const std::string& section, Section& values) const {
    return GetPlatformRes(section, values);
  }
  bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value) const {
    return GetPlatformRes(section, key, value);
  }
  // The value as a number, or 0 if there is none.
  uint64_t Number(const char* section, const char* key) const;

  void GetLocalMemSize(const LocalMemType& memory, uint64_t& bytes) const;
  void GetLocalMemBw(const LocalMemType& memory, uint64_t& bytesPerCycle) const;

  // The type is `VectorCore`, or else any name for the cores that have a cube.
  uint32_t GetCoreNumByType(const std::string& type) const;
  uint32_t GetCoreNum() const;
  uint32_t GetCoreNumWithLock() const { return GetCoreNum(); }
  void SetCoreNum(uint32_t cores) { cores_ = cores; }
  void SetCoreNumByCoreType(const std::string& type) { cores_ = GetCoreNumByType(type); }

 private:
  const std::map<std::string, Section>& Sections() const;

  mutable std::map<std::string, Section> sections_;
  mutable bool isFilled_ = false;
  uint32_t cores_ = 0;
};

// The older form of the same facts.
struct PlatformInfo {
  struct {
    std::string aic_version, ccec_aic_version, ccec_aiv_version, short_soc_version;
  } str_info;
  struct {
    uint32_t ai_core_cnt, vector_core_cnt;
    uint64_t l2_size;
  } soc_info = {};
  struct {
    double cube_freq;
    uint64_t l0_a_size, l0_b_size, l0_c_size, l1_size, ub_size, ubblock_size, bt_size;
  } ai_core_spec = {};
  std::map<std::string, std::vector<std::string>> ai_core_intrinsic_dtype_map;
};

struct OptionalInfo {
  std::string soc_version, core_type, l1_fusion_flag;
  uint32_t ai_core_num = 0;
};

class OptionalInfos {
 public:
  bool Init() { return true; }
  std::string GetSocVersion() const { return info.soc_version; }
  std::string GetCoreType() const { return info.core_type; }
  uint32_t GetAICoreNum() const { return info.ai_core_num; }

  OptionalInfo info;
};

// Its methods return 0 for success.
class ASCENDTILE_API PlatformInfoManager {
 public:
  static PlatformInfoManager& Instance();
  static PlatformInfoManager& GeInstance() { return Instance(); }

  uint32_t InitializePlatformInfo() { return 0; }
  uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& options);
  uint32_t GetPlatformInfoWithOutSocVersion(PlatFormInfos& platform, OptionalInfos& options);

  // A unit test describes a chip in the map, and then chooses it.
  void SetOptionalCompilationInfo(const OptionalInfo& options) { opti_compilation_info_ = options; }
  std::map<std::string, PlatformInfo> platform_info_map_;
  OptionalInfo opti_compilation_info_;
};

}  // namespace fe
