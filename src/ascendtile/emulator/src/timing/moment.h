// A point in modelled time that knows the longest path to it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ascendtile {

// What a stretch of time is charged to: a small index, which `Ledger` hands out.
using Account = uint32_t;

// Paths share their beginnings, and long ones are folded into totals, so that a launch of any length
// takes bounded memory. A moment stays on the thread that made it.
class Moment {
 public:
  Moment() = default;
  Moment(const Moment& other) : time_(other.time_), last_(other.last_) {
    if (last_) ++last_->users;
  }
  Moment(Moment&& other) noexcept : time_(other.time_), last_(std::exchange(other.last_, nullptr)) {}
  Moment& operator=(Moment other) noexcept {
    time_ = other.time_;
    std::swap(last_, other.last_);
    return *this;
  }
  ~Moment() {
    if (last_ && !--last_->users) Release(last_);
  }

  // In cycles since the launch began.
  double time() const { return time_; }

  void Spend(double cycles, Account account);
  Moment After(double cycles, Account account) const {
    Moment later = *this;
    later.Spend(cycles, account);
    return later;
  }
  void WaitFor(const Moment& other) {
    if (other.time_ > time_) *this = other;
  }

  // The cycles of the path, by account.
  std::vector<double> Totals() const { return TotalsOf(last_); }

  // Calls `visit(account, cycles)` for the path's last `cycles`. Where little more is known of the path,
  // the oldest stretch that is known takes the rest.
  template <typename Visit>
  void ForEachRecent(double cycles, Visit visit) const {
    int seen = 0;
    for (const Stretch* at = last_; at && cycles > 0; at = at->before) {
      const bool takesRest = at->cycles >= cycles || !at->before || ++seen == kRecent;
      const double part = takesRest ? cycles : at->cycles;
      visit(at->account, part);
      cycles -= part;
    }
  }

 private:
  struct Stretch {
    Stretch* before;
    std::vector<double>* folded;  // The totals of all earlier stretches, in place of `before`.
    double cycles;
    Account account;
    uint32_t users, untilFold;
  };

  static constexpr int kRecent = 12;

  void Fold();
  static std::vector<double> TotalsOf(const Stretch* last);
  static void Release(Stretch* stretch);

  double time_ = 0;
  Stretch* last_ = nullptr;
};

}  // namespace ascendtile
