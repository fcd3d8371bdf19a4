// Buffers and queues of buffers. A queue passes a buffer between two pipes and sets the flags for it.
#pragma once

#include "ascendtile/framework/sync.h"
#include "ascendtile/framework/tensors.h"

namespace AscendC {

enum class TBufState : uint8_t { FREE, OCCUPIED, ENQUE, DEQUE };

struct TQueConfig {
  bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
  uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false, enableLoopQueue = false;
};

constexpr TQueConfig GetTQueConfig(int32_t mask) { return {bool(mask & 1), bool(mask & 2), bool(mask & 4)}; }
constexpr TQueConfig GetTQueConfig(const TQueConfig* config) { return *config; }
constexpr TQueConfig GetTQueConfig(bool nd2nz, bool nz2nd, bool scmBlockGroup, uint32_t bufferLen,
                                   uint32_t bufferNumber, uint32_t consumerSize, const TPosition consumer[],
                                   bool enableStaticEvtId, bool enableLoopQueue = false) {
  TQueConfig config{nd2nz,        nz2nd, scmBlockGroup,     bufferLen,      bufferNumber,
                    consumerSize, {},    enableStaticEvtId, enableLoopQueue};
  for (uint32_t at = 0; at < consumerSize && at < 8; ++at) config.consumer[at] = consumer[at];
  return config;
}

}  // namespace AscendC

namespace ascendtile {

constexpr int kMaxBuffers = 64;

// What a `TBufHandle` points to. An id is negative while its flag is not set.
struct Buffer {
  uint32_t address, bytes;
  AscendC::TTagType tag;
  AscendC::TBufState state;
  AscendC::HardEvent readyEvent, freeEvent;
  AscendC::TEventID readyId, freeId;
  uint8_t number;  // As `Operand::buffer`.
  int8_t mutex;    // If it is not negative, the buffer is passed on with this mutex and not with flags.
};

// Where a queue's data comes from and goes to.
struct Path {
  AscendC::TPosition source, target;
  bool convertsToNz = false;  // The `nd2nz` of a `TQueConfig`.
};

struct Queue {
  Path path;
  int32_t depth;
  uint32_t wantedCount, wantedBytes;  // From its TQueConfig; 0 allows any value.
  bool isShared = false;              // In TSCM: whether both vector cores get the same buffers.
  bool hasStaticIds = false;
  uint8_t consumers = 0;  // A bit for each pipe that its TQueConfig names as a reader.
  Buffer* buffers = nullptr;
  uint8_t count = 0, cursor = 0, taken = 0, head = 0, queued = 0;
  Buffer* order[kMaxBuffers] = {};  // A ring of the queued buffers.
};

ASCENDTILE_API void AttachBuffers(Queue& queue, AscendC::TBufHandle first, uint32_t count, Site site);
// The first form gives memory to a TBuf's buffer, and the second to a queue's buffer.
ASCENDTILE_API AscendC::TBuffAddr PlaceBuffer(AscendC::TPosition position, AscendC::TBufHandle buffer,
                                              uint32_t address, uint32_t bytes, Site site);
ASCENDTILE_API void PlaceBuffer(const Queue& queue, AscendC::TBufHandle buffer, uint32_t address,
                                uint32_t bytes, Site site);
ASCENDTILE_API AscendC::TBuffAddr AllocBuffer(Queue& queue, Site site);
ASCENDTILE_API void FreeBuffer(Queue& queue, AscendC::TBufHandle buffer, Site site);
ASCENDTILE_API void Enqueue(Queue& queue, AscendC::TBufHandle buffer, Path path, Site site);
ASCENDTILE_API AscendC::TBuffAddr Dequeue(Queue& queue, Path path, Site site);
ASCENDTILE_API void DequeueInPlace(Queue& queue, AscendC::TBufHandle buffer, Site site);
ASCENDTILE_API void FreeQueueEvents(Queue& queue, Site site);

// The pipe that works on a buffer at a position in UB, if a call names the position.
constexpr pipe_t PipeAt(AscendC::TPosition position) {
  using AscendC::TPosition;
  return position == TPosition::VECIN ? PIPE_MTE2 : position == TPosition::VECCALC ? PIPE_V : PIPE_MTE3;
}

constexpr uint8_t ConsumersOf(const AscendC::TQueConfig& config) {
  uint8_t pipes = 0;
  for (uint32_t at = 0; config.consumerSize > 1 && at < config.consumerSize; ++at)
    pipes |= 1 << PipeAt(config.consumer[at]);
  return pipes;
}

// The path of a `TQue` at a position.
constexpr Path PathThrough(AscendC::TPosition position) {
  using AscendC::TPosition;
  switch (position) {
    case TPosition::VECIN:
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::TSCM:
      return {TPosition::GM, position};
    case TPosition::A2:
    case TPosition::B2:
    case TPosition::C2PIPE2GM:
      return {TPosition::A1, position};
    case TPosition::C2:
      return {TPosition::C1, position};
    case TPosition::VECCALC:
      return {position, position};
    case TPosition::SPM:
      return {TPosition::VECOUT, TPosition::GM};
    default:
      return {position, TPosition::GM};
  }
}

template <typename T>
inline AscendC::LocalTensor<T> TensorIn(const AscendC::TBuffAddr& buffer) {
  AscendC::LocalTensor<T> tensor;
  tensor.SetAddr(buffer);
  return tensor;
}

// All of a queue that does not depend on its template arguments.
class QueueBase {
 public:
  template <typename T>
  AscendC::LocalTensor<T> AllocTensor(ASCENDTILE_SITE) {
    return TensorIn<T>(AllocBuffer(queue, site));
  }
  template <typename T>
  void AllocTensor(AscendC::LocalTensor<T>& tensor, ASCENDTILE_SITE) {
    tensor.SetAddr(AllocBuffer(queue, site));
  }
  template <typename T>
  void FreeTensor(const AscendC::LocalTensor<T>& tensor, ASCENDTILE_SITE) {
    FreeBuffer(tensor.GetBufferHandle(), site);
  }
  void FreeBuffer(AscendC::TBufHandle buffer, ASCENDTILE_SITE) {
    ascendtile::FreeBuffer(queue, buffer, site);
  }

