#include "machine/images.h"

#include <link.h>

#include <algorithm>

namespace ascendtile {

AddressRange ImageOf(uintptr_t address) {
  struct Search {
    uintptr_t address;
    AddressRange found;
  } search{address, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* state) -> int {
    AddressRange image{UINTPTR_MAX, 0};
    for (const auto* segment = info->dlpi_phdr; segment != info->dlpi_phdr + info->dlpi_phnum; ++segment) {
      if (segment->p_type != PT_LOAD) continue;
      image.begin = std::min<uintptr_t>(image.begin, info->dlpi_addr + segment->p_vaddr);
      image.end = std::max<uintptr_t>(image.end, info->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    Search& search = *static_cast<Search*>(state);
    if (!image.end || !image.Holds(search.address)) return false;
    search.found = image;
    return true;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace ascendtile
