// Every access is checked here, before it is issued. Executors touch only the bytes that have passed this
// check.
#include <cinttypes>

#include "machine/launch.h"

namespace ascendtile {
namespace {

bool Within(uint64_t address, Span extent, uint64_t begin, uint64_t bytes) {
  const int64_t offset = int64_t(address - begin);
  return offset >= -extent.begin && offset <= int64_t(bytes) - extent.end;
}

// The region that a tensor was made from. Arguments may overlap or touch, so a region that starts at
// the tensor's origin is preferred, and after that a region that permits the access.
const Region* FindRegion(const Stream& stream, const Access& access, Span extent) {
  const Region* best = nullptr;
  int bestScore = 0;
  for (const Region* region = stream.regions; region != stream.regions + stream.regionCount; ++region) {
    const uint64_t offset = access.operand.origin - region->begin;
    if (offset > region->bytes + PaddingOf(stream, *region)) continue;
    const bool permits = Within(access.operand.address, extent, region->begin, region->bytes) &&
                         (region->writable || access.mode == Mode::kRead);
    const int score = 1 + (offset <= region->bytes) + 2 * permits + 4 * (offset == 0);
    if (score > bestScore) best = region, bestScore = score;
  }
  return best;
}

Remark DescribeOutside(const Instruction& instruction, const Access& access, Span extent, uint64_t begin,
                       uint64_t bytes, const std::string& name) {
  const int64_t offset = int64_t(access.operand.address - begin);
  const ByteRange range{{instruction.site, name, access.operand}, offset + extent.begin, offset + extent.end};
  return range.Word(instruction.name, Writes(access.mode) ? "writes" : "reads",
                    Format(", which has %" PRIu64, bytes));
}

// Huawei's own examples place tensors in the UB that the 950 reserves, which the chip does not stop.
bool LiesInReservedUb(const Chip& chip, const Operand& operand, Span extent) {
  constexpr uint32_t kWholeUbBytes = 256 * 1024;
  const uint64_t end =
      std::min<uint64_t>({StoredBytes(chip, operand.space), kWholeUbBytes, operand.origin + operand.bytes});
  return operand.space == Space::kUb && Within(operand.address, extent, 0, end);
}

}  // namespace

__attribute__((always_inline)) inline Access& Core::Place(const Core& holder, Instruction& instruction,
                                                          Mode mode, const Operand& operand,
                                                          const Pattern& pattern, uint32_t alignment,
                                                          bool masked) {
  Access& access = instruction.accesses[instruction.accessCount++];
  access.operand = operand;
  access.mode = mode;
  access.masked = masked;
  access.holder = holder.identity_.index;
  access.pattern = pattern;
  const Span extent = ExtentOf(instruction, access);
  if (operand.space == Space::kGm) {
    CheckGlobal(instruction, access, extent);
  } else {
    CheckLocal(holder, instruction, access, extent);
  }
  if (operand.address & (alignment - 1)) {
    Fail(ErrorKind::kMisaligned,
         {instruction.site,
          Format("%s needs a %u-byte aligned %s address, but starts %" PRId64 " bytes into {tensor}",
                 instruction.name, alignment, Name(operand.space), int64_t(operand.address - operand.origin)),
          operand});
  }
  return access;
}

Access& Core::Add(Instruction& instruction, Mode mode, const Operand& operand, const Pattern& pattern,
                  uint32_t alignment, bool masked) {
  return Place(*this, instruction, mode, operand, pattern, alignment, masked);
}

Access& Core::AddIn(const Core& holder, Instruction& instruction, Mode mode, const Operand& operand,
                    const Pattern& pattern, uint32_t alignment) {
  return Place(holder, instruction, mode, operand, pattern, alignment, false);
}

const Core& Core::HolderOf(const Instruction& instruction, Space space, int subBlock) {
  if (space == Space::kSsbuf) return Mailbox().first;
  if (Has(space)) return *this;
  const CoreKind& partner = PartnerOf(kind_);
  if (const Core* holder = block_->Find(CoreIndex(partner, subBlock))) return *holder;
  const std::string core = partner.perBlock > 1 ? Format("%s core %d", partner.name, subBlock)
                                                : Format("the %s core", partner.name);
  Fail(ErrorKind::kIllegal,
       {instruction.site, Format("%s reaches the %s of %s, which this kernel does not run on",
                                 instruction.name, Name(space), core.c_str())},
       "declare the kernel as __mix__(1, 2)");
}

std::pair<const Core&, uint32_t> Core::Mailbox() const {
  if (launch_->shape().IsMixed()) return {*block_->cores().front(), Capacity(Space::kSsbuf)};
  return {*this, Capacity(Space::kSsbuf) / kCoresPerBlock};
}

void Core::CheckLocal(const Core& holder, const Instruction& instruction, Access& access, Span extent) {
  const Operand& operand = access.operand;
  uint8_t* const memory = holder.Memory(operand.space);
  uint64_t capacity = memory ? Capacity(operand.space) : 0;
  // Only a library call may use the reserved memory.
  if (capacity && operand.origin == capacity && pinned_.file)
    capacity = StoredBytes(stream_->chip, operand.space);
  const uint64_t tensorBytes = RoundUp(operand.bytes, kBlockBytes);
  if (stream_->checkLocalTensors && !Within(operand.address, extent, operand.origin, tensorBytes)) {
    FailOutside(instruction, access, extent, operand.origin, operand.bytes, "{tensor}");
  }
  if (!Within(operand.address, extent, 0, capacity) && memory &&
      LiesInReservedUb(stream_->chip, operand, extent)) {
    if (stream_->checks.level != CheckLevel::kOff) {
      AddFinding("reserved UB",
                 {ErrorKind::kOutOfBounds,
                  DescribeOutside(instruction, access, extent, 0, capacity, "UB"),
                  {},
                  "BiSheng and CANN's calls may overwrite those bytes: use less UB, or release them with "
                  "--cce-disable-vf-stack-reserved-ubuf and --cce-disable-asc-reserved-ubuf",
                  Severity::kLatent});
    }
  } else if (!Within(operand.address, extent, 0, capacity)) {
    const std::string whose = &holder == this ? "" : " on " + holder.Label();
    FailOutside(instruction, access, extent, 0, capacity, Name(operand.space) + whose);
  }
  access.host = memory + operand.address;
}

void Core::CheckGlobal(Instruction& instruction, Access& access, Span extent) {
  const Region* region = FindRegion(*stream_, access, extent);
  if (!region) {
    Fail(ErrorKind::kOutOfBounds,
         {instruction.site,
          Format("%s uses a tensor that was never set, or that points outside the kernel's GM",
                 instruction.name)});
  }
  if (!Within(access.operand.address, extent, region->begin, region->bytes)) {
    UseTailPadding(instruction, access, extent, *region);
  }
  if (access.mode != Mode::kRead && !region->writable) {
    Fail(ErrorKind::kIllegal,
         {instruction.site, Format("%s writes to %s, which is read-only", instruction.name, region->name)},
         "pass a writable array");
  }
  access.region = region - stream_->regions;
  access.host = reinterpret_cast<uint8_t*>(access.operand.address);
}

void Core::UseTailPadding(Instruction& instruction, const Access& access, Span extent, const Region& region) {
  if (!Within(access.operand.address, extent, region.begin, region.bytes + PaddingOf(*stream_, region)))
    FailOutside(instruction, access, extent, region.begin, region.bytes, region.name);
  instruction.traits |= kLeavesMemory;
  block_->findings().Add(region.name, instruction.site, {}, identity_.block, [&] {
    return Report{
        ErrorKind::kOutOfBounds,
        DescribeOutside(instruction, access, extent, region.begin, region.bytes, region.name),
        {On(identity_)},
        "this relies on the allocator's padding: move only the tensor's own bytes, or pad the tensor"};
  });
}

void Core::FailOutside(const Instruction& instruction, const Access& access, Span extent, uint64_t begin,
                       uint64_t bytes, const std::string& name) {
  Fail(ErrorKind::kOutOfBounds, DescribeOutside(instruction, access, extent, begin, bytes, name));
}

bool Core::RefuseIfAlone(const Instruction& instruction, Space space) {
  if (launch_->shape().IsMixed()) return false;
  if (arch().IsUnified()) {
    Fail(ErrorKind::kIllegal,
         {instruction.site, Format("%s uses %s, which this chip's %s cores do not have", instruction.name,
                                   Name(space), kind_.name)},
         Has(PIPE_M) ? "" : "declare the kernel as KERNEL_TYPE_AICORE");
  }
  Fail(ErrorKind::kIllegal,
       {instruction.site,
        Format("%s uses %s, which the cores of this kernel do not have", instruction.name, Name(space))},
       "declare the kernel as mixed, or as the other kind");
}

}  // namespace ascendtile
