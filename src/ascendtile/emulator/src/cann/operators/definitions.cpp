// The parts of an operator's host headers that handle containers. They are compiled once, here, since their
// code would be most of each host source's build.
#include "ascendtile/operators/definitions.h"

#include "ascendtile/operators/tiling_structs.h"
#include "cann/host/settings.h"

#define ASCENDTILE_DEFINE_COPYING(Class)           \
  Class::Class(const Class&) = default;            \
  Class& Class::operator=(const Class&) = default; \
  Class::~Class() = default;

namespace ascendtile::operators {
namespace {

// Asking again for a name gives the same object.
template <typename Item>
Item& FindOrAdd(std::list<Item>& items, const char* name, Site site) {
  for (Item& item : items) {
    if (item.name == name) return item;
  }
  return items.emplace_back(name, site);
}

}  // namespace

Functions& FunctionsOf(const char* type) { return Immortal<std::map<std::string, Functions>>()[type]; }

void Functions::DependOn(std::initializer_list<int32_t> inputs) {
  dataDependencies.insert(dataDependencies.end(), inputs);
}

Parameters::Parameters() = default;
ASCENDTILE_DEFINE_COPYING(Parameters)
ops::OpParamDef& Parameters::Input(const char* name, Site site) { return FindOrAdd(inputs, name, site); }
ops::OpParamDef& Parameters::Output(const char* name, Site site) { return FindOrAdd(outputs, name, site); }

Registry& Registry::Get() { return Immortal<Registry>(); }
bool Registry::Add(ops::OpDef* (*make)()) { return definitions.push_back(make), true; }
bool Registry::Add(const LateConfig& config) { return configs.push_back(config), true; }

std::set<Reading>& Readings() { return Immortal<std::set<Reading>>(); }
void Note(const Reading& reading) { Readings().insert(reading); }

TilingRegistrations& RegisteredTilings() { return Immortal<TilingRegistrations>(); }
bool RegisterTiling(const char* op, DescribeTiling describe) {
  return RegisteredTilings().emplace_back(op, describe), true;
}

TilingStruct::TilingStruct(const char* name, Site site, size_t size,
                           std::initializer_list<TilingField> fields)
    : name(name), site(site), size(size), fields(fields) {}
ASCENDTILE_DEFINE_COPYING(TilingStruct)

}  // namespace ascendtile::operators

namespace ops {

OpParamDef::OpParamDef(const char* name, ascendtile::Site site) : name(name), site(site) {}
ASCENDTILE_DEFINE_COPYING(OpParamDef)
OpParamDef& OpParamDef::DataType(const DataTypes& values) {
  return dtypes = values, crossesDtypes = false, *this;
}
OpParamDef& OpParamDef::Format(const Formats& values) {
  return formats = values, crossesFormats = false, *this;
}
OpParamDef& OpParamDef::UnknownShapeFormat(const Formats& values) {
  return unknownShapeFormats = values, *this;
}
OpParamDef& OpParamDef::Follow(const char* input, FollowType what) {
  return follows.emplace_back(input, what), *this;
}
OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& values) { return initial = values, *this; }

OpAttrDef::OpAttrDef(const char* name, ascendtile::Site site) : name(name), site(site) {}
ASCENDTILE_DEFINE_COPYING(OpAttrDef)

#define ASCENDTILE_DEFAULT(Method, Value, ...) \
  OpAttrDef& OpAttrDef::Method(Value value) { return hasDefault = true, __VA_ARGS__, Method(); }
ASCENDTILE_DEFAULT(Bool, bool, integers = {{value}})
ASCENDTILE_DEFAULT(Int, int64_t, integers = {{value}})
ASCENDTILE_DEFAULT(Float, float, reals = {value})
ASCENDTILE_DEFAULT(String, const char*, text = value)
ASCENDTILE_DEFAULT(ListBool, std::vector<bool>, integers = {std::vector<int64_t>(value.begin(), value.end())})
ASCENDTILE_DEFAULT(ListInt, std::vector<int64_t>, integers = {value})
ASCENDTILE_DEFAULT(ListFloat, std::vector<float>, reals = value)
ASCENDTILE_DEFAULT(ListListInt, std::vector<std::vector<int64_t>>, integers = value)

OpAICoreConfig::OpAICoreConfig() = default;
OpAICoreConfig::OpAICoreConfig(const char* /*soc*/) {
  DynamicCompileStaticFlag(true).DynamicFormatFlag(true).DynamicRankSupportFlag(true);
  DynamicShapeSupportFlag(true).PrecisionReduceFlag(true).NeedCheckSupportFlag(false);
}
ASCENDTILE_DEFINE_COPYING(OpAICoreConfig)
OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) {
  return settings[key] = value, *this;
}
void OpAICoreConfig::SetFlag(const char* name, bool on) {
  settings[name + std::string(".flag")] = on ? "true" : "false";
}

OpAICoreDef::OpAICoreDef(const char* type) : functions_(&ascendtile::operators::FunctionsOf(type)) {}
ASCENDTILE_DEFINE_COPYING(OpAICoreDef)
OpAICoreDef& OpAICoreDef::AddConfig(const char* soc, const OpAICoreConfig& config) {
  return configs.emplace_back(soc, config), *this;
}

OpDef::OpDef(const char* type, ascendtile::Site site) : recorded_{type, site, OpAICoreDef(type)} {}
ASCENDTILE_DEFINE_COPYING(OpDef)
OpAttrDef& OpDef::Attr(const char* name, ascendtile::Site site) {
  return ascendtile::operators::FindOrAdd(recorded_.attributes, name, site);
}

}  // namespace ops
