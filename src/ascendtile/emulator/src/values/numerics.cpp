#include "values/numerics.h"

#include "checker/trial.h"
#include "values/numbers.h"

namespace ascendtile {
namespace {

Operand ElementAt(const Access& access, int64_t offset) {
  Operand element = access.operand;
  element.address += offset;
  return element;
}

int64_t LastByte(const Access& access, int64_t offset) { return offset + Bytes(access.operand.dtype) - 1; }

// Calls `visit(result, offset)` for each element of an access, or only for those of the runs that are not all
// finite. Runs that fall on each other are visited once.
template <typename Visit>
void ForEachResult(const Instruction& instruction, const Access& access, bool all, Visit visit) {
  const Axis* axes = access.pattern.axes;
  const DType dtype = access.operand.dtype;
  const auto countOf = [&](int axis) { return axes[axis].stride ? axes[axis].count : 1; };
  const uint32_t size = Bytes(dtype), perRun = access.masked ? PerBlock(dtype) : access.pattern.run / size;
  for (uint32_t k = 0; k < countOf(2); ++k) {
    for (uint32_t j = 0; j < countOf(1); ++j) {
      const LaneMask mask = j + 1 == axes[1].count ? instruction.lanes.last : instruction.lanes.usual;
      const uint32_t runs = access.masked ? CeilDiv(mask.End(), perRun) : countOf(0);
      for (uint32_t i = 0; i < runs; ++i) {
        const uint8_t* run = access.At(i, j, k);
        if (!all && !HoldsNonFinite(dtype, run, perRun * size)) continue;
        for (uint32_t index = 0; index < perRun; ++index) {
          if (!access.masked || mask[i * perRun + index])
            visit(Result{access, i, j, k, index}, run + index * size - access.host);
        }
      }
    }
  }
}

// Calls `visit(index, offset, byte)` for each byte that an instruction writes.
template <typename Visit>
void ForEachWrittenByte(const Instruction& instruction, const Spans* spans, Visit visit) {
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& access = instruction.accesses[index];
    if (!Writes(access.mode)) continue;
    for (const Span span : spans[index]) {
      for (int64_t at = span.begin; at < span.end; ++at) visit(index, at, access.host[at]);
    }
  }
}

// Whether a finite result can stand for a source that has a tag: in a conversion, or as bits.
bool MayHideTags(const Instruction& instruction) {
  const DType dtype = instruction.accesses[0].operand.dtype;
  if (instruction.pipe == PIPE_M || instruction.accessCount < 2) return false;
  return !IsFloat(dtype) || instruction.accesses[1].operand.dtype != dtype;
}

}  // namespace

// Finds the tag of one result from its sources.
class Numerics::Tracing final : public Sources {
 public:
  Tracing(Numerics& numerics, const ValueStep& step, const Access& access, int64_t offset, float value)
      : numerics_(numerics), step_(step), access_(access), offset_(offset), value_(value) {}

  bool Add(const Access& access, const uint8_t* element) override {
    const int64_t offset = element - access.host;
    const float value =
        ValueAt(access.operand.dtype, numerics_.earlier_[&access - step_.instruction.accesses] + offset);
    if (std::isfinite(value) && !std::isfinite(value_)) return operands_.Add(value), true;
    Tag tag = numerics_.ShadowOf(access).At(access.operand.address + LastByte(access, offset));
    if (!tag && std::isnan(value)) tag = numerics_.TagOfInput(step_, access, offset);
    return Note(value, tag);
  }

  void AddScalar(DType dtype, uint64_t bits) override {
    const float value = ValueAt(dtype, reinterpret_cast<const uint8_t*>(&bits));
    if (std::isfinite(value)) return operands_.Add(value);
    Note(value, numerics_.scalars_.TagOf(value, step_.instruction.site, ElementAt(access_, offset_),
                                         access_.region, numerics_.origins_));
  }

