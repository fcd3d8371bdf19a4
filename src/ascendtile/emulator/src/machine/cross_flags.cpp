#include "machine/cross_flags.h"

#include <algorithm>
#include <cstring>

namespace ascendtile {
namespace {

bool Hears(const CoreIdentity& core, int line) { return core.subBlock == EndOfLine(line, *core.kind); }

int OtherEnd(const CoreIdentity& core, int line) {
  const CoreKind& partner = PartnerOf(*core.kind);
  return CoreIndex(partner, EndOfLine(line, partner));
}

}  // namespace

void GridFlags::Arrive(const CoreKind& kind, int id, uint32_t round, int64_t cores) {
  const std::lock_guard lock(mutex_);
  auto& open = arrivals_[kind.index][id];
  const size_t position = round - Completed(kind, id);
  if (position == open.size()) open.push_back(0);
  if (++open[position] < cores) return;
  open.pop_front();
  completed_[kind.index][id].fetch_add(1, std::memory_order_release);
}

void CrossFlags::Reset(GridFlags& grid, BlockShape shape) {
  grid_ = &grid;
  shape_ = shape;
  std::memset(sets_, 0, sizeof(sets_));
  std::memset(taken_, 0, sizeof(taken_));
}

void CrossFlags::Set(const CoreIdentity& core, int mode, int id, Site site) {
  lastSet_[core.index][id] = site;
  const uint32_t round = sets_[mode][core.index][id]++;
  if (mode == kAcrossGrid) grid_->Arrive(*core.kind, id, round, int64_t(core.blocks) * core.subBlocks);
}

// How many times every one of the block's cores of this kind has set the flag.
uint32_t CrossFlags::SetByAll(const CoreKind& kind, CrossMode mode, int id) const {
  const int first = CoreIndex(kind, 0);
  uint32_t sets = sets_[mode][first][id];
  for (int core = first + 1; core < first + shape_.Of(kind); ++core)
    sets = std::min(sets, sets_[mode][core][id]);
  return sets;
}

uint32_t CrossFlags::DeliveredWithinBlock(const CoreIdentity& core, int id) const {
  const uint32_t fromPeers = core.kind->perBlock > 1 ? SetByAll(*core.kind, kWithinKind, id) : 0;
  return fromPeers + SetByAll(PartnerOf(*core.kind), kBetweenKinds, id);
}

uint32_t CrossFlags::Delivered(const CoreIdentity& core, int id) const {
  if (IsLine(id)) return Hears(core, id) ? sets_[kOnLine][OtherEnd(core, id)][id] : 0;
  return DeliveredWithinBlock(core, id) + grid_->Completed(*core.kind, id);
}

Site CrossFlags::LastSetFor(const CoreIdentity& core, int id) const {
  if (IsLine(id)) return lastSet_[OtherEnd(core, id)][id];
  const int partner = CoreIndex(PartnerOf(*core.kind), 0);
  return lastSet_[sets_[kBetweenKinds][partner][id] ? partner : core.index][id];
}

CrossFlags::Balance CrossFlags::BalanceOf(const CoreIdentity& core, int id) const {
  const uint32_t sets =
      IsLine(id) ? Delivered(core, id) : DeliveredWithinBlock(core, id) + sets_[kAcrossGrid][core.index][id];
  return {sets, taken_[core.index][id], sets ? LastSetFor(core, id) : Site{}};
}

std::string CrossFlags::Describe(const CoreIdentity& core, int id) const {
  std::string text = Format(" waits for %s, which nothing will set: this is its wait number %u",
                            NameOfCrossFlag(id, *core.kind).c_str(), Taken(core, id) + 1);
  if (IsLine(id)) {
    const std::string sender =
        core.kind->Has(PIPE_M) ? Format("vector core %d", OtherEnd(core, id)) : "the cube core";
    return text +
           Format(", and %s set it, as flag %d, ", sender.c_str(), NumberOfFlag(id, PartnerOf(*core.kind))) +
           Times(Delivered(core, id));
  }
  if (sets_[kAcrossGrid][core.index][id] > grid_->Completed(*core.kind, id))
    return text + ", and the flag needs a set from every block, all on the chip at once";
  const bool fromPeers = core.kind->perBlock > 1 && sets_[kWithinKind][core.index][id];
  const CoreKind& senders = fromPeers ? *core.kind : PartnerOf(*core.kind);
  const auto* sets = &sets_[fromPeers ? kWithinKind : kBetweenKinds][CoreIndex(senders, 0)];
  if (senders.perBlock == 1 || shape_.Of(senders) == 1)
    return text + Format(", and the %s core set it ", senders.name) + Times(sets[0][id]);
  text += Format(", and the %s cores set it %u", senders.name, sets[0][id]);
  for (int sender = 1; sender < senders.perBlock; ++sender) text += Format(" and %u", sets[sender][id]);
  return text + " times";
}

void CrossFlags::DescribeUntaken(const CoreIdentity& core, std::vector<Remark>& remarks) const {
  for (int id = 0; id < kCrossIds; ++id) {
    if (IsMessageLine(id) || !IsSet(core, id)) continue;
    remarks.push_back(
        {LastSetFor(core, id),
         Format("%s was set %s, and %s waited for it %s", NameOfCrossFlag(id, *core.kind).c_str(),
                Times(Delivered(core, id)).c_str(), Name(core).c_str(), Times(Taken(core, id)).c_str())});
  }
}

}  // namespace ascendtile
