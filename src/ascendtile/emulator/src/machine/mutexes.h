// The mutexes through which the pipes of one core take turns with a buffer.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

// Pipes get a mutex in the order in which their locks were issued.
class Mutexes {
 public:
  void Reset() {
    if (isUsed_) *this = {};
  }
  // Call this just before a lock or an unlock is issued. A lock's parameter is how many unlocks it awaits.
  void Admit(Instruction& record) {
    isUsed_ = true;
    record.SetParams(issued_[record.flag.id] += record.kind == Kind::kUnlock);
  }
  bool Hold(const Instruction& lock) const { return fired_[lock.flag.id] < lock.Params<uint32_t>(); }
  void Fire(const Instruction& unlock) { ++fired_[unlock.flag.id]; }

 private:
  uint32_t issued_[kMutexIds] = {}, fired_[kMutexIds] = {};
  bool isUsed_ = false;
};

}  // namespace ascendtile
