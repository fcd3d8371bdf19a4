// Sort32 and MrgSort, and their forms for region proposals: descending, and stable.
#include "ascendtile/vector/sort.h"

#include "ascendtile/vector/proposals.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

constexpr uint32_t kRecordBytes = 8, kRunLength = 32, kLists = 4, kMaxListLength = 4095;

// An integer that orders as the score does. The zeros are equal, and NaN lies beyond the infinity of its
// sign.
int32_t RankOf(const uint8_t* score, uint32_t size) {
  const uint32_t bits =
      size == 2 ? uint32_t(simd::LoadRaw<uint16_t>(score)) << 16 : simd::LoadRaw<uint32_t>(score);
  return bits >> 31 ? -int32_t(bits & INT32_MAX) : int32_t(bits);
}

// The size of a record, and where in it the score is.
struct Layout {
  uint8_t bytes = kRecordBytes, score = 0;
};

Layout ProposalLayout(DType dtype) {
  return {uint8_t(kProposalElements * Bytes(dtype)), uint8_t(kScoreField * Bytes(dtype))};
}

void ExecuteProposalSort(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Layout layout = ProposalLayout(src.operand.dtype);
  const uint32_t size = Bytes(src.operand.dtype), runBytes = kProposalsPerRepeat * layout.bytes;
  for (uint32_t repeat = 0; repeat < instruction.size; ++repeat) {
    uint8_t run[kProposalsPerRepeat * kProposalElements * sizeof(float)];
    std::memcpy(run, src.host + repeat * runBytes, runBytes);
    const auto rank = [&](uint32_t at) { return RankOf(run + at * layout.bytes + layout.score, size); };
    for (uint32_t at = 0; at < kProposalsPerRepeat; ++at) {
      uint32_t place = 0;
      for (uint32_t other = 0; other < kProposalsPerRepeat; ++other)
        place += rank(other) > rank(at) || (rank(other) == rank(at) && other < at);
      std::memcpy(dst.host + repeat * runBytes + place * layout.bytes, run + at * layout.bytes, layout.bytes);
    }
  }
}

void ExecuteSort(const Instruction& instruction) {
  const Access* accesses = instruction.accesses;
  const uint32_t size = Bytes(accesses[1].operand.dtype);
  for (uint32_t repeat = 0; repeat < instruction.size; ++repeat) {
    const uint8_t *scores = accesses[1].host + repeat * kRunLength * size,
                  *indices = accesses[2].host + repeat * kRunLength * sizeof(uint32_t);
    int32_t ranks[kRunLength];
    for (uint32_t at = 0; at < kRunLength; ++at) ranks[at] = RankOf(scores + at * size, size);
    uint32_t records[kRunLength][2];
    for (uint32_t at = 0; at < kRunLength; ++at) {
      // Counting the scores that come first has no branches, and vectorises.
      uint32_t place = 0;
      for (uint32_t other = 0; other < kRunLength; ++other)
        place += (ranks[other] > ranks[at]) | ((ranks[other] == ranks[at]) & (other < at));
      records[place][0] = size == 2 ? simd::LoadRaw<uint16_t>(scores + at * size)
                                    : simd::LoadRaw<uint32_t>(scores + at * size);
      records[place][1] = simd::LoadRaw<uint32_t>(indices + at * sizeof(uint32_t));
    }
    std::memcpy(accesses[0].host + repeat * sizeof(records), records, sizeof(records));
  }
}

struct Merge {
  Layout layout;
  bool suspends;
  uint32_t size, times;
  uint64_t* taken;
  uint64_t total = 0;             // The records that each repeat writes.
  uint16_t lengths[kLists] = {};  // Zero for a list that is not used.
  uint8_t accessOf[kLists] = {};
};

