// What the lanes of a warp get from a call that they make together.
#include "instructions/call.h"
#include "instructions/conversions.h"
#include "isa/dav3510/simt/threads.h"

namespace ascendtile::simt {
namespace {

// The lane that a shuffle reads, within the lane's own segment of the warp.
int SourceOf(const WarpCall& call, int lane) {
  const int first = lane & -call.width;
  if (call.op == WarpOp::kShuffle) return first + (call.lane & (call.width - 1));
  const int64_t source = call.op == WarpOp::kShuffleUp     ? int64_t(lane) - uint32_t(call.lane)
                         : call.op == WarpOp::kShuffleDown ? int64_t(lane) + uint32_t(call.lane)
                                                           : (lane ^ call.lane) & (warpSize - 1);
  return source < first + call.width && source >= (call.op == WarpOp::kShuffleXor ? 0 : first) ? source
                                                                                               : lane;
}

// Lanes are combined as a tree, and each step is rounded.
uint64_t Reduce(const WarpCall& call, uint64_t* values, uint32_t lanes) {
  for (int step = 1; step < warpSize; step *= 2) {
    for (int lane = 0; lane < warpSize; lane += 2 * step) {
      if (!(lanes >> (lane + step) & 1)) continue;
      const Number b = LoadNumber(call.dtype, &values[lane + step]),
                   a = LoadNumber(call.dtype, &values[lane]);
      const Number combined = call.op == WarpOp::kSum   ? a + b
                              : call.op == WarpOp::kMax ? std::fmax(a, b)
                                                        : std::fmin(a, b);
      StoreNumber(call.dtype, &values[lane], 0, lanes >> lane & 1 ? combined : b,
                  {RoundMode::CAST_RINT, true});
      lanes |= 1u << lane;
    }
  }
  return values[0];
}

uint64_t CommonResult(const WarpCall& call, uint64_t* values, uint32_t lanes) {
  if (call.op >= WarpOp::kSum && call.op <= WarpOp::kMin) return Reduce(call, values, lanes);
  uint32_t votes = 0;
  for (int lane = 0; lane < warpSize; ++lane) votes |= uint32_t(values[lane] != 0) << lane;
  if (call.op == WarpOp::kBallot) return votes;
  return call.op == WarpOp::kAny ? votes != 0 : votes == lanes || (call.op == WarpOp::kUniform && !votes);
}

}  // namespace

// A shuffle from a lane that takes no part gives the lane's own value.
void Exchange(Thread* warp, uint32_t lanes) {
  uint64_t values[warpSize] = {};
  for (uint32_t rest = lanes; rest; rest &= rest - 1)
    values[__builtin_ctz(rest)] = warp[__builtin_ctz(rest)].call.value;
  const WarpCall& common = warp[__builtin_ctz(lanes)].call;
  const bool shuffles = common.op >= WarpOp::kShuffle && common.op <= WarpOp::kShuffleXor;
  const uint64_t result = shuffles ? 0 : CommonResult(common, values, lanes);
  for (uint32_t rest = lanes; rest; rest &= rest - 1) {
    Thread& thread = warp[__builtin_ctz(rest)];
    thread.state = Thread::kReady;
    if (!shuffles) {
      thread.call.value = result;
    } else if (const int source = SourceOf(thread.call, __builtin_ctz(rest)); lanes >> source & 1) {
      thread.call.value = values[source];
    }
  }
}

uint64_t CallWarp(const WarpCall& call) {
  ThreadBlock& block = ThreadBlock::Running("a warp call", call.site);
  if (call.width < 1 || call.width > warpSize || call.width & (call.width - 1))
    Call("a shuffle", PIPE_V, call.site)
        .Refuse(Format("needs a width that is a power of 2 up to 32, not %d", call.width));
  block.current().call = call;
  block.Wait(Thread::kAtWarpCall);
  return block.current().call.value;
}

void ChangeCallDepth(int change) {
  ThreadBlock::Running("a __simt_callee__ function").current().depth += change;
}

}  // namespace ascendtile::simt
