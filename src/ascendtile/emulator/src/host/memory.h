// The memory that a program has allocated, and the part of it that a launch may use.
#pragma once

#include <string>
#include <vector>

#include "ascendtile/host/launch.h"

namespace ascendtile {

struct HostRange {
  uint64_t begin;
  uint64_t bytes;
  std::string name;
  bool writable = true;

  // Includes the end, where a pointer to an empty tail points.
  bool Holds(uint64_t address) const { return address - begin <= bytes; }
};

// All device memory, and in a library also whatever else the arguments point to. `parameters` names them.
std::vector<HostRange> GlobalMemory(const KernelCall& call, const char* parameters);

}  // namespace ascendtile
