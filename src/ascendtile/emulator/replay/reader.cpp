#include "reader.h"

namespace ascendtile {
namespace {

// The regions get addresses this far apart, which nothing dereferences.
constexpr uint64_t kRegionSpacing = uint64_t(1) << 40;

bool IsSoundFlag(const Instruction& form) {
  const Flag flag = form.flag;
  const bool isSet = form.kind == Kind::kSetCrossFlag, isCross = isSet || form.kind == Kind::kWaitCrossFlag;
  if (isCross)
    return flag.mode < kCrossModes && flag.id < (flag.mode == kAcrossGrid && isSet ? kFlagIds : kCrossIds);
  return uint32_t(flag.source) < kPipeCount && uint32_t(flag.target) < kPipeCount && flag.id <= kFlagIds;
}

bool IsSoundForm(const Instruction& form, size_t regions) {
  const auto isSound = [&](const Access& it) {
    return int(it.operand.space) < kSpaceCount && int(it.operand.dtype) < kDTypeCount &&
           (it.operand.space != Space::kGm || it.region < regions);
  };
  return uint32_t(form.pipe) < kPipeCount + (form.kind == Kind::kBarrier) &&
         form.kind <= Kind::kWaitCrossFlag && form.chore <= Chore::kTakeMessage && IsSoundFlag(form) &&
         form.accessCount <= Instruction::kMaxAccesses &&
         std::all_of(form.Accesses().begin(), form.Accesses().end(), isSound);
}

}  // namespace

Recording::Recording(std::string_view bytes, const Arch& arch) : shape{&arch, {}} {
  if (bytes.substr(0, kRecordingTag.size()) != kRecordingTag) return;
  Cursor cursor(bytes.substr(kRecordingTag.size()));
  format = cursor.Number();
  if (format != kRecordingFormat) return;
  ReadHeading(cursor);
  isWhole_ = blocks > 0 && blocks <= kMaxBlocks && ReadForms(cursor) && ReadStreams(cursor);
}

void Recording::ReadHeading(Cursor& cursor) {
  blocks = cursor.Number();
  for (const CoreKind& kind : shape.Kinds())
    shape.cores[kind.index] = std::clamp<int64_t>(cursor.Number(), 0, kind.perBlock);
  hasAutoSync = cursor.Number();
  regions.resize(cursor.Count());
  for (Region& region : regions) {
    region.begin = (&region - regions.data() + 1) * kRegionSpacing;
    region.bytes = uint64_t(cursor.Number()) % kRegionSpacing;
    region.slack = cursor.Number();
    region.name = "";
  }
  for (size_t left = cursor.Count(); left; --left) texts_.emplace_back(cursor.Sized());
}

bool Recording::ReadForms(Cursor& cursor) {
  for (size_t left = cursor.Count(); left; --left) {
    const uint64_t name = cursor.Number(), file = cursor.Number();
    if (std::max(name, file) >= texts_.size()) return false;
    Instruction& form = forms_.emplace_back(texts_[name].c_str(), PIPE_S, Site{texts_[file].c_str(), 0});
    std::memset(static_cast<void*>(form.accesses), 0, sizeof(form.accesses));
    ForEachField(form, [&](auto& field) { field = std::decay_t<decltype(field)>(cursor.Number()); });
    if (!IsSoundForm(form, regions.size())) return false;
  }
  return true;
}

bool Recording::ReadStreams(Cursor& cursor) {
  streams_.resize(blocks * kCoresPerBlock);
  for (int left = blocks * shape.Total(); left; --left) {
    const uint64_t block = cursor.Number(), index = cursor.Number();
    if (block >= uint64_t(blocks) || index >= kCoresPerBlock) return false;
    streams_[block * kCoresPerBlock + index] = cursor.Sized();
  }
  return shape.Total() && cursor.AtEnd() && !cursor.HasOverrun();
}

bool Recording::Read(Cursor& cursor, std::vector<Addresses>& last, Instruction& instruction) const {
  const uint64_t number = cursor.Number();
  if (number >= forms_.size()) return false;
  const Instruction& form = forms_[number];
  // The accesses come last, and most instructions have few.
  const char* const bytes = reinterpret_cast<const char*>(&form);
  std::memcpy(static_cast<void*>(&instruction), bytes,
              reinterpret_cast<const char*>(form.Accesses().end()) - bytes);
  for (int index = 0; index < form.accessCount; ++index) {
    Access& access = instruction.accesses[index];
    const uint64_t base = access.operand.space == Space::kGm ? regions[access.region].begin : 0;
    access.operand.origin = base;
    access.operand.address = base + (last[number][index] += cursor.Number());
  }
  if (NamesCacheLine(form)) {
    const bool isEntire = cursor.Number();
    const uint64_t region = cursor.Number(), offset = cursor.Number();
    instruction.SetParams(CacheFlush{region < regions.size() ? regions[region].begin + offset : 0, isEntire});
  }
  return !cursor.HasOverrun();
}

bool Recording::IsWithinMemory(const Instruction& instruction, const Chip& chip) const {
  return std::all_of(instruction.Accesses().begin(), instruction.Accesses().end(), [&](const Access& it) {
    const Space space = it.operand.space;
    if (space != Space::kGm && space != Space::kUb)
      return true;  // The model keeps nothing by their addresses.
    const uint64_t size =
        space == Space::kGm ? regions[it.region].bytes + regions[it.region].slack : chip.bytes[int(space)];
    const Span extent = ExtentOf(instruction, it);
    const uint64_t offset = it.operand.address - it.operand.origin;
    return offset + extent.begin <= offset + extent.end && offset + extent.end <= size;
  });
}

bool Recording::IsSound(const Chip& chip) const {
  bool isSound = isWhole_;
  const auto check = [&](const Instruction& instruction) { isSound &= IsWithinMemory(instruction, chip); };
  for (int32_t block = 0; block < blocks && isSound; ++block) {
    for (int32_t index = 0; index < kCoresPerBlock; ++index) {
      if (!ForEachInstruction({nullptr, index, block}, check)) return false;
    }
  }
  return isSound;
}

}  // namespace ascendtile