  Tag Follow(const Result& result) {
    step_.instruction.trace(step_.instruction, result, *this);
    if (isPassedOn_ || !operands_.count) return tag_;
    if (std::isnan(value_)) return Make(Origin::kNan);
    if (std::isinf(value_)) return hasInfinity_ ? tag_ : Make(Origin::kInfinity);
    // An infinity that becomes 0 has been absorbed, as by a ReLU.
    return tag_ && (value_ != 0 || !hasInfinity_) ? Make(Origin::kSaturated) : 0;
  }

 private:
  // Returns whether other sources could change the answer.
  bool Note(float source, Tag tag) {
    operands_.Add(source);
    if (std::isfinite(source) && source != 0 && value_ == 0) tag = 0;  // A mask has dropped its bits.
    const bool carriesBits = std::isfinite(source) && tag;
    isPassedOn_ =
        carriesBits || (std::isnan(source) && std::isnan(value_)) || (std::isinf(source) && source == value_);
    hasInfinity_ |= std::isinf(source);
    if (isPassedOn_ || !tag_) tag_ = tag;
    // Among many sources, the first overflow is reason enough.
    return !isPassedOn_ && !(tag_ && std::isnan(value_) && operands_.count > Operands::kKept);
  }

  Tag Make(Origin::Kind kind) {
    return numerics_.origins_.Add(
        {kind, step_.Maker(), ElementAt(access_, offset_), access_.region, value_, operands_, tag_});
  }

  Numerics& numerics_;
  const ValueStep& step_;
  const Access& access_;
  const int64_t offset_;
  const float value_;
  Operands operands_;
  Tag tag_ = 0;
  bool isPassedOn_ = false, hasInfinity_ = false;
};

void Numerics::Start(int core) {
  scalars_ = {};
  for (auto& shadow : shadows_[core]) {
    if (shadow) shadow->Clear();
  }
}

Shadow& Numerics::ShadowOf(const Access& access) {
  const int space = int(access.operand.space);
  if (access.operand.space == Space::kGm) return origins_.ShadowOf(access.region);
  // The indices of a sparse matrix lie behind their memory.
  std::unique_ptr<Shadow>& shadow = shadows_[access.holder][space];
  if (!shadow) shadow = std::make_unique<Shadow>(0, 2 * StoredBytes(stream_.chip, Space(space)));
  return *shadow;
}

void Numerics::Before(const ValueStep& step) {
  results_.clear();
  if (step.instruction.pipe == PIPE_S) return;
  if (step.instruction.trace) return SaveOverwrittenSources(step);
  if (!(step.instruction.traits & kPacksBits)) FollowMove(step);
}

void Numerics::After(const ValueStep& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.pipe == PIPE_S) return FollowScalar(step);
  if (instruction.trace) {
    for (const Access& access : instruction.Accesses()) {
      if (Writes(access.mode)) FollowArithmetic(step, access);
    }
  }
  scalars_.NoteUse();
  if (instruction.sets == PipeRegister::kSum || instruction.sets == PipeRegister::kExtreme)
    FollowRegister(step);
  Commit(step);
}

// For a NaN that has no tag.
Tag Numerics::TagOfInput(const ValueStep& step, const Access& access, int64_t offset) {
  if (access.operand.space != Space::kGm) return 0;
  const Region& region = stream_.regions[access.region];
  const bool isGiven = region.contents == Contents::kGiven || region.contents == Contents::kAllocated;
  if (!isGiven || BytesLeft(region, access.operand.address + offset) <= 0) return 0;
  return origins_.Add({Origin::kInput, step.Maker(), ElementAt(access, offset), access.region});
}

