// The four versions of `REGISTER_OP_TILING`. Each wraps its function in one of a common type.
#pragma once

#include "register/op_tiling_info.h"

namespace ascendtile::tilings {

using RunInfo = optiling::utils::OpRunInfo;
using Function = std::function<bool(const ge::Operator&, const std::string& compileInfo, RunInfo&)>;

inline std::map<std::string, Function> registered;

inline bool Register(const char* type, Function function) {
  return registered[type] = std::move(function), true;
}

inline std::string NameOf(ge::DataType dtype) {
  if (dtype == ge::DT_FLOAT) return "float32";
  if (dtype == ge::DT_BF16) return "bfloat16";
  std::string name = ge::TypeUtils::DataTypeToSerialString(dtype).substr(std::strlen("DT_"));
  for (char& letter : name) letter = std::tolower(letter);
  return name;
}

// Here a scalar has one axis, as it has for the operator's Python.
inline std::vector<int64_t> SizesOf(const ge::Shape& shape) {
  return shape.GetDimNum() ? shape.GetDims() : std::vector<int64_t>{1};
}

inline std::vector<optiling::TeOpTensorArg> ArgumentsOf(const prototypes::Side& side) {
  std::vector<optiling::TeOpTensorArg> arguments;
  for (const auto& slot : side.slots) {
    const ge::TensorDesc& desc = slot.desc;
    const optiling::TeOpTensor tensor{SizesOf(desc.GetShape()),        SizesOf(desc.GetOriginShape()),
                                      GetFormatName(desc.GetFormat()), GetFormatName(desc.GetOriginFormat()),
                                      NameOf(desc.GetDataType()),      slot.name};
    arguments.push_back({optiling::TA_SINGLE, {tensor}});
  }
  return arguments;
}

inline optiling::TeOpParas AsStruct(const prototypes::Node& node) {
  optiling::TeOpParas given{ArgumentsOf(node.inputs), ArgumentsOf(node.outputs), {}, node.type};
  for (const auto& slot : node.inputs.slots) {
    if (slot.bytes.empty()) continue;
    given.const_inputs[slot.name] = {slot.bytes.data(), slot.bytes.size(), ge::Tensor(slot.desc, slot.bytes)};
  }
  return given;
}

template <typename Tile>
Function OverStructs(Tile tile) {
  return [tile](const ge::Operator& op, const std::string& text, RunInfo& info) {
    return tile(AsStruct(op.GetNode()), optiling::OpCompileInfo{text, op.GetOpType()}, info.AsStruct());
  };
}

template <typename Tile>
Function OverText(Tile tile) {
  return [tile](const ge::Operator& op, const std::string& text, RunInfo& info) {
    return tile(op, optiling::utils::OpCompileInfo(op.GetOpType(), text), info);
  };
}

template <typename Tile, typename Parse>
Function OverParsed(Tile tile, Parse parse) {
  return [tile, parse](const ge::Operator& op, const std::string& text, RunInfo& info) {
    const auto parsed = parse(op, ge::AscendString(text.c_str()));
    return parsed && tile(op, parsed, info);
  };
}

}  // namespace ascendtile::tilings

#define ASCENDTILE_TILING(type, Wrap, ...) \
  static const bool kIsTiled##type =       \
      ::ascendtile::tilings::Register(#type, ::ascendtile::tilings::Wrap(__VA_ARGS__))

#define REGISTER_OP_TILING(type, tile) ASCENDTILE_TILING(type, OverStructs, tile)
#define REGISTER_OP_TILING_V2(type, tile) ASCENDTILE_TILING(type, OverText, tile)
#define REGISTER_OP_TILING_V3(type, tile, parse) ASCENDTILE_TILING(type, OverParsed, tile, parse)
#define REGISTER_OP_TILING_V4 REGISTER_OP_TILING_V3
