// The memory that a program has allocated, and the part of it that a launch may use.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ascendtile/host/launch.h"
#include "machine/bitmap.h"
#include "machine/report.h"

namespace ascendtile {

struct HostRange {
  uint64_t begin;
  uint64_t bytes;
  std::string name;
  bool writable = true;
  // A bit for each byte that holds a value; null if all count as written.
  std::shared_ptr<Bitmap> written = {};
  uint32_t slack = 0;  // The bytes that the allocator adds to those that were asked for.

  // Includes the end, where a pointer to an empty tail points.
  bool Holds(uint64_t address) const { return address - begin <= bytes; }
};

// All device memory, and in a library also whatever else the arguments point to. `parameters` names them.
std::vector<HostRange> GlobalMemory(const KernelCall& call, const char* parameters);

// Counts these bytes as written, if they are device memory.
void MarkWritten(const void* pointer, size_t bytes);
// Takes out the findings that await a fetch. Each is shown when the host copies its undefined bytes.
void KeepUntilFetched(std::vector<Report>& findings, CheckLevel level);
// For a launch that is not checked: all the device memory that there is now counts as written from here on.
void ForgetUnwritten();

}  // namespace ascendtile
