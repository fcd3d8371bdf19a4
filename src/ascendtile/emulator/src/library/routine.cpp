#include "library/routine.h"

#include <cinttypes>

#include "ascendtile/framework/memory.h"
#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile::library {

Routine::Routine(const RoutineSpec& spec, Temporary temporary, Site site)
    : Call({spec.name, PIPE_V, spec.dtypes, spec.auxiliaryDTypes}, site, Level::kHigh),
      spec_(spec),
      caller_(site),
      site_(site),
      temporary_(temporary) {
  if (Runs()) AscendC::SetMaskNorm();
}

// CANN's library also leaves the mask at its initial value.
Routine::~Routine() {
  if (!Runs()) return;
  RegistersOf(core).mask = MaskRegister();
  CheckBufferIsApart();
}

// CANN cuts the whole of a buffer into equal parts, so it may use bytes that the emulator did not.
void Routine::CheckBufferIsApart() {
  if (!temporary_.start || temporary_.start == &spare_ || temporary_.start->space != Space::kUb) return;
  const uint64_t begin = temporary_.start->address, end = begin + temporary_.bytes;
  for (const Used& used : used_) {
    if (std::max(used.begin, begin) >= std::min(used.end, end)) continue;
    ReportIllegal(Severity::kLatent, "temporary buffer",
                  Format("has a temporary buffer that overlaps %s, and CANN may use all of it", used.role),
                  "give it a buffer of its own, or shorten it with SetSize");
    return;
  }
}

void Routine::Uses(const char* role, const Operand& tensor, uint64_t count) {
  RequireIn(tensor, {Space::kUb});
  if (tensor.address % kBlockBytes) {
    Fail(ErrorKind::kMisaligned,
         Format("needs %s at a multiple of 32 bytes, not at %" PRIu64, role, tensor.address));
  }

  const uint64_t end = tensor.address + count * Bytes(tensor.dtype);
  const uint64_t limit = core.stream().checkLocalTensors || tensor.origin == core.Capacity(Space::kUb)
                             ? tensor.origin + tensor.bytes
                             : core.Capacity(Space::kUb);
  if (end > limit) {
    const uint64_t present = limit > tensor.address ? (limit - tensor.address) / Bytes(tensor.dtype) : 0;
    Fail(ErrorKind::kOutOfBounds,
         Format("needs %" PRIu64 " elements in %s, where there is room for %" PRIu64, count, role, present));
  }
  used_.push_back({role, tensor.address, end});
}

void Routine::Releases(const Operand& tensor) {
  const auto found = std::find_if(used_.begin(), used_.end(),
                                  [&](const Used& used) { return used.begin == tensor.address; });
  used_.erase(found);
}

bool Routine::Overlap(const Operand& a, const Operand& b) const {
  const Operand &lower = a.address <= b.address ? a : b, &upper = a.address <= b.address ? b : a;
  for (const Used& used : used_)
    if (used.begin == lower.address && used.end > upper.address) return true;
  return false;
}

void Routine::RequireApart(const Operand& dst, const Operand& src) {
  if (Overlap(dst, src)) RefuseOverlap();
}

void Routine::CheckApart(const Operand& dst, const Operand& src) {
  if (Overlap(dst, src))
    ReportIllegal(Severity::kUndefined, "overlap", "has an output that overlaps another operand",
                  "give each output memory of its own");
}

void Routine::CheckApartOrInPlace(const Operand& dst, const Operand& src) {
  if (dst.address != src.address) return CheckApart(dst, src);
  CheckInPlace(src.dtype);
}

void Routine::CheckInPlace(DType dtype, int which) {
  const InPlace rule = spec_.inPlace;
  if (rule == kAllowed) return;
  // In registers, each element is read before it is written.
  const bool isWrong =
      !IsOnRegisters() &&
      (rule == kWrong ||
       (Bits(dtype) == 32 && (rule == kWrongIn32Bits || (rule == kFirstWrongIn32Bits && !which))));
  ReportIllegal(
      isWrong ? Severity::kUndefined : Severity::kLatent, "in place",
      isWrong ? "cannot run in place: CANN's writes its destination before it has finished with its source"
              : "runs in place, which CANN's manual forbids, though it seems to work today",
      "give it a destination of its own");
}

