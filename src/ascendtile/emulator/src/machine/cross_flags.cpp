#include "machine/cross_flags.h"

#include <algorithm>
#include <cstring>

namespace ascendtile {

void GridFlags::Arrive(bool isCube, int id, uint32_t round, int64_t cores) {
  const std::lock_guard lock(mutex_);
  auto& open = arrivals_[isCube][id];
  const size_t position = round - Completed(isCube, id);
  if (position == open.size()) open.push_back(0);
  if (++open[position] < cores) return;
  open.pop_front();
  completed_[isCube][id].fetch_add(1, std::memory_order_release);
}

void CrossFlags::Reset(GridFlags& grid, int vectorCores) {
  grid_ = &grid;
  vectorCores_ = vectorCores;
  std::memset(sets_, 0, sizeof(sets_));
  std::memset(taken_, 0, sizeof(taken_));
}

void CrossFlags::Set(const CoreIdentity& core, int mode, int id, Site site) {
  lastSet_[CoreIndex(core)][id] = site;
  const uint32_t round = sets_[mode][CoreIndex(core)][id]++;
  if (mode == 0) grid_->Arrive(core.isCube, id, round, int64_t(core.blocks) * core.subBlocks);
}

uint32_t CrossFlags::DeliveredWithinBlock(const CoreIdentity& core, int id) const {
  const auto byAllVectorCores = [&](int mode) {
    return std::min(sets_[mode][0][id], sets_[mode][vectorCores_ > 1][id]);
  };
  return core.isCube ? byAllVectorCores(2) : sets_[2][kCube][id] + byAllVectorCores(1);
}

uint32_t CrossFlags::Delivered(const CoreIdentity& core, int id) const {
  return DeliveredWithinBlock(core, id) + grid_->Completed(core.isCube, id);
}

Site CrossFlags::LastSetFor(const CoreIdentity& core, int id) const {
  const int sender = core.isCube ? 0 : kCube;
  return lastSet_[sets_[2][sender][id] ? sender : CoreIndex(core)][id];
}

CrossFlags::Balance CrossFlags::BalanceOf(const CoreIdentity& core, int id) const {
  const uint32_t sets = DeliveredWithinBlock(core, id) + sets_[0][CoreIndex(core)][id];
  return {sets, taken_[CoreIndex(core)][id], sets ? LastSetFor(core, id) : Site{}};
}

std::string CrossFlags::Describe(const CoreIdentity& core, int id, const std::string& label) const {
  const int self = CoreIndex(core);
  std::string text =
      Format("%s waits for cross-core flag %d, which nothing will set: this is its wait number %u",
             label.c_str(), id, taken_[self][id] + 1);
  if (sets_[0][self][id] > grid_->Completed(core.isCube, id)) {
    return text + ", and the flag needs a set from every block, all on the chip at once";
  }
  if (!core.isCube && !sets_[1][self][id])
    return text + ", and the cube core set it " + Times(sets_[2][kCube][id]);
  const auto& sets = sets_[core.isCube ? 2 : 1];
  if (vectorCores_ == 1) return text + ", and the vector core set it " + Times(sets[0][id]);
  return text + Format(", and the vector cores set it %u and %u times", sets[0][id], sets[1][id]);
}

void CrossFlags::DescribeUntaken(const CoreIdentity& core, std::vector<Remark>& remarks) const {
  const int self = CoreIndex(core);
  for (int id = 0; id < kFlagIds; ++id) {
    if (!IsSet(core, id)) continue;
    remarks.push_back({LastSetFor(core, id), Format("cross-core flag %d was set %s, and %s waited for it %s",
                                                    id, Times(Delivered(core, id)).c_str(),
                                                    Name(core).c_str(), Times(taken_[self][id]).c_str())});
  }
}

}  // namespace ascendtile
