// The program that runs a prototype's functions on one node.
#pragma once

#include "answering.h"

namespace ascendtile::prototypes {

// Answers with the stage that failed or `kStages`, the outputs that were updated, and the attributes.
inline int Answer() {
  FILE* out = OpenAnswer();
  Node node = ReadNode();
  ge::Operator op(node);
  int stage = 0;
  for (; stage < kStages; ++stage) {
    const auto found = functions[stage].find(node.type);
    if (found != functions[stage].end() && found->second(op) != ge::GRAPH_SUCCESS) break;
  }
  for (const auto& finish : node.finishers) finish();
  std::vector<Value> outputs, attributes;
  for (const Slot& slot : node.outputs.slots) {
    const ge::TensorDesc& desc = slot.desc;
    const Value described =
        ListOf({ValueOf(desc.GetShape().GetDims()), ValueOf(desc.GetFormat()), ValueOf(desc.GetDataType())});
    outputs.push_back(slot.isUpdated ? described : Value{});
  }
  for (const auto& [name, value] : node.attributes) attributes.push_back(ListOf({ValueOf(name), value}));
  Write(out, ListOf({ValueOf(stage), ListOf(outputs), ListOf(attributes)}));
  return std::fclose(out);
}

}  // namespace ascendtile::prototypes

// Each of the program's sources has this header.
[[gnu::weak]] int main() { return ascendtile::prototypes::Answer(); }
