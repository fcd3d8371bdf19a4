// The chip, as the `op_api` layer asks about it. Some tiling functions ask this way too.
#pragma once

#include "ascendtile/opbase/std_names.h"

namespace op {

// clang-format off
enum class SocVersion {
  ASCEND910, ASCEND910B, ASCEND910_93, ASCEND950, ASCEND910_95 = ASCEND950, ASCEND910E, ASCEND310, ASCEND310P,
  ASCEND310B, ASCEND310C, ASCEND610LITE, KIRINX90, KIRIN9030, ASCEND350, RESERVED_VERSION = 99999,
};
// clang-format on

class PlatformInfo {
 public:
  SocVersion GetSocVersion() const {
    static const std::map<std::string, SocVersion> kOthers = {{"Ascend910_93", SocVersion::ASCEND910_93},
                                                              {"Ascend310P", SocVersion::ASCEND310P},
                                                              {"Ascend310B", SocVersion::ASCEND310B},
                                                              {"Ascend950", SocVersion::ASCEND950},
                                                              {"Ascend350", SocVersion::ASCEND350}};
    const auto found = kOthers.find(Version("Short_SoC_version"));
    return found == kOthers.end() ? SocVersion::ASCEND910B : found->second;
  }
  std::string GetSocLongVersion() const { return Version("SoC_version"); }
  NpuArch GetCurNpuArch() const { return NpuArch(facts_.Number("version", "NpuArch")); }
  uint32_t GetCubeCoreNum() const { return facts_.GetCoreNumByType("AiCore"); }
  uint32_t GetVectorCoreNum() const { return facts_.GetCoreNumByType("VectorCore"); }
  int64_t GetBlockSize() const { return facts_.Number("AICoreSpec", "ubblock_size"); }
  fe::PlatFormInfos* GetPlatformInfos() const { return &facts_; }

 private:
  std::string Version(const char* key) const {
    std::string value;
    return facts_.GetPlatformRes("version", key, value), value;
  }

  mutable fe::PlatFormInfos facts_;
};

inline const PlatformInfo& GetCurrentPlatformInfo() {
  static const PlatformInfo platform;
  return platform;
}

}  // namespace op
