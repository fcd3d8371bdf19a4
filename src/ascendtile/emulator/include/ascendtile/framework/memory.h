// Allocating on-chip memory: `TPipe`, `TBufPool` and `LocalMemAllocator`.
#pragma once

#include "ascendtile/framework/copy.h"
#include "ascendtile/framework/queues.h"

namespace AscendC {
class TPipe;
}

namespace ascendtile {

// Faults unless this range lies within the memory.
ASCENDTILE_API void RequireCapacity(Space space, uint64_t address, uint64_t bytes, Site site);

// What buffers are carved from: all of a core's memories for a `TPipe`, or a range of one memory for a pool.
struct Arena {
  Buffer* buffers;
  uint32_t maxBuffers;
  Space space = Space::kGm;  // GM stands for all memories.
  uint32_t bufferCount = 0;
  uint32_t begin = 0, bytes = 0;
  uint32_t next[kSpaceCount] = {};
  uint32_t tscmBytes = 0;
};

ASCENDTILE_API void CarveQueue(Arena& arena, Queue& queue, uint32_t count, uint32_t bytes, Site site);
// `places` holds an address and a size for each buffer.
ASCENDTILE_API void PlaceQueue(Arena& arena, Queue& queue, const uint32_t (*places)[2], uint32_t count,
                               Site site);
ASCENDTILE_API AscendC::TBuffAddr CarveBuffer(Arena& arena, AscendC::TPosition position, uint32_t bytes,
                                              Site site);
// The pool gets the memory of `shared`, or new memory if `shared` is null.
ASCENDTILE_API void CarvePool(Arena& arena, Arena& pool, uint32_t bytes, const Arena* shared, Site site);
// Waits until the buffers that were freed are out of use, and forgets all buffers.
ASCENDTILE_API void ResetArena(Arena& arena, Site site);
// The UB that the running `TPipe` has not handed out.
ASCENDTILE_API AscendC::TBuffAddr SpareUb(AscendC::TPosition position, const char* call, Site site);

// Returns the lowest free id of an event. With `keep`, the id is also marked as taken.
ASCENDTILE_API AscendC::TEventID TakeEventId(AscendC::HardEvent event, bool keep, Site site);
ASCENDTILE_API void ReleaseEventId(AscendC::HardEvent event, AscendC::TEventID id, Site site);
ASCENDTILE_API AscendC::TPipe* RunningPipe();

// The calls that `TPipe` and `TBufPool` share.
class Allocator {
 public:
  Allocator(Buffer* buffers, uint32_t maxBuffers, Space space) : arena{buffers, maxBuffers, space} {}
  Allocator(const Allocator&) = delete;

  bool InitBuffer(QueueBase& queue, uint8_t count, uint32_t bytes, ASCENDTILE_SITE) {
    CarveQueue(arena, queue.queue, count, bytes, site);
    return true;
  }
  template <AscendC::TPosition position>
  bool InitBuffer(AscendC::TBuf<position>& buffer, uint32_t bytes, ASCENDTILE_SITE) {
    buffer.place = CarveBuffer(arena, position, bytes, site);
    return true;
  }

  // In CANN a TBuf is a queue too, so it takes the queue's form. `Get` gives the first of the buffers.
  template <AscendC::TPosition position>
  bool InitBuffer(AscendC::TBuf<position>& buffer, uint8_t count, uint32_t bytes, ASCENDTILE_SITE) {
    InitBuffer(buffer, bytes, site);
    for (uint8_t spare = 1; spare < count; ++spare) CarveBuffer(arena, position, bytes, site);
    return true;
  }
  // Each tuple is a buffer's address and size.
  template <typename T, typename U, typename... More>
  bool InitBuffer(Located<QueueBase&> queue, const AscendC::Std::tuple<T, U>& first, const More&... more) {
    const uint32_t places[][2] = {{uint32_t(first.first), uint32_t(first.rest.first)},
                                  {uint32_t(more.first), uint32_t(more.rest.first)}...};
    PlaceQueue(arena, queue.value.queue, places, 1 + sizeof...(more), queue.site);
    return true;
  }

