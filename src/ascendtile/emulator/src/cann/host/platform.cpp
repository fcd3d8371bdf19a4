#include <cstdlib>
#include <sstream>

#include "ascendtile/operators/platform_info.h"
#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "machine/per_thread.h"

using namespace ascendtile;

namespace fe {
namespace {

constexpr const char* kSeparateCores = "CubeCore,VectorCore";

std::map<std::string, PlatFormInfos::Section> Describe(const NamedChip& named) {
  std::map<std::string, PlatFormInfos::Section> sections;
  std::istringstream lines(named.platform);
  for (std::string section, key; lines >> section >> key && lines.ignore();)
    std::getline(lines, sections[section][key]);
  return sections;
}

std::string TextOf(const PlatFormInfos& platform, const char* section, const char* key) {
  std::string value;
  platform.GetPlatformRes(section, key, value);
  return value;
}

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> words(1);
  for (const char letter : text) letter == ',' ? words.push_back("") : words.back().push_back(letter);
  return words;
}

PlatformInfo InOlderForm(const PlatFormInfos& platform) {
  const auto version = [&](const char* key) { return TextOf(platform, "version", key); };
  const auto spec = [&](const char* key) { return platform.Number("AICoreSpec", key); };
  PlatformInfo info;
  info.str_info = {version("AIC_version"), version("CCEC_AIC_version"), version("CCEC_AIV_version"),
                   version("Short_SoC_version")};
  info.soc_info = {platform.GetCoreNumByType("AiCore"), platform.GetCoreNumByType("VectorCore"),
                   platform.Number("SoCInfo", "l2_size")};
  info.ai_core_spec = {double(spec("cube_freq")), spec("l0_a_size"), spec("l0_b_size"),    spec("l0_c_size"),
                       spec("l1_size"),           spec("ub_size"),   spec("ubblock_size"), spec("bt_size")};
  PlatFormInfos::Section instructions;
  platform.GetPlatformRes("AICoreintrinsicDtypeMap", instructions);
  for (const auto& [name, dtypes] : instructions)
    info.ai_core_intrinsic_dtype_map[name] = SplitAtCommas(dtypes);
  return info;
}

OptionalInfo OptionsOf(const PlatFormInfos& platform) {
  return {TextOf(platform, "version", "SoC_version"), "AiCore", "false", platform.GetCoreNumByType("AiCore")};
}

}  // namespace

const std::map<std::string, PlatFormInfos::Section>& PlatFormInfos::Sections() const {
  if (!isFilled_) sections_ = Describe(CurrentChip());
  isFilled_ = true;
  return sections_;
}

bool PlatFormInfos::Init() {
  sections_.clear();
  return isFilled_ = true;
}

void PlatFormInfos::SetPlatformRes(const std::string& section, const Section& values) {
  Sections();
  sections_[section] = values;
}

bool PlatFormInfos::GetPlatformRes(const std::string& section, Section& values) const {
  if (!Sections().count(section)) return false;
  values = sections_[section];
  return true;
}

bool PlatFormInfos::GetPlatformRes(const std::string& section, const std::string& key,
                                   std::string& value) const {
  if (!Sections().count(section) || !sections_[section].count(key)) return false;
  value = sections_[section][key];
  return true;
}

uint64_t PlatFormInfos::Number(const char* section, const char* key) const {
  return std::strtoull(TextOf(*this, section, key).c_str(), nullptr, 10);
}

void PlatFormInfos::GetLocalMemSize(const LocalMemType& memory, uint64_t& bytes) const {
  static constexpr const char* kKeys[] = {"l0_a_size", "l0_b_size", "l0_c_size",  "l1_size",
                                          "l2_size",   "ub_size",   "memory_size"};
  const bool isShared = memory == LocalMemType::L2 || memory == LocalMemType::HBM;
  bytes =
      memory < LocalMemType::RESERVED ? Number(isShared ? "SoCInfo" : "AICoreSpec", kKeys[int(memory)]) : 0;
}

void PlatFormInfos::GetLocalMemBw(const LocalMemType& memory, uint64_t& bytesPerCycle) const {
  const char* key = memory == LocalMemType::L2 ? "l2_rate" : memory == LocalMemType::HBM ? "ddr_rate" : "";
  bytesPerCycle = Number("AICoreMemoryRates", key);
}

uint32_t PlatFormInfos::GetCoreNumByType(const std::string& type) const {
  return Number("SoCInfo", type == "VectorCore" ? "vector_core_cnt" : "ai_core_cnt");
}

uint32_t PlatFormInfos::GetCoreNum() const {
  const bool areUnified = TextOf(*this, "SoCInfo", "core_type_list").rfind("AICore,", 0) == 0;
  return cores_ ? cores_ : GetCoreNumByType(areUnified ? "AiCore" : "VectorCore");
}

