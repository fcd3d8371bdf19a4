// Carving on-chip memory into buffers.
#pragma once

#include "ascendtile/framework/sync.h"
#include "ascendtile/framework/tensors.h"

namespace ascendtile {

// Faults unless this range lies within the memory.
ASCENDTILE_API void RequireCapacity(Space space, uint64_t address, uint64_t bytes, Site site);

}  // namespace ascendtile

namespace AscendC {

template <TPosition position = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset) const {
    return LocalTensor<T>(position, address_ + byteOffset, count);
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }
  template <typename T>
  LocalTensor<T> Get() const {
    return Get<T>(bytes_ / sizeof(T));
  }

 private:
  friend class TPipe;
  uint32_t address_ = 0;
  uint32_t bytes_ = 0;
};

class TPipe {
 public:
  template <TPosition position>
  bool InitBuffer(TBuf<position>& buffer, uint32_t bytes, ASCENDTILE_SITE) {
    uint32_t& used = used_[int(ascendtile::SpaceOf(position))];
    ascendtile::RequireCapacity(ascendtile::SpaceOf(position), used, bytes, site);
    buffer.address_ = used;
    buffer.bytes_ = (bytes + 31) / 32 * 32;
    used += buffer.bytes_;
    return true;
  }

  void Destroy(ASCENDTILE_SITE) { PipeBarrier<PIPE_ALL>(site); }

 private:
  uint32_t used_[ascendtile::kSpaceCount] = {};
};

}  // namespace AscendC