  template <typename Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, ASCENDTILE_SITE) {
    CarvePool(arena, pool.GetArena(), bytes, nullptr, site);
    return true;
  }
  template <typename Pool, typename Shared>
  bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared, ASCENDTILE_SITE) {
    CarvePool(arena, pool.GetArena(), bytes, &shared.GetArena(), site);
    return true;
  }

  Arena& GetArena() { return arena; }

 protected:
  Arena arena;
};

}  // namespace ascendtile

namespace AscendC {

class ASCENDTILE_API TPipe : public ascendtile::Allocator {
 public:
  TPipe(ASCENDTILE_SITE);
  // CATLASS passes a pipe by value, to ignore it. The buffers stay with the original.
  TPipe(const TPipe& other) : Allocator(buffers_, 0, ascendtile::Space::kGm), site_(other.site_) {}
  ~TPipe();

  void Init(ASCENDTILE_SITE);
  void Reset(ASCENDTILE_SITE);
  void Destroy(ASCENDTILE_SITE);
  void DestroyWithoutPipeAll(ASCENDTILE_SITE);

  template <HardEvent event>
  static TEventID AllocEventID(ASCENDTILE_SITE) {
    return ascendtile::TakeEventId(event, true, site);
  }
  template <HardEvent event>
  static void ReleaseEventID(TEventID id, ASCENDTILE_SITE) {
    ascendtile::ReleaseEventId(event, id, site);
  }
  template <HardEvent event>
  static TEventID FetchEventID(ASCENDTILE_SITE) {
    return FetchEventID(event, site);
  }
  static TEventID FetchEventID(HardEvent event, ASCENDTILE_SITE) {
    return ascendtile::TakeEventId(event, false, site);
  }

  // As on the chip, a local address is already an offset into its memory.
  static uint8_t* GetBaseAddr(int8_t) { return nullptr; }

  template <TPosition position>
  static TBuffAddr GetAbsAddr(int32_t address, int32_t bytes) {
    return {uint32_t(bytes), uint32_t(address), nullptr, uint8_t(position)};
  }
  template <TPosition position, typename T>
  static LocalTensor<T> GetAbsAddr(int32_t address, int32_t count) {
    return LocalTensor<T>(position, address, count);
  }

  // The SPM buffer is a place in GM to which UB can be spilled. Sizes and offsets are in elements.
  template <typename T>
  void InitSpmBuffer(const GlobalTensor<T>& workspace, int32_t) {
    spill_ = workspace.operand;
  }
  // On the 310P it can be so many bytes of L1.
  ASCENDTILE_API void InitSpmBuffer(int32_t bytes, ASCENDTILE_SITE);
  template <typename T>
  void WriteSpmBuffer(const LocalTensor<T>& tensor, const DataCopyParams& params, int32_t offset = 0,
                      ASCENDTILE_SITE) {
    Spill(true, tensor.operand, params, offset, site);
  }
  template <typename T>
  void WriteSpmBuffer(const LocalTensor<T>& tensor, int32_t count, int32_t offset = 0, ASCENDTILE_SITE) {
    Spill(true, tensor.operand, Whole(tensor, count), offset, site);
  }
  template <typename T>
  void ReadSpmBuffer(const LocalTensor<T>& tensor, const DataCopyParams& params, int32_t offset = 0,
                     ASCENDTILE_SITE) {
    Spill(false, tensor.operand, params, offset, site);
  }
  template <typename T>
  void ReadSpmBuffer(const LocalTensor<T>& tensor, int32_t count, int32_t offset = 0, ASCENDTILE_SITE) {
    Spill(false, tensor.operand, Whole(tensor, count), offset, site);
  }

 private:
  // A count of 0 stands for the tensor's shape.
  template <typename T>
  static DataCopyParams Whole(const LocalTensor<T>& tensor, int32_t count) {
    const uint64_t elements = count ? count : GetShapeSize(tensor.GetShapeInfo());
    return {1, uint16_t(elements * sizeof(PrimT<T>) / ONE_BLK_SIZE), 0, 0};
  }
  void Spill(bool out, const ascendtile::Operand& tensor, const DataCopyParams& params, int32_t offset,
             ascendtile::Site site);

