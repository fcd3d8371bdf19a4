// The commonest helpers of CANN's own tiling functions, which projects copy along with such a function.
#pragma once

#include <cmath>
#include <numeric>

#include "register/op_tiling_registry.h"
#include "utilities.h"

#define OP_TILING_CHECK OP_CHECK
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE
#define PROFILING_TILING_INIT(op) ((void)0)
#define PROFILING_TILING_AFTER_GET_SHAPE_REG() ((void)0)
#define PROFILING_TILING_AFTER_GET_COMPILE_INFO_REG() ((void)0)
#define PROFILING_TILING_AFTER_CALCU_TILING_REG() ((void)0)
#define PROFILING_TILING_END() ((void)0)

// CANN's headers do the same, and sources count on it.
using namespace std;

namespace optiling {

using namespace ge;

inline string to_string(DataType dtype) { return TypeUtils::DataTypeToSerialString(dtype); }
inline string to_string(Format format) { return GetFormatName(format); }

inline int64_t GetDataBlockElems(DataType dtype) { return 32 / GetSizeByDataType(dtype); }

inline int64_t GetByteLenByString(const string& name) {
  for (int dtype = 0; dtype < DT_MAX; ++dtype) {
    if (ascendtile::tilings::NameOf(DataType(dtype)) == name) return GetSizeByDataType(DataType(dtype));
  }
  return name == "float" ? sizeof(float) : 0;
}

inline void ScalarToShape(vector<int64_t>& sizes) { sizes = ascendtile::tilings::SizesOf(Shape(sizes)); }

inline vector<vector<int64_t>> GetInputShapes(const Operator& op) {
  vector<vector<int64_t>> shapes;
  for (const auto& slot : op.GetNode().inputs.slots) shapes.push_back(slot.desc.GetShape().GetDims());
  return shapes;
}

template <typename Json, typename T>
bool GetCompileValue(const Json& values, const string& name, T& value) {
  return values.count(name) && (value = values[name].template get<T>(), true);
}

template <typename Json, typename T, typename Default>
bool GetCompileValue(const Json& values, const string& name, T& value, Default otherwise) {
  return GetCompileValue(values, name, value) || (value = T(otherwise), true);
}

const map<string, int64_t> NO_OPTIONAL_VALUE;

}  // namespace optiling

// The rest gives a function its compile info already parsed.
#if __has_include(<nlohmann/json.hpp>)
#include <nlohmann/json.hpp>

namespace ascendtile::tilings {

using nlohmann::json;

template <typename Tile>
Function OverStructsAndJson(Tile tile) {
  return [tile](const ge::Operator& op, const string& text, RunInfo& info) {
    return tile(op.GetOpType(), AsStruct(op.GetNode()), json::parse(text), info.AsStruct());
  };
}

template <typename Tile>
Function OverJson(Tile tile) {
  return [tile](const ge::Operator& op, const string& text, RunInfo& info) {
    return tile(op.GetOpType(), op, json::parse(text), info);
  };
}

template <typename Tile, typename Parse, typename Parsed>
Function OverOwnStruct(Tile tile, Parse parse, Parsed blank) {
  return OverJson([=](const string& type, const ge::Operator& op, const json& all, RunInfo& info) {
    Parsed parsed = blank;
    return parse(type, all, parsed) && tile(type, op, parsed, info);
  });
}

template <typename Tile>
Function OverIntegers(Tile tile, const vector<string>& names, const map<string, int64_t>& defaults) {
  const auto parse = [=](const string&, const json& all, vector<int64_t>& values) {
    for (const string& name : names) {
      int64_t& value = values.emplace_back(defaults.count(name) ? defaults.at(name) : 0);
      if (optiling::GetCompileValue(all.at("vars"), name, value) || defaults.count(name)) continue;
      return OP_LOGE(name, "the compile info lacks %s", name.c_str()), false;
    }
    return true;
  };
  return OverOwnStruct(tile, parse, vector<int64_t>());
}

}  // namespace ascendtile::tilings

#define REGISTER_OP_TILING_FUNC_BUFFERED(type, tile) ASCENDTILE_TILING(type, OverStructsAndJson, tile)
#define REGISTER_OP_TILING_FUNC_BUFFERED_V2(type, tile) ASCENDTILE_TILING(type, OverJson, tile)
#define REGISTER_OP_TILING_V3_CUSTOM(type, tile, parse, Parsed) \
  ASCENDTILE_TILING(type, OverOwnStruct, tile, parse, Parsed())
#define REGISTER_OP_TILING_V3_WITH_VECTOR(type, tile, names, defaults) \
  ASCENDTILE_TILING(type, OverIntegers, tile, names, defaults)
#endif
