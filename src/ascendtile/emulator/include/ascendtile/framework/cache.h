// The scalar pipe's data cache, and accesses that bypass it.
//
// The emulator's scalar accesses reach GM at once, so these calls are records for the checker to read.
#pragma once

#include "ascendtile/core.h"
#include "ascendtile/framework/tensors.h"

namespace ascendtile {

ASCENDTILE_API void FlushDataCache(CacheFlush flush, Site site);
ASCENDTILE_API void PreloadDataCache(uint64_t address, Site site);
ASCENDTILE_API void AwaitScalarAccesses(Site site);
ASCENDTILE_API void ReadUncached(const Operand& from, void* value, Site site);
ASCENDTILE_API void WriteUncached(const Operand& to, const void* value, Site site);

}  // namespace ascendtile

namespace AscendC {

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

// A flush towards UB leaves the lines of GM alone.
template <typename T, CacheLine extent, DcciDst target = DcciDst::CACHELINE_ALL, typename Index>
inline void DataCacheCleanAndInvalid(const ascendtile::Tensor<T, Index>& tensor, ASCENDTILE_SITE) {
  if (target == DcciDst::CACHELINE_UB) return ascendtile::FlushDataCache({}, site);
  ascendtile::FlushDataCache({tensor.operand.address, extent == CacheLine::ENTIRE_DATA_CACHE}, site);
}

template <MemDsbT>
inline void DataSyncBarrier(ASCENDTILE_SITE) {
  ascendtile::AwaitScalarAccesses(site);
}

template <typename T>
inline T ReadGmByPassDCache(const T* address, ASCENDTILE_SITE) {
  T value;
  ascendtile::ReadUncached(ascendtile::TensorAt(address).operand, &value, site);
  return value;
}

template <typename T>
inline void WriteGmByPassDCache(T* address, T value, ASCENDTILE_SITE) {
  ascendtile::WriteUncached(ascendtile::TensorAt(address).operand, &value, site);
}

template <typename T>
inline void DataCachePreload(const GlobalTensor<uint64_t>& tensor, T offset, ASCENDTILE_SITE) {
  ascendtile::PreloadDataCache(tensor.operand.address + offset, site);
}

// A prefetch of code changes no result, so the emulator reports it as finished at once.
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }

}  // namespace AscendC

// BiSheng's intrinsics, on which CANN builds the calls above.
enum cache_line_t : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum mem_dsb_t : uint8_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };

inline void dcci(const volatile void* address, uint64_t extent, uint64_t target = CACHELINE_ALL,
                 ASCENDTILE_SITE) {
  if (target == CACHELINE_UB) return ascendtile::FlushDataCache({}, site);
  ascendtile::FlushDataCache({reinterpret_cast<uint64_t>(address), extent == ENTIRE_DATA_CACHE}, site);
}
inline void dsb(mem_dsb_t, ASCENDTILE_SITE) { ascendtile::AwaitScalarAccesses(site); }
