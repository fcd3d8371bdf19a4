// A queue in bounded memory, for what the sets of a flag pass to its waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ascendtile {

// The chip counts no more than 15 sets, and the checker reports a kernel that needs more. Far beyond that
// number, the queue stops growing, and its newest item stands for all the items that did not fit.
template <typename T>
class BoundedQueue {
 public:
  bool empty() const { return next_ == items_.size(); }
  T& front() { return items_[next_]; }

  void push_back(T item) {
    if (items_.size() - next_ < kLimit) return items_.push_back(std::move(item));
    items_.back() = std::move(item);
    ++surplus_;
  }

  void pop_front() {
    if (surplus_ && next_ + 1 == items_.size()) return void(--surplus_);
    if (++next_ < items_.size() && next_ < kLimit) return;
    items_.erase(items_.begin(), items_.begin() + std::exchange(next_, 0));
  }

  void clear() {
    items_.clear();
    next_ = surplus_ = 0;
  }

 private:
  static constexpr size_t kLimit = 1 << 14;

  std::vector<T> items_;
  size_t next_ = 0;
  uint64_t surplus_ = 0;
};

}  // namespace ascendtile
