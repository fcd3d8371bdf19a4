// How a program is told of a node, in numbers, and answers in JSON. `programs.py` is the other side.
#pragma once

#include <unistd.h>

#include <cinttypes>

#include "graph/operator_reg.h"

namespace ascendtile::prototypes {

inline int64_t ReadInteger() {
  int64_t number = 0;
  return std::scanf("%" SCNd64, &number) == 1 ? number : 0;
}

template <typename Items>
Items ReadList() {
  Items items(ReadInteger(), 0);
  for (auto& item : items) item = ReadInteger();
  return items;
}

inline Value ReadValue() {
  Value value{Value::Kind(ReadInteger())};
  if (value.kind == Value::kText)
    value.text = ReadList<std::string>();
  else if (value.kind == Value::kList)
    value.items.resize(ReadInteger());
  else
    value.integer = ReadInteger();
  std::memcpy(&value.real, &value.integer, sizeof value.real);
  for (Value& item : value.items) item = ReadValue();
  return value;
}

inline void ReadSide(Side& side) {
  side.slots.resize(ReadInteger());
  for (Slot& slot : side.slots) {
    slot.name = ReadList<std::string>();
    slot.port = ReadInteger();
    const ge::Shape shape(ReadList<std::vector<int64_t>>());
    const auto format = ge::Format(ReadInteger());
    slot.desc = ge::TensorDesc(shape, format, ge::DataType(ReadInteger()));
    slot.desc.SetOriginShape(ge::Shape(ReadList<std::vector<int64_t>>()));
    slot.desc.SetOriginFormat(ge::Format(ReadInteger()));
    slot.bytes = ReadList<std::vector<uint8_t>>();
  }
}

inline Node ReadNode() {
  Node node{ReadList<std::string>()};
  ReadSide(node.inputs);
  ReadSide(node.outputs);
  for (int64_t left = ReadInteger(); left > 0; --left) {
    const auto name = ReadList<std::string>();
    node.attributes[name] = ReadValue();
  }
  return node;
}

// From here on, what the project's code prints goes to the log, and so cannot mix with the answer.
inline FILE* OpenAnswer() {
  FILE* out = fdopen(dup(1), "w");
  dup2(2, 1);
  return out;
}

inline void Write(FILE* out, const Value& value) {
  if (value.kind == Value::kBool)
    std::fputs(value.integer ? "true" : "false", out);
  else if (value.kind == Value::kInteger)
    std::fprintf(out, "%" PRId64, value.integer);
  else if (value.kind == Value::kReal)
    std::fprintf(out, "{\"real\": \"%a\"}", value.real);
  else if (value.kind == Value::kNone)
    std::fputs("null", out);
  else if (value.kind == Value::kText) {
    std::fputc('"', out);
    for (const unsigned char letter : value.text) std::fprintf(out, "\\u%04x", letter);
    std::fputc('"', out);
  } else {
    std::fputc('[', out);
    for (const Value& item : value.items)
      std::fputs(&item == &value.items[0] ? "" : ", ", out), Write(out, item);
    std::fputc(']', out);
  }
}

inline Value ListOf(std::vector<Value> items) { return {Value::kList, 0, 0, {}, std::move(items)}; }

}  // namespace ascendtile::prototypes