// Takes the best head, `job.total` times or while `goOn(record, exhausted)`; returns the counts, 16 bits
// each.
template <typename Take>
uint64_t WalkLists(const Merge& job, const Access* accesses, uint32_t repeat, Take goOn) {
  const uint8_t* heads[kLists] = {};
  int64_t ranks[kLists];
  uint16_t taken[kLists] = {};
  const auto rank = [&](uint32_t list) {
    return taken[list] < job.lengths[list] ? RankOf(heads[list] + job.layout.score, job.size) : INT64_MIN;
  };
  for (uint32_t list = 0; list < kLists; ++list) {
    if (job.lengths[list]) heads[list] = accesses[job.accessOf[list]].At(repeat);
    ranks[list] = rank(list);
  }
  for (uint64_t record = 0; record < job.total; ++record) {
    const uint32_t list = std::max_element(ranks, ranks + kLists) - ranks;
    const bool exhausted = ++taken[list] == job.lengths[list];
    if (!goOn(heads[list], exhausted)) break;
    heads[list] += job.layout.bytes;
    ranks[list] = rank(list);
  }
  return simd::LoadRaw<uint64_t>(taken);
}

uint64_t Sum(uint64_t counts) { return (counts * 0x0001000100010001) >> 48; }

void ExecuteMerge(const Instruction& instruction) {
  const Merge job = instruction.Params<Merge>();
  uint8_t* dst = instruction.accesses[0].host;
  for (uint32_t repeat = 0; repeat < job.times; ++repeat) {
    *job.taken = WalkLists(job, instruction.accesses, repeat, [&](const uint8_t* record, bool exhausted) {
      std::memcpy(dst, record, job.layout.bytes);
      dst += job.layout.bytes;
      return !(exhausted && job.suspends);
    });
  }
}

void CheckMerge(Call& call, const Operand (&lists)[kLists], const AscendC::MrgSort4Info& info,
                Layout layout) {
  if (info.validBit != 3 && info.validBit != 7 && info.validBit != 15)
    call.Refuse(Format("takes a validBit of 3, 7 or 15, not %u", info.validBit));
  bool regular = info.validBit == 15 && !info.ifExhaustedSuspension;
  for (uint32_t list = 0; info.validBit >> list; ++list) {
    call.RequireRange("list length", info.elementLengths[list], 0, kMaxListLength);
    call.RequireIn(lists[list], {Space::kUb});
    regular &= info.elementLengths[list] == info.elementLengths[0] &&
               lists[list].address == lists[0].address + list * info.elementLengths[0] * layout.bytes;
  }
  if (info.repeatTimes > 1 && !regular)
    call.Refuse("repeats only over four adjacent lists of one length, without suspension");
}

// Adds the lists that have records to `call`, and notes where in `job`.
void AddLists(Call& call, Merge& job, const Operand (&lists)[kLists]) {
  for (uint32_t list = 0; list < kLists; ++list) {
    if (!job.lengths[list]) continue;
    job.accessOf[list] = call.record.accessCount;
    call.Add(Mode::kRead, lists[list],
             {uint64_t(job.lengths[list]) * job.layout.bytes,
              {{job.times, int64_t(job.total * job.layout.bytes)}}},
             job.layout.bytes);
  }
}

// How many records a merge writes before one of its lists ends. `probe` is never issued.
uint64_t CountUntilSuspension(Call probe, Merge job, const Operand (&lists)[kLists]) {
  AddLists(probe, job, lists);
  return Sum(
      WalkLists(job, probe.record.accesses, 0, [](const uint8_t*, bool exhausted) { return !exhausted; }));
}

// A record's score comes from a score that has the same bits. A sort finds it in the same run, and a merge
// in any list; a merge looks from the end, where padding lies.
template <bool merges>
void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const uint32_t size = Bytes(result.access.operand.dtype), offset = result.index * size;
  const Layout layout = merges ? instruction.Params<Merge>().layout : Layout{};
  if (offset % layout.bytes != layout.score) return;
  const auto search = [&](const Access& src, int64_t begin, int64_t end, int64_t step) {
    for (int64_t at = end - step; at >= begin; at -= step) {
      if (!std::memcmp(src.host + at, result.access.host + offset, size))
        return sources.Add(src, src.host + at), true;
    }
    return false;
  };
  const int64_t runBytes = kRunLength * size, run = offset / kRecordBytes / kRunLength * runBytes;
  if (!merges) return void(search(instruction.accesses[1], run, run + runBytes, size));
  for (int index = 1; index < instruction.accessCount; ++index) {
    const Access& list = instruction.accesses[index];
    for (uint32_t repeat = 0; repeat < list.pattern.axes[0].count; ++repeat) {
      const int64_t begin = list.At(repeat) - list.host;
      const int64_t first = begin + layout.score;
      if (search(list, first, first + list.pattern.run, layout.bytes)) return;
    }
  }
}

