#include "timing/moment.h"

namespace ascendtile {
namespace {

// Paths are folded this often, so that they stay in the host's cache, or less often if totals are long.
constexpr uint32_t kFoldEvery = 48, kAccountsPerStretch = 8;

}  // namespace

void Moment::Spend(double cycles, Account account) {
  if (cycles <= 0) return;
  time_ += cycles;
  if (last_ && last_->users == 1 && last_->account == account) {
    last_->cycles += cycles;
    return;
  }
  if (last_ && !last_->untilFold) Fold();
  last_ = new Stretch{last_, nullptr, cycles, account, 1, last_ ? last_->untilFold - 1 : kFoldEvery};
}

// The latest stretches stay, for `ForEachRecent`. Other paths through the same ones gain too.
void Moment::Fold() {
  Stretch* oldest = last_;
  for (int kept = 1; kept < kRecent && oldest->before; ++kept) oldest = oldest->before;
  if (Stretch* before = std::exchange(oldest->before, nullptr)) {
    oldest->folded = new std::vector<double>(TotalsOf(before));
    if (!--before->users) Release(before);
  }
  last_->untilFold = kFoldEvery + (oldest->folded ? oldest->folded->size() / kAccountsPerStretch : 0);
}

std::vector<double> Moment::TotalsOf(const Stretch* last) {
  const Stretch* first = last;
  while (first && first->before) first = first->before;
  std::vector<double> totals = first && first->folded ? *first->folded : std::vector<double>();
  for (const Stretch* at = last; at; at = at->before) {
    if (at->account >= totals.size()) totals.resize(at->account + 1);
    totals[at->account] += at->cycles;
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
