#include "cann/host/memory.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "cann/host/python.h"
#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "cann/host/streams.h"
#include "machine/pages.h"
#include "tikicpulib.h"

namespace ascendtile {
namespace {

enum class Side { kHost, kDevice };

struct Allocation {
  Side side;
  HostRange range;
  std::unique_ptr<Pages> pages;
  std::vector<Report> unfetched = {};   // Findings about what a kernel stored here,
  CheckLevel level = CheckLevel::kOff;  // and how to show them.
};

// By address.
auto& Allocations() { return Immortal<std::map<uint64_t, Allocation>>(); }
std::mutex mutex;

aclError Allocate(const char* call, Side side, void** memory, size_t bytes, Site site, uint32_t slack = 0) {
  // More than any chip has. It also keeps the rounding to pages from overflowing.
  constexpr size_t kLimit = size_t(1) << 40;
  if (!memory) return Reject(ACL_ERROR_INVALID_PARAM, Format("%s was given a null pointer", call), site);
  *memory = nullptr;
  if (!bytes) return Reject(ACL_ERROR_INVALID_PARAM, Format("%s cannot allocate 0 bytes", call), site);
  std::unique_ptr<Pages> pages;
  try {
    if (bytes < kLimit) pages = std::make_unique<Pages>(bytes + slack);
  } catch (const std::bad_alloc&) {
  }
  if (!pages)
    return Reject(ACL_ERROR_RT_MEMORY_ALLOCATION, Format("%s cannot allocate %zu bytes", call, bytes), site);
  *memory = pages->data();
  const HostRange range{uint64_t(*memory),
                        bytes,
                        Format("the memory allocated at %s:%d", site.file, site.line),
                        true,
                        {},
                        slack};
  const std::lock_guard lock(mutex);
  Allocations().emplace(range.begin, Allocation{side, range, std::move(pages)});
  return ACL_SUCCESS;
}

// Only copies and kernels can reach this memory, so every write to it is seen.
aclError AllocateUnwritten(const char* call, void** memory, size_t bytes, uint32_t slack, Site site) {
  if (aclError error = Allocate(call, Side::kDevice, memory, bytes, site, slack)) return error;
  const std::lock_guard lock(mutex);
  Allocations().at(uint64_t(*memory)).range.written = std::make_shared<Bitmap>(bytes, true);
  return ACL_SUCCESS;
}

aclError Free(const char* call, Side side, void* memory) {
  if (!memory) return ACL_ERROR_INVALID_PARAM;
  streams::AwaitAll();
  const std::lock_guard lock(mutex);
  const auto found = Allocations().find(uint64_t(memory));
  if (found == Allocations().end() || found->second.side != side) {
    return Reject(ACL_ERROR_RT_PARAM_INVALID,
                  Format("%s was given memory that is already free, or is not its to free", call));
  }
  Allocations().erase(found);
  return ACL_SUCCESS;
}

std::optional<HostRange> FindAllocation(const void* pointer) {
  const std::lock_guard lock(mutex);
  auto found = Allocations().upper_bound(uint64_t(pointer));
  if (found == Allocations().begin() || !(--found)->second.range.Holds(uint64_t(pointer))) return {};
  return found->second.range;
}

// Shows the findings about undefined values that are still within these bytes.
void Fetch(const void* pointer, size_t bytes) {
  const std::optional<HostRange> range = FindAllocation(pointer);
  if (!range || !range->written) return;
  const int64_t offset = uint64_t(pointer) - range->begin;
  std::unique_lock lock(mutex);
  const Allocation& allocation = Allocations().at(range->begin);
  const CheckLevel level = allocation.level;
  std::vector<Report> fetched;
  std::copy_if(allocation.unfetched.begin(), allocation.unfetched.end(), std::back_inserter(fetched),
               [&](const Report& report) {
                 const int64_t begin = std::max(offset, report.bytes->begin),
                               end = std::min<int64_t>(offset + bytes, report.bytes->end);
                 return begin < end && !range->written->All(begin, end);
               });
  // A report has the bytes of its first occurrence only, and a later one may have left these.
  if (fetched.empty() && !range->written->All(offset, offset + bytes)) fetched = allocation.unfetched;
  lock.unlock();
  if (!fetched.empty()) ShowFindings(fetched, level, false);
}

// Memory that we did not allocate has no known size, and is taken on trust.
aclError CheckAccess(const char* call, const char* verb, const void* pointer, size_t bytes, Site site) {
  if (!pointer) return Reject(ACL_ERROR_INVALID_PARAM, Format("%s %s a null pointer", call, verb), site);
  const std::optional<HostRange> range = FindAllocation(pointer);
  const uint64_t offset = range ? uint64_t(pointer) - range->begin : 0;
  if (!range || bytes <= range->bytes - offset) return ACL_SUCCESS;
  Raise({ErrorKind::kOutOfBounds,
         {site, Format("%s %s bytes %" PRIu64 " to %" PRIu64 " of %s, which has %" PRIu64, call, verb, offset,
                       offset + bytes, range->name.c_str(), range->bytes)}});
  return ACL_ERROR_RT_PARAM_INVALID;
}

aclError CheckWrite(const char* call, void* dst, size_t dstBytes, size_t bytes, Site site) {
  if (bytes <= dstBytes) return CheckAccess(call, "writes", dst, bytes, site);
  return Reject(ACL_ERROR_INVALID_PARAM,
                Format("%s does nothing: %zu bytes are more than its limit of %zu", call, bytes, dstBytes),
                site);
}

struct CopyShape {
  size_t bytes, count = 1, dstPitch = 0, srcPitch = 0;
};

void AddRows(Footprint& footprint, Mode mode, const void* first, size_t pitch, CopyShape rows) {
  for (uintptr_t row = 0, begin = uintptr_t(first); row < rows.count; ++row, begin += pitch)
    footprint.push_back({{begin, begin + rows.bytes}, mode});
}

// A copy to or from pageable memory ends before its call does, and so does the stream's earlier work.
void SubmitCopy(aclrtStream stream, const char* call, void* dst, const void* src, CopyShape rows, Site site) {
  Footprint footprint;
  AddRows(footprint, Mode::kWrite, dst, rows.dstPitch, rows);
  if (src) AddRows(footprint, Mode::kRead, src, rows.srcPitch, rows);
  streams::Submit(stream, call, site, std::move(footprint));
  if (!FindAllocation(dst) || (src && !FindAllocation(src))) streams::Follow(kWaitedFor, stream);
}

// The run of the process's mappings that holds an address. Nothing else is known of a foreign pointer.
std::optional<HostRange> FindMapping(uint64_t address) {
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (!maps) return {};
  HostRange run{};
  uint64_t begin, end;
  char rights[5];
  while (std::fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &begin, &end, rights) == 3) {
    const bool writable = rights[1] == 'w';
    if (rights[0] != 'r') continue;
    if (begin == run.begin + run.bytes && writable == run.writable) {
      run.bytes += end - begin;
    } else if (begin <= address) {
      run = {begin, end - begin, {}, writable};
    } else {
      break;
    }
  }
  std::fclose(maps);
  if (address - run.begin >= run.bytes) return {};
  return HostRange{address, run.begin + run.bytes - address, {}, run.writable};
}

std::string NextName(const char*& names, uint32_t index) {
  const std::string name(names, std::strcspn(names, ","));
  names += name.size() + (names[name.size()] == ',');
  return name.empty() ? Format("argument %u", index + 1) : name;
}

}  // namespace

