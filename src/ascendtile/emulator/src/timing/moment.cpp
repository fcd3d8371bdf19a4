#include "timing/moment.h"

namespace ascendtile {
namespace {

constexpr uint32_t kMaxDepth = 512;

}  // namespace

void Moment::Spend(double cycles, Account account) {
  if (cycles <= 0) return;
  time_ += cycles;
  if (last_ && last_->users == 1 && last_->account == account) {
    last_->cycles += cycles;
  } else if (last_ && last_->depth == kMaxDepth) {
    auto* folded = new std::vector<double>(Totals());
    if (!--last_->users) Release(last_);
    last_ = new Stretch{nullptr, folded, cycles, account, 1, 0};
  } else {
    last_ = new Stretch{last_, nullptr, cycles, account, 1, last_ ? last_->depth + 1 : 0};
  }
}

std::vector<double> Moment::Totals() const {
  std::vector<double> totals;
  const auto add = [&](Account account, double cycles) {
    if (account >= totals.size()) totals.resize(account + 1);
    totals[account] += cycles;
  };
  for (const Stretch* at = last_; at; at = at->before) {
    add(at->account, at->cycles);
    if (!at->folded) continue;
    for (Account account = at->folded->size(); account--;) add(account, (*at->folded)[account]);
  }
  return totals;
}

void Moment::Release(Stretch* stretch) {
  do {
    delete stretch->folded;
    delete std::exchange(stretch, stretch->before);
  } while (stretch && !--stretch->users);
}

}  // namespace ascendtile
