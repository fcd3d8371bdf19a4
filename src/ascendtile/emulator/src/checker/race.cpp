#include "checker/race.h"

namespace ascendtile {
namespace {

bool SameCore(const CoreIdentity& a, const CoreIdentity& b) {
  return a.block == b.block && a.index == b.index;
}

// The calls name a flag by the number that it is to be added to, until `WriteRemedy` chooses one.
std::vector<SyncCall> PairFlagBetween(const Party& first, const Party& second) {
  const auto base = [](const Party& own, const Party& other) {
    return uint8_t(own.core.kind->Has(PIPE_M) ? other.core.subBlock * kFlagIds : 0);
  };
  return {{Kind::kSetCrossFlag, {first.pipe, second.pipe, kPairMode, base(first, second)}},
          {Kind::kWaitCrossFlag, {first.pipe, second.pipe, kPairMode, base(second, first)}}};
}

std::vector<SyncCall> FixFor(const Race& race) {
  const Party &first = race.first, &second = race.second;
  const CoreKind &kind = *first.core.kind, &otherKind = *second.core.kind;
  if (SameCore(first.core, second.core)) {
    const Flag flag{first.pipe, second.pipe};
    if (first.pipe == second.pipe) return {{Kind::kBarrier, flag}};
    if (!kind.HasEvent(first.pipe, second.pipe)) return {{Kind::kBarrier, {PIPE_ALL, PIPE_ALL}}};
    return {{Kind::kSetFlag, flag}, {Kind::kWaitFlag, flag}};
  }
  // A chip whose cores have both units syncs them only in software.
  const auto isUnified = [](const CoreKind& it) { return it.Has(PIPE_M) && it.Has(PIPE_V); };
  if (isUnified(kind) || isUnified(otherKind)) return {{Kind::kBarrier, {PIPE_ALL, PIPE_S, 1}}};
  if (first.core.block != second.core.block)
    return {{Kind::kBarrier, {PIPE_ALL, kind.Has(PIPE_V) && otherKind.Has(PIPE_V) ? PIPE_V : PIPE_ALL, 1}}};
  if (race.hasPairFlags && kind.index != otherKind.index) return PairFlagBetween(first, second);
  const pipe_t pipe = first.pipe == PIPE_S ? kind.StorePipe() : first.pipe;
  const Flag flag{pipe, PIPE_S, kind.index == otherKind.index ? kWithinKind : kBetweenKinds};
  return {{Kind::kSetCrossFlag, flag}, {Kind::kWaitCrossFlag, flag}};
}

std::string Spell(const SyncCall& call) {
  const Flag flag = call.flag;
  switch (call.kind) {
    case Kind::kSetFlag:
    case Kind::kWaitFlag:
      return Format("%sFlag<HardEvent::%s_%s>(%d)", call.kind == Kind::kSetFlag ? "Set" : "Wait",
                    Name(flag.source), Name(flag.target), flag.id);
    case Kind::kSetCrossFlag:
      return Format("CrossCoreSetFlag<%d, PIPE_%s>(%d)", flag.mode, Name(flag.source), flag.id);
    case Kind::kWaitCrossFlag:
      if (flag.mode == kPairMode)
        return Format("CrossCoreWaitFlag<%d, PIPE_%s>(%d)", flag.mode, Name(flag.target), flag.id);
      return Format("CrossCoreWaitFlag(%d)", flag.id);
    default:
      if (flag.mode && flag.target == PIPE_S) return "SyncAll(gmWorkspace, ubWorkspace)";
      if (flag.mode) return flag.target == PIPE_V ? "SyncAll()" : "SyncAll<false>()";
      return Format("PipeBarrier<PIPE_%s>()", Name(flag.source));
  }
}

}  // namespace

const char* Verb(Mode mode, bool continuous) {
  static constexpr const char* kVerbs[][2] = {{"reads", "reading"},
                                              {"writes", "writing"},
                                              {"updates", "updating"},
                                              {"atomically updates", "atomically updating"}};
  return kVerbs[int(mode)][continuous];
}

Report Describe(const Race& race) {
  const Party &first = race.first, &second = race.second;
  const bool oneCore = SameCore(first.core, second.core);
  const std::string other = oneCore ? Format("pipe %s", Name(first.pipe)) : Name(first.core);
  const std::string harm = race.onlySharesLine
                               ? ", in a 64-byte cache line that " + other + " writes too"
                               : ", which " + other + " may still be " + Verb(first.mode, true);
  const Remark cause = race.bytes.Word(Format("%s on pipe %s", second.name, Name(second.pipe)),
                                       Verb(second.mode), race.place + harm);
  Remark earlier = race.firstTensor;
  earlier.text = Format("%s on pipe %s %s %s here, and %s", first.name, Name(first.pipe), Verb(first.mode),
                        earlier.text.c_str(),
                        race.onlySharesLine ? "each core writes back the whole line, so one store is lost"
                        : oneCore && first.pipe == second.pipe ? "work on one pipe overlaps"
                                                               : "nothing orders the two");
  Report report{ErrorKind::kRace, cause,     {earlier, On(second.core)}, {}, Severity::kUndefined,
                {second, first},  race.bytes};
  if (race.onlySharesLine) {
    report.remedy = "give each core whole 64-byte lines, or gather the values in UB and copy them out";
  } else {
    report.fix = FixFor(race);
  }
  return report;
}

// A missing flag shows first at the instruction that should have waited. Among that instruction's races, the
// one with the latest rival comes first, since a wait for that rival also orders whatever the rival had
// waited for. Races between cores come before those, since sync between cores also orders a core's own pipes.
void PutCausesFirst(std::vector<Report>& reports) {
  const auto rank = [](const Report& race) {
    const Party &second = race.parties[0], &first = race.parties[1];
    return std::tuple(second.core.block, second.serial, SameCore(first.core, second.core), ~first.serial);
  };
  const auto others = std::stable_partition(reports.begin(), reports.end(),
                                            [](const Report& report) { return !report.fix.empty(); });
  std::stable_sort(reports.begin(), others,
                   [&](const Report& a, const Report& b) { return rank(a) < rank(b); });
}

void WriteRemedy(Report& report, const UsedIds& used) {
  for (SyncCall& call : report.fix) {
    const bool across = call.kind == Kind::kSetCrossFlag || call.kind == Kind::kWaitCrossFlag;
    if (call.kind != Kind::kBarrier) {
      const uint32_t taken = !across                       ? used.within[call.flag.source][call.flag.target]
                             : call.flag.mode == kPairMode ? used.pairs
                                                           : used.across;
      call.flag.id += std::min(__builtin_ctz(~taken), across ? 10 : 5);
    }
    call.text = Spell(call);
  }
  const SyncCall& call = report.fix.front();
  const std::string &first = call.text, &last = report.fix.back().text;
  if (call.kind == Kind::kSetFlag) {
    report.remedy = "put " + first + " and " + last + " before this line";
  } else if (call.kind == Kind::kBarrier) {
    report.remedy = call.flag.mode ? "give each block bytes of its own, or put " + first + " between the two"
                                   : "put " + first + " before this line";
  } else if (call.flag.mode == kWithinKind) {
    report.remedy = "give each vector core bytes of its own, or have both run " + first + " and " + last +
                    " between the two";
  } else {
    report.remedy = "put " + first + " after the other line and " + last + " before this one";
    const CoreKind& senders = *report.parties.back().core.kind;
    if (senders.perBlock > 1 && call.flag.mode != kPairMode)
      report.remedy += Format("; every %s core must set the flag", senders.name);
  }
}

}  // namespace ascendtile