  template <typename T>
  bool EnQue(const AscendC::LocalTensor<T>& tensor, ASCENDTILE_SITE) {
    return EnQue(tensor.GetBufferHandle(), site);
  }
  bool EnQue(AscendC::TBufHandle buffer, ASCENDTILE_SITE) {
    Enqueue(queue, buffer, queue.path, site);
    return true;
  }
  template <AscendC::TPosition source, AscendC::TPosition target, typename T>
  bool EnQue(const AscendC::LocalTensor<T>& tensor, ASCENDTILE_SITE) {
    Enqueue(queue, tensor.GetBufferHandle(), {source, target}, site);
    return true;
  }

  template <typename T>
  AscendC::LocalTensor<T> DeQue(ASCENDTILE_SITE) {
    return TensorIn<T>(Dequeue(queue, queue.path, site));
  }
  template <AscendC::TPosition source, AscendC::TPosition target, typename T>
  AscendC::LocalTensor<T> DeQue(ASCENDTILE_SITE) {
    return TensorIn<T>(Dequeue(queue, {source, target}, site));
  }
  template <typename T>
  void DeQue(AscendC::LocalTensor<T>& tensor, ASCENDTILE_SITE) {
    DequeueInPlace(queue, tensor.GetBufferHandle(), site);
  }
  AscendC::TBufHandle DeQue(ASCENDTILE_SITE) { return Dequeue(queue, queue.path, site).bufferHandle; }

  void FreeAllEvent(ASCENDTILE_SITE) { FreeQueueEvents(queue, site); }

  bool VacantInQue() const { return queue.queued < queue.depth; }
  bool HasTensorInQue() const { return queue.queued; }
  int32_t GetTensorCountInQue() const { return queue.queued; }
  bool HasIdleBuffer() const { return queue.taken < queue.count; }
  template <typename T>
  AscendC::TBufState GetState(const AscendC::LocalTensor<T>& tensor) const {
    const auto* buffer = reinterpret_cast<const Buffer*>(tensor.GetBufferHandle());
    return buffer ? buffer->state : AscendC::TBufState::FREE;
  }

  // For pools that users write.
  void InitStartBufHandle(AscendC::TBufHandle first, uint8_t count, uint32_t, ASCENDTILE_SITE) {
    AttachBuffers(queue, first, count, site);
  }
  void InitBufHandle(void*, uint32_t, AscendC::TBufHandle buffer, uint32_t address, uint32_t bytes,
                     ASCENDTILE_SITE) {
    PlaceBuffer(queue, buffer, address, bytes, site);
  }

  Queue queue;
};

}  // namespace ascendtile

namespace AscendC {

template <TPosition source, TPosition target, int32_t depth, auto mask = 0>
class TQueBind : public ascendtile::QueueBase {
 public:
  TQueBind()
      : QueueBase{{{source, target, GetTQueConfig(mask).nd2nz},
                   depth,
                   GetTQueConfig(mask).bufferNumber,
                   GetTQueConfig(mask).bufferLen,
                   GetTQueConfig(mask).scmBlockGroup,
                   GetTQueConfig(mask).enableStaticEvtId,
                   ascendtile::ConsumersOf(GetTQueConfig(mask))}} {}
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<ascendtile::PathThrough(position).source,
                             ascendtile::PathThrough(position).target, depth, mask> {};

template <TPosition position, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<position, TPosition::TSCM, depth, mask>;

// One buffer, with no flags. It takes a queue's calls too, and does nothing for them.
template <TPosition position = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset) const {
    const uint32_t bytes = uint64_t(count) * ascendtile::kBitsOf<PrimT<T>> / 8;
    return ascendtile::TensorIn<T>(
        {bytes, place.bufferAddr + byteOffset, place.bufferHandle, place.logicPos, place.ascendtileBuffer});
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }
  template <typename T>
  LocalTensor<T> Get() const {
    return ascendtile::TensorIn<T>(place);
  }

  template <typename T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <typename T>
  LocalTensor<T> DeQue() const {
    return Get<T>();
  }
  template <typename T>
  void EnQue(const LocalTensor<T>&) const {}
  template <typename T>
  void FreeTensor(const LocalTensor<T>&) const {}

  TBuffAddr GetBufferAddr(TBufHandle) const { return place; }

  // For pools that users write.
  void InitStartBufHandle(TBufHandle buffer, uint8_t, uint32_t) { place.bufferHandle = buffer; }
  void InitBufHandle(void*, uint32_t, TBufHandle buffer, uint32_t address, uint32_t bytes, ASCENDTILE_SITE) {
    place = ascendtile::PlaceBuffer(position, buffer, address, bytes, site);
  }

  // Until `InitBuffer` is called, the buffer's tensors have no memory.
  TBuffAddr place{0, 0, nullptr, uint8_t(TPosition::MAX)};
};

}  // namespace AscendC
