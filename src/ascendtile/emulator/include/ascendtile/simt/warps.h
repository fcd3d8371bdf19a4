// Barriers, and the calls by which the threads of a warp exchange values.
#pragma once

#include "ascendtile/simt/threads.h"
#include "ascendtile/simt/types.h"

namespace ascendtile::simt {

// The last two exchange nothing. They are where the lanes that a loop or a branch has parted meet again.
enum class WarpOp : uint8_t {
  kBallot,
  kAll,
  kAny,
  kUniform,
  kShuffle,
  kShuffleUp,
  kShuffleDown,
  kShuffleXor,
  kSum,
  kMax,
  kMin,
  kEndOfIteration,
  kEndOfBlock
};

struct WarpCall {
  WarpOp op;
  Site site;
  uint64_t value = 0;
  DType dtype = DType::kOther;
  int32_t lane = 0, width = warpSize;
};

ASCENDTILE_API uint64_t CallWarp(const WarpCall& call);
ASCENDTILE_API void SyncThreads(Site site);
ASCENDTILE_API void ChangeCallDepth(int change);

// `toolchain/sources/simt.py` puts these three around the code that has warp calls.
inline void EndBlock(ASCENDTILE_SITE) { CallWarp({WarpOp::kEndOfBlock, site}); }

struct Iteration {
  explicit Iteration(int lastLine, ASCENDTILE_SITE) : end{site.file, lastLine} {}
  ~Iteration() { CallWarp({WarpOp::kEndOfIteration, end}); }
  Site end;
};

struct Callee {
  Callee() { ChangeCallDepth(1); }
  ~Callee() { ChangeCallDepth(-1); }
};

}  // namespace ascendtile::simt

#define ASCENDTILE_WARP(op, ...) ascendtile::simt::CallWarp({ascendtile::simt::WarpOp::op, site, __VA_ARGS__})
#define ASCENDTILE_VOTE(name, Result, op) \
  inline Result name(int32_t predicate, ASCENDTILE_SITE) { return ASCENDTILE_WARP(op, predicate != 0); }
#define ASCENDTILE_SHUFFLE_CALL(name, op)                                                            \
  template <typename T>                                                                              \
  inline T name(T value, int32_t lane, int32_t width = warpSize, ASCENDTILE_SITE) {                  \
    return ascendtile::FromBits<T>(ASCENDTILE_WARP(op, ascendtile::BitsOf(value), {}, lane, width)); \
  }
#define ASCENDTILE_WARP_REDUCTION(name, op)                                                                  \
  template <typename T>                                                                                      \
  inline T name(T value, ASCENDTILE_SITE) {                                                                  \
    return ascendtile::FromBits<T>(ASCENDTILE_WARP(op, ascendtile::BitsOf(value), ascendtile::kDTypeOf<T>)); \
  }
// Each of the three spellings of the API has these calls.
#define ASCENDTILE_WARP_CALLS(all, any, ballot, active, shuffle, up, down, across, sum, max, min, barrier) \
  ASCENDTILE_VOTE(all, int32_t, kAll)                                                                      \
  ASCENDTILE_VOTE(any, int32_t, kAny)                                                                      \
  ASCENDTILE_VOTE(ballot, uint32_t, kBallot)                                                               \
  ASCENDTILE_SHUFFLE_CALL(shuffle, kShuffle)                                                               \
  ASCENDTILE_SHUFFLE_CALL(up, kShuffleUp)                                                                  \
  ASCENDTILE_SHUFFLE_CALL(down, kShuffleDown)                                                              \
  ASCENDTILE_SHUFFLE_CALL(across, kShuffleXor)                                                             \
  ASCENDTILE_WARP_REDUCTION(sum, kSum)                                                                     \
  ASCENDTILE_WARP_REDUCTION(max, kMax)                                                                     \
  ASCENDTILE_WARP_REDUCTION(min, kMin)                                                                     \
  inline uint32_t active(ASCENDTILE_SITE) { return ballot(1, site); }                                      \
  inline void barrier(ASCENDTILE_SITE) { ascendtile::simt::SyncThreads(site); }

ASCENDTILE_WARP_CALLS(asc_all, asc_any, asc_ballot, asc_activemask, asc_shfl, asc_shfl_up, asc_shfl_down,
                      asc_shfl_xor, asc_reduce_add, asc_reduce_max, asc_reduce_min, asc_syncthreads)
ASCENDTILE_WARP_CALLS(__all, __any, __ballot, __activemask, __shfl, __shfl_up, __shfl_down, __shfl_xor,
                      __reduce_add, __reduce_max, __reduce_min, __syncthreads)

namespace AscendC::Simt {

ASCENDTILE_WARP_CALLS(WarpAllSync, WarpAnySync, WarpBallotSync, WarpActiveMask, WarpShflSync, WarpShflUpSync,
                      WarpShflDownSync, WarpShflXorSync, WarpReduceAddSync, WarpReduceMaxSync,
                      WarpReduceMinSync, ThreadBarrier)
ASCENDTILE_VOTE(Uni, int32_t, kUniform)

}  // namespace AscendC::Simt
