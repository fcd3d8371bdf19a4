// L2 and HBM, which all cores share.
//
// A copy's hits and misses are decided when it is issued, so that they follow program order. How long it
// queues for L2 and HBM is decided when it starts.
#pragma once

#include <optional>

#include "machine/instruction.h"
#include "timing/l2.h"

namespace ascendtile {

// What one access to GM asks for. Times are in cycles.
struct Transfer {
  double sending = 0;  // The core's time for the requests.
  double l2 = 0, hbm = 0;
  double latency = 0;
  double hbmIfShared = 0;  // `hbm` for a copy that bypasses L2, if another core is reading the same lines.
  uint64_t firstLine = 0;

  void operator+=(const Transfer& other) { sending += other.sending, l2 += other.l2, hbm += other.hbm; }
};

// Sums over the GM accesses of a source line, or of a tensor.
struct Traffic {
  uint64_t bytes = 0, runs = 0;
  uint64_t misalignedBytes = 0, bypassedBytes = 0;
  uint64_t missedBytes = 0;  // Read from HBM.
  uint64_t newBytes = 0;     // In sectors that the launch had not touched before.
  uint64_t writtenBackBytes = 0;
  uint64_t sharedLineCopies = 0;

  void operator+=(const Traffic& other);
};

class MemorySystem {
 public:
  struct TensorTraffic {
    Traffic read, written;
  };

  explicit MemorySystem(const Stream& stream);

  Transfer Plan(const Access& access, Traffic& traffic);
  // Returns when the last request of a transfer that starts at `start` has been served. Calls come in
  // the order of `start`.
  double Serve(const Transfer& transfer, double start, const void* core, Traffic& traffic);

  // Tensors are laid out end to end on whole lines, so that no prediction depends on where the host
  // put them.
  uint64_t AddressOf(const Access& access) const {
    return bases_[access.region] + access.operand.address - stream_.regions[access.region].begin;
  }
  std::optional<uint64_t> AddressOf(uint64_t hostAddress) const;
  double l2Latency() const { return l2Latency_; }
  double l2Busy() const { return l2Port_.busy; }
  double hbmBusy() const { return hbmPort_.busy; }
  const std::vector<TensorTraffic>& tensors() const { return tensors_; }

 private:
  // Serves transfers in turn. A core does not queue behind itself: its own ports are slower.
  struct Port {
    double Serve(double start, double cycles, const void* core);
    double freeAt = 0, busy = 0;
    const void* onlyUser = nullptr;  // The core that all queued transfers belong to, if there is one.
  };
  struct Reader {
    uint64_t line;
    const void* core;
    double until;
  };
  struct Requests {
    uint64_t count = 0, bytes = 0;  // The bytes include what alignment adds.
    L2::Effect effect;
  };

  void Request(uint64_t begin, uint64_t bytes, const Access& access, Requests& requests, Traffic& traffic);

  const Stream& stream_;
  const Costs& costs_;
  const double cyclesPerNs_, l2Latency_, hbmLatency_, l2Rate_, hbmRate_;
  std::vector<uint64_t> bases_;  // Of each region, and then the end of all.
  L2 l2_;
  Port l2Port_, hbmPort_;
  Reader readers_[1021] = {};  // The latest copy that bypassed L2, by a hash of its first line.
  std::vector<TensorTraffic> tensors_;
};

}  // namespace ascendtile