void MarkWritten(const void* pointer, size_t bytes) {
  const std::optional<HostRange> range = FindAllocation(pointer);
  if (!range || !range->written) return;
  const uint64_t begin = uint64_t(pointer) - range->begin, end = std::min(begin + bytes, range->bytes);
  if (begin < end) range->written->Assign(begin, end, true);
}

void KeepUntilFetched(std::vector<Report>& findings, CheckLevel level) {
  const auto kept = std::stable_partition(findings.begin(), findings.end(),
                                          [](const Report& report) { return !report.awaitsFetch; });
  const std::lock_guard lock(mutex);
  for (auto report = kept; report != findings.end(); ++report) {
    const auto holder = Allocations().find(report->bytes->tensor.tensor->origin);
    if (holder == Allocations().end()) continue;
    std::vector<Report>& known = holder->second.unfetched;
    const auto isSame = [&](const Report& other) {
      return other.cause.site == report->cause.site && other.cause.text == report->cause.text;
    };
    if (std::none_of(known.begin(), known.end(), isSame)) known.push_back(*report);
    holder->second.level = level;
  }
  findings.erase(kept, findings.end());
}

void ForgetUnwritten() {
  const std::lock_guard lock(mutex);
  for (auto& [address, allocation] : Allocations()) allocation.range.written = nullptr;
}

std::vector<HostRange> GlobalMemory(const KernelCall& call, const char* parameters) {
  std::vector<HostRange> ranges;
  {
    const std::lock_guard lock(mutex);
    for (const auto& [address, allocation] : Allocations()) {
      if (allocation.side == Side::kDevice) ranges.push_back(allocation.range);
    }
  }
  const size_t allocated = ranges.size();
  for (uint32_t index = 0; index < call.argumentCount; ++index) {
    const std::string name = NextName(parameters, index);
    const uint64_t address = uint64_t(call.pointers[index]);
    const auto holder = std::find_if(ranges.begin(), ranges.begin() + allocated,
                                     [&](const HostRange& range) { return range.Holds(address); });
    if (holder != ranges.begin() + allocated) {
      if (holder->begin == address) holder->name = name;
    } else if (address && ThisBuild()->isLibrary) {
      if (std::optional<HostRange> foreign = FindMapping(address)) {
        foreign->name = name;
        foreign->bytes = std::min(foreign->bytes, python::BytesFrom(address).value_or(foreign->bytes));
        ranges.push_back(*foreign);
      }
    }
  }
  return ranges;
}

}  // namespace ascendtile