void IssueMerge(Call call, Layout layout, const Operand& dst, const Operand (&lists)[kLists],
                const AscendC::MrgSort4Info& info) {
  if (!BeginVectorCall(call, {&dst})) return;
  call.RequireType(dst);
  CheckMerge(call, lists, info, layout);
  if (!info.repeatTimes) return;
  Merge job{layout, info.ifExhaustedSuspension, Bytes(dst.dtype), info.repeatTimes,
            ResultRegister(call, VectorResult::kMerged)};
  bool stopsAtOnce = false;
  for (uint32_t list = 0; info.validBit >> list; ++list) {
    job.total += job.lengths[list] = info.elementLengths[list];
    stopsAtOnce |= job.suspends && !job.lengths[list];
  }
  if (stopsAtOnce) job.total = 0;
  if (job.suspends && call.core.IsIdle(PIPE_V)) job.total = CountUntilSuspension(call, job, lists);
  const Access& merged =
      call.Add(Mode::kWrite, dst, {job.total * job.times * layout.bytes}, layout.score ? layout.bytes : 0);
  AddLists(call, job, lists);
  for (int index = 1; index < call.record.accessCount; ++index)
    RequireApart(call, merged, call.record.accesses[index]);
  call.record.trace = Trace<true>;
  call.Issue(CeilDiv(job.total * job.times, kRunLength), ExecuteMerge, job);
}

}  // namespace

void SortRuns(const Operand& dst, const Operand& scores, const Operand& indices, int32_t times, Site site) {
  Call call(opcodes::kSort32, site);
  if (!BeginVectorCall(call, {&dst, &scores, &indices})) return;
  call.RequireType(scores);
  call.RequireRange("repeat count", times, 0, kMaxRepeats);
  if (!times) return;
  const uint64_t count = times * kRunLength;
  const Access& records = call.Writes(dst, {count * kRecordBytes});
  for (const Operand* src : {&scores, &indices}) {
    const Access& access = call.Reads(*src, {count * Bytes(src->dtype)});
    // Records are wider than the scores and indices, so they could overwrite a source before it is read.
    const int64_t lead = int64_t(dst.address - src->address),
                  gain = kRunLength * (kRecordBytes - Bytes(src->dtype));
    if (times > 1 && lead + (times - 1) * gain > 0) RequireApart(call, records, access);
  }
  call.record.trace = Trace<false>;
  call.Issue(times, ExecuteSort);
}

void MergeRuns(const Operand& dst, const Operand (&lists)[kLists], const AscendC::MrgSort4Info& info,
               Site site) {
  IssueMerge({opcodes::kMrgSort, site}, {}, dst, lists, info);
}

void SortProposals(const Operand& dst, const Operand& src, int32_t times, Site site) {
  Call call(opcodes::kSort32.Named("RpSort16"), site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(src);
  call.RequireRange("repeat count", times, 0, kMaxRepeats);
  if (!times) return;
  const Pattern all{uint64_t(times) * kProposalsPerRepeat * ProposalLayout(src.dtype).bytes};
  const Access &sorted = call.Writes(dst, all), &unsorted = call.Reads(src, all);
  if (dst.address > src.address && times > 1) RequireApart(call, sorted, unsorted);
  call.Issue(times, ExecuteProposalSort);
}

void MergeProposals(const Operand& dst, const Operand (&lists)[kLists], const AscendC::MrgSort4Info& info,
                    Site site) {
  IssueMerge({opcodes::kMrgSort.Named("MrgSort4"), site}, ProposalLayout(dst.dtype), dst, lists, info);
}

}  // namespace ascendtile
