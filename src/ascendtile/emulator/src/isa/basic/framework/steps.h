// The steps from which CANN builds its calls: flags, atomic stores, relays of results, and queues' buffers.
#pragma once

#include "ascendtile/framework/copy.h"
#include "ascendtile/framework/queues.h"
#include "isa/basic/registers.h"

namespace ascendtile {

class Call;

inline Space SpaceOnThisChip(AscendC::TPosition position) {
  return SpaceOf(position, Core::Current().arch().number);
}

// A `HardEvent`, taken apart.
struct Event {
  constexpr Event(pipe_t source, pipe_t target) : source(source), target(target) {}
  constexpr Event(AscendC::HardEvent event)
      : source(pipe_t(int(event) >> 4)), target(pipe_t(int(event) & 15)) {}
  constexpr operator AscendC::HardEvent() const { return AscendC::HardEvent(source << 4 | target); }
  constexpr Event Reversed() const { return {target, source}; }

  pipe_t source, target;
};

// Sets or waits. Does nothing on a core that lacks either pipe.
void IssueFlag(const char* name, Kind kind, Event event, int32_t id, Site site, uint8_t traits = 0);

// Locks or unlocks, with no check that the two are paired. Does nothing on a core that lacks the pipe.
void IssueMutexStep(const char* name, Kind kind, pipe_t pipe, int id, Site site);

// Makes `target` wait for all that `source` has been given, on the lowest id that is not taken.
void Handshake(pipe_t source, pipe_t target, Site site);
// Waits for the flag if it is set, and gives back its id.
void AwaitOwed(OwedFlag& flag, Site site);

// Picks the pipe for a copy between GM, UB and L1. Returns whether this core has the path.
bool Route(Call& call, const Operand& dst, const Operand& src);
// `subBlock` names the vector core whose UB a cube core's copy reaches.
void IssueCopy(Call& call, const Operand& dst, Pattern to, const Operand& src, Pattern from,
               int subBlock = 0);

// A `DataCopy` into L1, of blocks or from ND to NZ, that a vector core leaves to the cube core.
struct CopyRequest {
  Operand dst, src;
  AscendC::DataCopyParams blocks;
  std::optional<NdToNz> fractals;

  uint32_t SourceBytes() const;
  void Issue(Site site) const;
};

// One copy between GM, UB and L1, for a library call that has its own name and knows its exact bytes.
void CopyPattern(const char* name, const Operand& dst, const Pattern& to, const Operand& src,
                 const Pattern& from, Site site);
// `DataCopy` from ND in GM to NZ in L1, on a chip whose copies cannot convert.
void ConvertToNzInUb(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params, Site site);

// `subBlock` names the vector core at one end of the line.
void SignalLine(int line, int subBlock, pipe_t pipe, Site site);
void AwaitLine(int line, int subBlock, Site site);
// Returns the vector core that has set the line first, and leaves it set.
int AwaitEitherLine(int line, int preferredSubBlock, Site site);

// Each element is updated in one step, as seen from every thread. If atomics are off, this is a plain copy.
void StoreAtomically(Atomic atomic, uint8_t* to, const uint8_t* from, uint64_t bytes);

// `CopyRuns`, for an instruction whose parameters are an `Atomic`.
void CombineRuns(const Instruction& instruction);

// Scalar accesses by which a library call moves its own result, as the bits of an element of at most four
// bytes. They have the trait `kRelays`.
uint32_t ReadToRelay(const Operand& from, int64_t index, Site site);
void WriteRelayed(const Operand& to, int64_t index, uint32_t bits, Site site);

// Where the tensors of a queue with this path lie.
AscendC::TPosition PositionOf(Path path);

// Waits until the pipe that last used a freed buffer is done with it.
void AwaitFreed(const char* name, Buffer& buffer, Site site);
// Gives back the buffer's mutex, and tells the checker that its memory has been given back.
void ForgetBuffer(Buffer& buffer);

}  // namespace ascendtile
