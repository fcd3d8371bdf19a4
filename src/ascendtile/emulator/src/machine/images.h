// Where the programs and libraries that the process has loaded lie in its memory.
#pragma once

#include <cstdint>

namespace ascendtile {

struct AddressRange {
  uintptr_t begin = 0, end = 0;

  bool Holds(uintptr_t address) const { return address - begin < end - begin; }
};

// The code and static data of the program or library that holds `address`. Empty if none does.
AddressRange ImageOf(uintptr_t address);

}  // namespace ascendtile