void Routine::LoseReusedSource(const Operand& src, uint64_t count) const {
  static constexpr Loss kReusedSource{ErrorKind::kUninitialised, "may overwrite",
                                      ", its source, as isReuseSource allows",
                                      "leave isReuseSource false, or copy the source first"};
  if (spec_.reuse == kAlwaysReuses || (spec_.reuse == kReusesFloat && src.dtype == DType::kF32))
    Lose(*this, kReusedSource, src, {count * Bytes(src.dtype)});
}

void Routine::CheckBasicBlock(uint64_t rows, uint32_t columns, uint32_t leastColumns) {
  if (rows % 8 == 0 && columns % 64 == 0 && columns >= leastColumns && columns < 2048) return;
  ReportIllegal(Severity::kUndefined, "basic block",
                Format("with isBasicBlock needs a multiple of 8 rows, each a multiple of 64 elements "
                       "from %u to 1984, not %" PRIu64 " rows of %u",
                       leastColumns, rows, columns),
                "leave isBasicBlock false");
}

void Routine::RequireWholeBlocks(const char* what, uint32_t count, DType dtype) {
  if (count % PerBlock(dtype) == 0) return;
  Refuse(Format("needs %s to fill whole blocks of 32 bytes, and %u elements of %s do not", what, count,
                Name(dtype)),
         Format("pad each row to %u elements", AlignUp(count, PerBlock(dtype))));
}

void Routine::UseSpare(uint32_t address, uint32_t bytes) {
  spare_ = {address, address, bytes, Space::kUb, DType::kU8};
  temporary_.start = &spare_;
  temporary_.bytes = bytes;
}

void Routine::PreferReservedUb() {
  if (IsOnRegisters() && (!temporary_.start || UnsharedRoom() < kReservedUbBytes))
    UseSpare(core.Capacity(Space::kUb), kReservedUbBytes);
}

uint32_t Routine::Room() {
  // The 950's calls need less than those of the other chips, so kernels may leave them little or nothing.
  const uint32_t capacity = core.Capacity(Space::kUb);
  AscendC::TPipe* const pipe = RunningPipe();
  const bool isShort =
      temporary_.start ? temporary_.bytes < kReservedUbBytes && temporary_.start->origin != capacity
                       : !pipe || pipe->GetArena().next[int(Space::kUb)] + 2 * kReservedUbBytes > capacity;
  if (isShort && IsOnRegisters()) UseSpare(capacity, kReservedUbBytes);
  if (!temporary_.start) {
    const AscendC::TBuffAddr spare = SpareUb(AscendC::TPosition::LCM, record.name, site_);
    UseSpare(spare.bufferAddr, spare.dataLen);
  }
  return temporary_.bytes / kBlockBytes * kBlockBytes - taken_;
}

uint32_t Routine::UnsharedRoom() {
  uint64_t room = Room();
  if (temporary_.start->space != Space::kUb) return 0;
  const uint64_t begin = temporary_.start->address + taken_;
  for (const Used& used : used_)
    if (used.end > begin) room = std::min(room, used.begin > begin ? used.begin - begin : 0);
  return room;
}

void Routine::RequireRoom(uint32_t bytes) {
  if (bytes <= Room()) return;
  const bool isSpare = temporary_.start == &spare_;
  Fail(ErrorKind::kOverflow,
       Format("needs at least %u bytes of temporary space, and %s has %u", taken_ + bytes,
              isSpare ? "the UB that the TPipe has left" : "its buffer", temporary_.bytes),
       "the host's helpers in tiling/tiling_api.h give the size to set aside");
}