using namespace ascendtile;

// CANN rounds the size up to whole blocks, and adds one more.
aclError aclrtMalloc(void** memory, size_t bytes, aclrtMemMallocPolicy, Site site) {
  return AllocateUnwritten("aclrtMalloc", memory, bytes, RoundUp(bytes, 32) + 32 - bytes, site);
}

aclError aclrtMallocAlign32(void** memory, size_t bytes, aclrtMemMallocPolicy, Site site) {
  return AllocateUnwritten("aclrtMallocAlign32", memory, RoundUp(bytes, 32), 0, site);
}

aclError aclrtMallocHost(void** memory, size_t bytes, Site site) {
  return Allocate("aclrtMallocHost", Side::kHost, memory, bytes, site);
}

aclError aclrtFree(void* memory) { return Free("aclrtFree", Side::kDevice, memory); }
aclError aclrtFreeHost(void* memory) { return Free("aclrtFreeHost", Side::kHost, memory); }

// CANN tells the direction from the pointers, whatever kind is named.
aclError aclrtMemcpyAsync(void* dst, size_t dstBytes, const void* src, size_t bytes, aclrtMemcpyKind,
                          aclrtStream stream, Site site) {
  if (!bytes) return ACL_SUCCESS;
  if (aclError error = CheckWrite("aclrtMemcpy", dst, dstBytes, bytes, site)) return error;
  if (aclError error = CheckAccess("aclrtMemcpy", "reads", src, bytes, site)) return error;
  SubmitCopy(stream, "aclrtMemcpy", dst, src, {bytes}, site);
  Fetch(src, bytes);
  std::memmove(dst, src, bytes);
  MarkWritten(dst, bytes);
  return ACL_SUCCESS;
}

aclError aclrtMemcpy2dAsync(void* dst, size_t dstPitch, const void* src, size_t srcPitch, size_t width,
                            size_t height, aclrtMemcpyKind, aclrtStream stream, Site site) {
  constexpr const char* kCall = "aclrtMemcpy2d";
  if (!width || !height) return ACL_SUCCESS;
  if (width > dstPitch || width > srcPitch)
    return Reject(ACL_ERROR_INVALID_PARAM, "aclrtMemcpy2d does nothing: a row is wider than its pitch", site);
  if (aclError error = CheckAccess(kCall, "writes", dst, (height - 1) * dstPitch + width, site)) return error;
  if (aclError error = CheckAccess(kCall, "reads", src, (height - 1) * srcPitch + width, site)) return error;
  SubmitCopy(stream, kCall, dst, src, {width, height, dstPitch, srcPitch}, site);
  for (size_t row = 0; row < height; ++row) {
    const char* const from = static_cast<const char*>(src) + row * srcPitch;
    char* const to = static_cast<char*>(dst) + row * dstPitch;
    Fetch(from, width);
    std::memmove(to, from, width);
    MarkWritten(to, width);
  }
  return ACL_SUCCESS;
}

aclError aclrtMemsetAsync(void* dst, size_t dstBytes, int32_t value, size_t bytes, aclrtStream stream,
                          Site site) {
  if (aclError error = CheckWrite("aclrtMemset", dst, dstBytes, bytes, site)) return error;
  if (bytes) SubmitCopy(stream, "aclrtMemset", dst, nullptr, {bytes}, site);
  std::memset(dst, value, bytes);
  MarkWritten(dst, bytes);
  return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* dst, size_t dstBytes, const void* src, size_t bytes, aclrtMemcpyKind kind,
                     Site site) {
  return aclrtMemcpyAsync(dst, dstBytes, src, bytes, kind, kWaitedFor, site);
}

aclError aclrtMemcpy2d(void* dst, size_t dstPitch, const void* src, size_t srcPitch, size_t width,
                       size_t height, aclrtMemcpyKind kind, Site site) {
  return aclrtMemcpy2dAsync(dst, dstPitch, src, srcPitch, width, height, kind, kWaitedFor, site);
}

aclError aclrtMemset(void* dst, size_t dstBytes, int32_t value, size_t bytes, Site site) {
  return aclrtMemsetAsync(dst, dstBytes, value, bytes, kWaitedFor, site);
}

void* AscendC::GmAlloc(size_t bytes, Site site) {
  void* memory = nullptr;
  if (bytes) Allocate("GmAlloc", Side::kDevice, &memory, bytes, site);
  return memory;
}

void AscendC::GmFree(void* memory) { Free("GmFree", Side::kDevice, memory); }