void Numerics::ListTaggedSources(const ValueStep& step) {
  sources_.clear();
  for (int index = 0; index < step.instruction.accessCount; ++index) {
    const Access& access = step.instruction.accesses[index];
    if (!Reads(access.mode)) continue;
    const Operand& operand = access.operand;
    Shadow& shadow = ShadowOf(access);
    for (const Span span : step.spans[index]) {
      shadow.ForEach(operand.address, span,
                     [&](int64_t at, Tag tag) { sources_.push_back({index, at, tag}); });
      if (operand.space != Space::kGm ||
          !HoldsNonFinite(operand.dtype, access.host + span.begin, span.size()))
        continue;
      for (int64_t at = span.begin; LastByte(access, at) < span.end; at += Bytes(operand.dtype)) {
        const int64_t last = LastByte(access, at);
        if (!std::isnan(ValueAt(operand.dtype, access.host + at)) || shadow.At(operand.address + last))
          continue;
        if (const Tag tag = TagOfInput(step, access, at)) sources_.push_back({index, last, tag});
      }
    }
  }
}

// An instruction that only moves bytes moves tags too, if it is run on them: once for each byte of a tag, and
// once on zeros, which shows what it writes by itself.
void Numerics::FollowMove(const ValueStep& step) {
  if (!step.instruction.accessCount || !Writes(step.instruction.accesses[0].mode)) return;
  ListTaggedSources(step);
  if (sources_.empty()) return;
  Tag highest = 0;
  bool isTagged[Instruction::kMaxAccesses] = {};
  for (const Tagged& source : sources_)
    highest = std::max(highest, source.tag), isTagged[source.access] = true;

  Trial trial(step.instruction, step.spans, saved_, [&](int index) { return isTagged[index]; });
  const Access* accesses = trial.instruction.accesses;
  const auto run = [&](auto byteOf) {
    trial.Restore();
    for (int index = 0; index < trial.instruction.accessCount; ++index) {
      if (!isTagged[index]) continue;
      for (const Span span : step.spans[index])
        std::memset(accesses[index].host + span.begin, 0, span.size());
    }
    for (const Tagged& source : sources_) accesses[source.access].host[source.offset] = byteOf(source.tag);
    return step.core.TryExecute(trial.instruction);
  };
  const auto forEachByte = [&](auto visit) { ForEachWrittenByte(trial.instruction, step.spans, visit); };
  bool passed = run([](Tag) { return 0; });
  baseline_.clear();
  forEachByte([&](int, int64_t, uint8_t byte) { baseline_.push_back(byte); });
  moved_.assign(baseline_.size(), 0);
  for (uint32_t shift = 0; passed && shift < 32 && highest >> shift; shift += 8) {
    passed = run([&](Tag tag) { return tag >> shift; });
    size_t at = 0;
    forEachByte([&](int, int64_t, uint8_t byte) { moved_[at] |= Tag(byte ^ baseline_[at]) << shift, ++at; });
  }
  size_t at = 0;
  forEachByte([&](int index, int64_t offset, uint8_t) {
    const Tag tag = moved_[at++];
    if (passed && tag && tag <= highest) results_.push_back({index, offset, tag});
  });
  trial.Restore();
}

void Numerics::SaveOverwrittenSources(const ValueStep& step) {
  const Instruction& instruction = step.instruction;
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& source = instruction.accesses[index];
    earlier_[index] = source.host;
    if (!Reads(source.mode)) continue;
    const Span extent = ExtentOf(instruction, source);
    const auto overwrites = [&](const Access& access) {
      if (!Writes(access.mode)) return false;
      const Span theirs = ExtentOf(instruction, access);
      return access.host + theirs.begin < source.host + extent.end &&
             source.host + extent.begin < access.host + theirs.end;
    };
    if (std::none_of(instruction.Accesses().begin(), instruction.Accesses().end(), overwrites)) continue;
    if (copies_[index].size() < extent.size()) copies_[index].resize(extent.size());
    uint8_t* copy = copies_[index].data() - extent.begin;
    for (const Span span : step.spans[index])
      std::memcpy(copy + span.begin, source.host + span.begin, span.size());
    earlier_[index] = copy;
  }
}