  ascendtile::Buffer buffers_[ascendtile::kMaxBuffers];
  ascendtile::Operand spill_{};
  ascendtile::Site site_;
  TPipe* outer_ = nullptr;
  bool destroyed_ = true;
};

template <TPosition position, uint32_t bufIDSize = 4>
class TBufPool : public ascendtile::Allocator {
 public:
  static constexpr TPosition poolPos = position;

  TBufPool(ASCENDTILE_SITE) : Allocator(buffers_, bufIDSize, ascendtile::SpaceOf(position)), site_(site) {}
  ~TBufPool() { Reset(site_); }
  void Reset(ASCENDTILE_SITE) { ascendtile::ResetArena(arena, site); }

 private:
  ascendtile::Buffer buffers_[bufIDSize] = {};
  ascendtile::Site site_;
};

// Makes a class a pool whose own code places the buffers.
#define EXTERN_IMPL_BUFPOOL(Pool, position, maxBuffers)                                   \
 public:                                                                                  \
  static constexpr ::AscendC::TPosition poolPos = position;                               \
  static constexpr int bufIDSize = maxBuffers;                                            \
  void Init() { Reset(); }                                                                \
  void Reset(ASCENDTILE_SITE) { ascendtilePool_.Reset(site); }                            \
  ::ascendtile::Arena& GetArena() { return ascendtilePool_.GetArena(); }                  \
  ::AscendC::TBufHandle GetBufHandle(uint8_t index) {                                     \
    return reinterpret_cast<::AscendC::TBufHandle>(GetArena().buffers + index);           \
  }                                                                                       \
  uint32_t GetCurAddr() { return GetArena().next[int(GetArena().space)]; }                \
  void SetCurAddr(uint32_t address) { GetArena().next[int(GetArena().space)] = address; } \
  uint8_t GetCurBufSize() { return GetArena().bufferCount; }                              \
  void SetCurBufSize(uint8_t count) { GetArena().bufferCount = count; }                   \
                                                                                          \
 private:                                                                                 \
  ::AscendC::TBufPool<position, maxBuffers> ascendtilePool_

template <typename T, TPosition position>
inline bool PopStackBuffer(LocalTensor<T>& tensor, ASCENDTILE_SITE) {
  tensor.SetAddr(ascendtile::SpareUb(position, "PopStackBuffer", site));
  return true;
}

// Hands out one memory from its start, with no rounding and no flags.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
 public:
  uint32_t GetCurAddr() const { return next_; }

  template <TPosition position, typename T>
  LocalTensor<T> Alloc(uint32_t count, ASCENDTILE_SITE) {
    static_assert(GetPhyType(position) == memory, "this position is not in the allocator's memory");
    return LocalTensor<T>(position, Take<T>(count, site), count);
  }
  template <TPosition position, typename T, uint32_t count>
  LocalTensor<T> Alloc(ASCENDTILE_SITE) {
    return Alloc<position, T>(count, site);
  }
  template <typename T>
  LocalTensor<T> Alloc(uint32_t count, ASCENDTILE_SITE) {
    return Alloc<GetDefaultPosition(memory), T>(count, site);
  }
  template <typename T, uint32_t count>
  LocalTensor<T> Alloc(ASCENDTILE_SITE) {
    return Alloc<T>(count, site);
  }
  template <typename Trait>
  LocalTensor<Trait> Alloc(const typename Trait::LiteLayoutType& layout = {}, ASCENDTILE_SITE) {
    static_assert(GetPhyType(Trait::tPos) == memory, "this position is not in the allocator's memory");
    return LocalTensor<Trait>(Take<Trait>(layout.GetSize(), site), layout);
  }

 private:
  template <typename T>
  uint32_t Take(uint64_t count, ascendtile::Site site) {
    const uint64_t bytes = count * ascendtile::kBitsOf<PrimT<T>> / 8;
    ascendtile::RequireCapacity(ascendtile::Space(memory), next_, bytes, site);
    next_ += bytes;
    return next_ - bytes;
  }

  uint32_t next_ = 0;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return ascendtile::RunningPipe(); }
namespace AscendC {
using ::GetTPipePtr;
}
