// What one run of a vector function did: how bytes went from UB through registers, and back to UB.
//
// A load takes a whole register, and real code masks off much of it later. So only the finished graph shows
// which of the loaded bytes matter.
#pragma once

#include <deque>
#include <vector>

#include "machine/byte_set.h"
#include "machine/loss.h"

namespace ascendtile {

// What a call on registers keeps busy, which is what its cost depends on.
enum class RegisterWork : uint8_t {
  kLoad,
  kStore,
  kScalarLoad,
  kScalarStore,
  kGather,
  kScatter,
  kArithmetic,
  kSpecial,  // Exponentials, logarithms, roots and quotients.
  kConversion,
  kReduction,
  kPermutation,
  kMask,
  kBarrier,
};

// The parameters of a `FunctionPart::kLine` record, whose size is the number of calls.
struct RegisterCalls {
  RegisterWork work;
  DType dtype;
};

// For each byte of a result, the byte of the source that it is, or -1.
struct ByteMap {
  int16_t sources[ByteSet::kSize];
  bool isFixed = false;  // Whether it outlasts the function.
};

struct Dataflow {
  // Loads and stores have the numbers of their `RegisterWork`.
  enum Kind : uint8_t { kLoad, kStore, kScalarLoad, kScalarStore, kCompute, kUndefined, kBarrier };
  static constexpr int kAccessKinds = 4;
  static constexpr bool Stores(int kind) { return kind == kStore || kind == kScalarStore; }

  // The calls of one name and dtype at one line.
  struct Line {
    Site site;
    const char* name;
    RegisterCalls calls;
    uint64_t count = 0;
    Span extent = {INT64_MAX, 0};  // In UB.

    bool Accesses() const { return extent.end; }
    Mode mode() const {
      const bool stores = Stores(int(calls.work)) || calls.work == RegisterWork::kScatter;
      return stores ? Mode::kWrite : Mode::kRead;
    }
  };

  // How a value depends on an earlier one. Without a map, each byte of `to` comes from the bytes of `from`
  // in the same lane.
  struct Edge {
    uint32_t source;
    uint32_t width;
    const ByteMap* map;
    ByteSet to, from;
  };

  // A value in a register. A store is the value that it stores.
  struct Step {
    Kind kind;
    uint32_t line;
    uint32_t firstEdge;
    uint32_t lastLoad;  // The latest load that the value comes from, or 0.
    uint32_t move = 0;  // For all but `kCompute`, its index in `moves`.
  };

  struct Move {
    ByteSet bytes;
    // Either the bytes lie in UB from `address` on, or each lane has an address in `addresses`, from there
    // on.
    uint32_t address = 0;
    uint32_t laneWidth = 0;
    const void* holder = nullptr;  // The register.
    bool changesNothing = false;   // A store of what UB held already.
    // A barrier makes the later kinds of access wait for the earlier ones. Each has a bit for each kind.
    uint8_t earlier = 0, later = 0;
    // Why a value is undefined, or why a store's bytes never arrive.
    const Loss* loss = nullptr;
  };

  void Clear() {
    lines.clear(), edges.clear(), moves.clear(), addresses.clear(), maps.clear();
    steps.assign(1, {kCompute, 0, 0, 0});
  }

  const Edge* EdgesBegin(uint32_t step) const { return edges.data() + steps[step].firstEdge; }
  const Edge* EdgesEnd(uint32_t step) const {
    return step + 1 < steps.size() ? EdgesBegin(step + 1) : edges.data() + edges.size();
  }

  // Calls `visit(byte, span)` for each run of `bytes`, with its first byte in the register and its place in
  // UB.
  template <typename Visit>
  void ForEachSpan(const Move& move, const ByteSet& bytes, Visit visit) const {
    bytes.ForEachRun([&](uint32_t begin, uint32_t end) {
      if (!move.laneWidth) return visit(begin, Span{move.address + begin, move.address + end});
      for (uint32_t stop; begin < end; begin = stop) {
        const uint32_t lane = begin / move.laneWidth, first = lane * move.laneWidth;
        const int64_t base = int64_t(addresses[move.address + lane]) - first;
        stop = std::min(end, first + move.laneWidth);
        visit(begin, Span{base + begin, base + stop});
      }
    });
  }

  std::vector<Line> lines;
  std::vector<Step> steps;  // In the order of the calls. The first stands for none.
  std::vector<Edge> edges;
  std::vector<Move> moves;
  std::vector<uint32_t> addresses;
  std::deque<ByteMap> maps;
};

}  // namespace ascendtile