uint32_t Routine::Fit(uint32_t each, uint32_t wanted) {
  if (!each) return wanted;
  RequireRoom(each);
  return std::min(Room() / each, wanted);
}

Operand Routine::Take(DType dtype, uint32_t count) {
  const uint32_t bytes = AlignUp(count * Bytes(dtype), kBlockBytes);
  if (!bytes) return {0, 0, 0, Space::kUb, dtype};
  RequireRoom(bytes);
  const Operand piece = As(dtype, Advance(*temporary_.start, taken_));
  for (const Used& used : used_) {
    if (used.begin < piece.address + bytes && piece.address < used.end)
      Refuse(Format("has a temporary buffer that overlaps %s", used.role), "give it a buffer of its own");
  }
  taken_ += bytes;
  return piece;
}

RoundMode NearestMode(DType to, DType from) {
  return Bits(to) > Bits(from) ? RoundMode::CAST_NONE : RoundMode::CAST_RINT;
}

void VectorBarrier() {
  if (!IsOnRegisters()) Barrier(PIPE_V, kPinned);
}

void Apply(VectorOp op, const Operand& dst, const Operand& src, uint32_t count) {
  Elementwise(op, dst, &src, nullptr, 0, Repeats(count), kPinned);
  VectorBarrier();
}

void Apply(VectorOp op, const Operand& dst, const Operand& src0, const Operand& src1, uint32_t count) {
  Elementwise(op, dst, &src0, &src1, 0, Repeats(count), kPinned);
  VectorBarrier();
}

void Apply(VectorOp op, const Operand& dst, const Operand& src, double scalar, uint32_t count) {
  Elementwise(op, dst, &src, nullptr, Encode(src.dtype, scalar), Repeats(count), kPinned);
  VectorBarrier();
}

void Fill(const Operand& dst, double value, uint32_t count) {
  Elementwise(VectorOp::Duplicate, dst, nullptr, nullptr, Encode(dst.dtype, value), Repeats(count), kPinned);
  VectorBarrier();
}

void Cast(const Operand& dst, const Operand& src, RoundMode mode, uint32_t count) {
  Convert(dst, src, mode, Repeats(count), kPinned);
  VectorBarrier();
}

void Enumerate(const Operand& dst, double first, uint32_t count) {
  // The scalar pipe writes the first indices, except on the 950.
  if (!IsOnRegisters()) Handshake(PIPE_V, PIPE_S, kPinned);
  FillWithIndices(dst, Encode(dst.dtype, first), Repeats(count), kPinned);
  VectorBarrier();
}

void Move(const Operand& dst, const Operand& src, uint32_t count) {
  if (dst.dtype != src.dtype) return Cast(dst, src, NearestMode(dst.dtype, src.dtype), count);
  if (dst.address == src.address) return;
  if (IsOnRegisters()) return CopyElements(dst, src, count, kPinned);
  // The 310P has no shifts.
  if (!Core::Current().arch().HasFixpipe()) {
    const Operand bits = As(DType::kU16, src);
    return Apply(VectorOp::Or, As(DType::kU16, dst), bits, bits, count * Bytes(src.dtype) / sizeof(uint16_t));
  }
  Apply(VectorOp::ShiftLeft, AsUnsigned(dst), AsUnsigned(src), 0.0, count);
}

void Gather(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t count) {
  GatherElements(AsUnsigned(dst), AsUnsigned(src), As(DType::kU32, offsets), 0, Repeats(count), kPinned);
  VectorBarrier();
}

void Compact(const Operand& dst, const Operand& src, Pick pick, uint32_t count,
             const AscendC::GatherMaskParams& rows) {
  ascendtile::Compact(AsUnsigned(dst), AsUnsigned(src), nullptr, uint8_t(pick), true, count, rows, kPinned);
  AscendC::SetMaskNorm();
  VectorBarrier();
}

}  // namespace ascendtile::library