void Numerics::FollowArithmetic(const ValueStep& step, const Access& access) {
  const DType dtype = access.operand.dtype;
  if (Bits(dtype) < 8) return;
  const bool all = MayHideTags(step.instruction) && (ListTaggedSources(step), !sources_.empty());
  if (!all && !HoldsNonFinite(access, step.SpansOf(access))) return;
  const int index = &access - step.instruction.accesses;
  const Shadow& shadow = ShadowOf(access);
  ForEachResult(step.instruction, access, all, [&](const Result& result, int64_t offset) {
    const float value = ValueAt(dtype, access.host + offset);
    if (!all && std::isfinite(value)) return;
    const int64_t last = LastByte(access, offset);
    // A NaN stays in its accumulator, which spares the search of each later product.
    const bool stays =
        Reads(access.mode) && std::isnan(value) && std::isnan(ValueAt(dtype, earlier_[index] + offset));
    Tag tag = stays ? shadow.At(access.operand.address + last) : 0;
    if (!tag) tag = Tracing(*this, step, access, offset, value).Follow(result);
    if (tag) results_.push_back({index, last, tag});
  });
}

// Only scalar code can read the register, so its value counts as read.
void Numerics::FollowRegister(const ValueStep& step) {
  const Instruction& instruction = step.instruction;
  const Access& source = instruction.accesses[instruction.accessCount - 1];
  const LaneMask bits = step.core.ValueOf(instruction.sets);
  const float value = ValueAt(source.operand.dtype, reinterpret_cast<const uint8_t*>(bits.words));
  if (std::isfinite(value)) return;
  scalars_.NoteRead(value, Tracing(*this, step, source, 0, value).Follow({source, 0, 0, 0, 0}), {});
  // Every search for an extreme sets its register, and few kernels look at it.
  if (instruction.sets == PipeRegister::kExtreme) scalars_.NoteUse();
}

void Numerics::FollowScalar(const ValueStep& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.accessCount != 1) return;
  Access access = instruction.accesses[0];
  const uint64_t bytes = access.pattern.run;
  // A raw pointer's access has no dtype. Its bits are taken for a float's only if there is other evidence.
  if (instruction.isRaw) access.operand.dtype = bytes == 2 ? DType::kF16 : DType::kF32;
  const DType dtype = access.operand.dtype;
  const bool isFloat = IsFloat(dtype) && bytes == Bytes(dtype);
  const float value = isFloat ? ValueAt(dtype, access.host) : 0;
  if (Writes(access.mode)) {
    Shadow& shadow = ShadowOf(access);
    shadow.Clear(access.operand.address, {0, int64_t(bytes)});
    const bool isSuspect =
        !std::isfinite(value) && (!instruction.isRaw || (scalars_.HasFresh() && !access.host[0]));
    const Tag tag =
        isSuspect ? scalars_.TagOf(value, instruction.site, access.operand, access.region, origins_) : 0;
    if (tag) shadow.Set(access.operand.address + bytes - 1, tag);
    if (tag && access.operand.space == Space::kGm) origins_.NoteStore(access.region, dtype);
    return scalars_.NoteUse();
  }
  if (!isFloat) return;
  Tag tag = std::isfinite(value) ? 0 : ShadowOf(access).At(access.operand.address + bytes - 1);
  if (!tag && std::isnan(value) && !instruction.isRaw) tag = TagOfInput(step, access, 0);
  if (tag || !instruction.isRaw || std::isnormal(value) || value == 0)
    scalars_.NoteRead(value, tag, instruction.site);
}

void Numerics::Commit(const ValueStep& step) {
  for (const Access& access : step.instruction.Accesses()) {
    if (!Writes(access.mode)) continue;
    Shadow& shadow = ShadowOf(access);
    for (const Span span : step.SpansOf(access)) shadow.Clear(access.operand.address, span);
  }
  for (const Tagged& result : results_) {
    const Access& access = step.instruction.accesses[result.access];
    ShadowOf(access).Set(access.operand.address + result.offset, result.tag);
  }
  const Access& first = step.instruction.accesses[0];
  if (!results_.empty() && first.operand.space == Space::kGm)
    origins_.NoteStore(first.region, first.operand.dtype);
}

}  // namespace ascendtile