PlatformInfoManager& PlatformInfoManager::Instance() { return Immortal<PlatformInfoManager>(); }

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& platform,
                                                               OptionalInfo& options) {
  const auto chosen = platform_info_map_.find(opti_compilation_info_.soc_version);
  const bool isChosen = chosen != platform_info_map_.end();
  platform = isChosen ? chosen->second : InOlderForm({});
  options = isChosen ? opti_compilation_info_ : OptionsOf({});
  return 0;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatFormInfos& platform,
                                                               OptionalInfos& options) {
  platform = {};
  options.info = OptionsOf(platform);
  return 0;
}

}  // namespace fe

namespace platform_ascendc {
namespace {

// A null platform stands for the chip that is emulated.
const fe::PlatFormInfos& Or(const fe::PlatFormInfos* platform) {
  if (platform) return *platform;
  // The chip is looked up each time, since a program may set `ASCENDTILE_CHIP` late.
  return OfThisThread<std::map<const NamedChip*, fe::PlatFormInfos>>()[&CurrentChip()];
}

uint32_t CountCores(const fe::PlatFormInfos& platform, const char* key) {
  const bool areSeparate = fe::TextOf(platform, "SoCInfo", "core_type_list") == fe::kSeparateCores;
  return platform.Number("SoCInfo", areSeparate ? key : "ai_core_cnt");
}

}  // namespace

SocVersion PlatformAscendC::GetSocVersion() const {
  // CANN reports the A3 as an A2 too.
  static const std::map<std::string, SocVersion> kVersions = {
      {"Ascend910", SocVersion::ASCEND910},     {"Ascend910B", SocVersion::ASCEND910B},
      {"Ascend910_93", SocVersion::ASCEND910B}, {"Ascend310P", SocVersion::ASCEND310P},
      {"Ascend310B", SocVersion::ASCEND310B},   {"Ascend950", SocVersion::ASCEND950},
      {"Ascend910_95", SocVersion::ASCEND950},  {"Ascend350", SocVersion::ASCEND350}};
  const auto found = kVersions.find(fe::TextOf(Or(platform_), "version", "Short_SoC_version"));
  return found == kVersions.end() ? SocVersion::RESERVED_VERSION : found->second;
}

NpuArch PlatformAscendC::GetCurNpuArch() const {
  const uint64_t number = Or(platform_).Number("version", "NpuArch");
  return number ? NpuArch(number) : NpuArch::DAV_RESV;
}

uint32_t PlatformAscendC::GetCoreNumAic() const { return CountCores(Or(platform_), "cube_core_cnt"); }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return CountCores(Or(platform_), "vector_core_cnt"); }
uint32_t PlatformAscendC::GetCoreNum() const { return Or(platform_).GetCoreNum(); }
uint32_t PlatformAscendC::GetCoreNumVector() const {
  return GetSocVersion() == SocVersion::ASCEND310P ? Or(platform_).GetCoreNumByType("VectorCore") : 0;
}
uint32_t PlatformAscendC::GetVecRegLen() const {
  return Or(platform_).Number("AICoreSpec", "vector_reg_width");
}

uint32_t PlatformAscendC::GetLibApiWorkSpaceSize() const {
  const NpuArch arch = GetCurNpuArch();
  // A unit test for an earlier release of CANN names only the SoC.
  if (arch == NpuArch::DAV_RESV) return GetSocVersion() == SocVersion::ASCEND910B ? 16 << 20 : UINT32_MAX;
  return arch == NpuArch::DAV_2201 || arch == NpuArch::DAV_3510 ? 16 << 20 : 2 << 20;
}

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
  if (!cubeCores || cubeCores > vectorCores) return slices;
  const uint32_t ratio = vectorCores / cubeCores;
  const uint32_t blocks = (slices + ratio - 1) / ratio;
  return ratio == 2 && blocks > cubeCores ? 0 : blocks;
}

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes, Site site) const {
  const fe::PlatFormInfos& platform = Or(platform_);
  platform.GetLocalMemSize(fe::LocalMemType(memory), bytes);
  if (memory == CoreMemType::FB) bytes = platform.Number("AICoreSpec", "fb0_size");
  if (memory == CoreMemType::BT) bytes = platform.Number("AICoreSpec", "bt_size");
  if ((memory == CoreMemType::UB || memory == CoreMemType::L1) && GetSocVersion() == SocVersion::ASCEND910B)
    bytes -= kArchs[0].reservedBytes;
  if (memory == CoreMemType::UB) bytes -= reservedUb_;
  if (memory == CoreMemType::HBM && !bytes)
    Raise({ErrorKind::kUnsupported, {site, "the emulator knows no size for HBM"}});
}

void PlatformAscendC::GetCoreMemBw(const CoreMemType& memory, uint64_t& bytesPerCycle) const {
  Or(platform_).GetLocalMemBw(fe::LocalMemType(memory), bytesPerCycle);
}

}  // namespace platform_ascendc
