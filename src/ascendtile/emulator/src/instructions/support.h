// Which products have each call, and in which dtypes. `emulator/support_table.py` defines the tables, from
// those of `hardware/calls.py`.
#pragma once

#include <atomic>
#include <string>

#include "machine/names.h"

namespace ascendtile {

// The dtypes of a call: one, a conversion's source and result, or a matrix product's factors and result.
struct Signature {
  constexpr Signature(DType only) : dtypes{only, only, only}, count(1) {}
  constexpr Signature(DType from, DType to) : dtypes{from, to, to}, count(2) {}
  constexpr Signature(DType a, DType b, DType c) : dtypes{a, b, c}, count(3) {}

  constexpr bool IsAlike() const { return dtypes[0] == dtypes[1] && dtypes[1] == dtypes[2]; }
  // The count, and then a byte for each dtype.
  constexpr uint32_t Packed() const {
    uint32_t packed = count;
    for (int at = 0; at < count; ++at) packed = packed << 8 | int(dtypes[at]);
    return packed;
  }

  DType dtypes[3];
  uint8_t count;
};

extern const uint32_t kMixedSignatures[];

// What one product takes in one call.
struct Signatures {
  uint32_t alike;                 // A bit for each dtype that all the operands may have.
  uint16_t mixedBegin, mixedEnd;  // Its other signatures, in `kMixedSignatures`.

  bool Any() const { return alike || mixedEnd > mixedBegin; }
  bool Has(Signature signature) const {
    if (signature.IsAlike()) return alike >> int(signature.dtypes[0]) & 1;
    const uint32_t packed = signature.Packed();
    for (int at = mixedBegin; at < mixedEnd; ++at)
      if (kMixedSignatures[at] == packed) return true;
    return false;
  }
};

constexpr int kProductCount = 5;

// The two levels of the API use some of the same names.
enum class Level : bool { kBasic, kHigh };

struct CallSupport {
  const char* name;
  bool isHighLevel;
  Signatures on[kProductCount];
};

extern const char* const kProductTitles[kProductCount];
extern const uint8_t kProductOfCore[][kCoreKindCount];  // By architecture, and by kind of core.
// The first row stands for every call that is not listed. It has all the dtypes of each product.
extern const CallSupport kCalls[];
extern const int kCallCount;

// Finds the rows of calls by the addresses of their names, so that a call costs one comparison.
class CallFinder {
 public:
  static const CallSupport& Find(const char* name, Level level) {
    const uint64_t key = uint64_t(uintptr_t(name)) << 1 | int(level);
    std::atomic<uint64_t>& slot = slots_[key * 0x9e3779b97f4a7c15 >> (64 - kSlotBits)];
    const uint64_t held = slot.load(std::memory_order_relaxed);
    if (held >> kRowBits == key) return kCalls[held & ((1 << kRowBits) - 1)];
    const int row = Search(name, level);
    slot.store(key << kRowBits | row, std::memory_order_relaxed);
    return kCalls[row];
  }
  // A kernel's library may hold other names where one that was unloaded held its own.
  static void Forget();

 private:
  static constexpr int kSlotBits = 9, kRowBits = 12;
  static int Search(const char* name, Level level);

  static inline std::atomic<uint64_t> slots_[1 << kSlotBits];
};

// How a refusal ends: " on this chip (Ascend 310P); the Ascend 950 has it". Without a signature, it names
// the products that have the call at all.
std::string OnThisChip(const CallSupport& call, int product, const Signature* signature);

}  // namespace ascendtile
