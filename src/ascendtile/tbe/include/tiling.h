// The program that runs a tiling function on one node. The kernel's compile info follows the node.
#pragma once

#include "answering.h"
#include "register/op_tiling_registry.h"

namespace ascendtile::tilings {

// Answers with whether the function succeeded, and its blocks, workspaces and data.
inline int Answer() {
  using namespace prototypes;
  FILE* out = OpenAnswer();
  Node node = ReadNode();
  const auto compileInfo = ReadList<std::string>();
  optiling::utils::OpRunInfo info;
  const bool isDone = registered.at(node.type)(ge::Operator(node), compileInfo, info);
  const Value data = ValueOf(info.GetAllTilingData().str());
  Write(out, ListOf({ValueOf(isDone), ValueOf(info.GetBlockDim()), ValueOf(info.GetAllWorkspaces()), data}));
  return std::fclose(out);
}

}  // namespace ascendtile::tilings

// Each of the program's sources has this header.
[[gnu::weak]] int main() { return ascendtile::tilings::Answer(); }
