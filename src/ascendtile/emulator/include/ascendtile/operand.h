// What every call hands to the runtime: where its operands are, and which line made it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ASCENDTILE_API __attribute__((visibility("default")))

// The last parameter of each call. Callers leave it out, and so pass their own line.
#define ASCENDTILE_SITE ::ascendtile::Site site = ::ascendtile::Site::Here()

namespace ascendtile {

struct Site {
  const char* file;
  int line;

  static constexpr Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// An argument that notes its caller's line, for operators and variadic calls, which can have no
// default parameter.
template <typename T>
struct Located {
  Located(T value, ASCENDTILE_SITE) : value(value), site(site) {}
  T value;
  Site site;
};

enum class Space : uint8_t { kGm, kUb, kL1, kL0A, kL0B, kL0C, kBt, kFb, kL0AMx, kL0BMx, kSsbuf };
constexpr int kSpaceCount = 11;

enum class DType : uint8_t {
  kOther,
  kBool,
  kI4,
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kF8E4M3,
  kF8E5M2,
  kF8E8M0,
  kHiF8,
  kF4E2M1,
  kF4E1M2,
  kC32,
  kC64
};
constexpr int kDTypeCount = int(DType::kC64) + 1;

// A position in a tensor. In GM the addresses are host pointers; elsewhere they are byte offsets.
struct Operand {
  uint64_t address;
  uint64_t origin;  // Where the tensor began, before any indexing.
  uint32_t bytes;   // The size of a local tensor, from its origin.
  Space space;
  DType dtype;
  bool bypassesL2 = false;
  uint8_t buffer = 0;  // The checker's number for the `InitBuffer` buffer that the tensor came from, or 0.
};

// Attributes all later calls of this core to `site`, whatever line they come from, so that a helper's
// instructions are reported at its caller. A site with a null file ends the pinning. Returns what was pinned
// before.
ASCENDTILE_API Site PinSite(Site site);

// The line of the call that returns to `returnAddress`, if the build left a note of it there. Otherwise it is
// the last line that this core was seen at.
ASCENDTILE_API Site SiteOfCall(const void* returnAddress);

// Pins a library function's caller while it runs, unless an outer caller is pinned already.
class CallerScope {
 public:
  explicit CallerScope(Site site) : outer_(PinSite(site)) {
    if (outer_.file) PinSite(outer_);
  }
  ~CallerScope() { PinSite(outer_); }
  CallerScope(const CallerScope&) = delete;

 private:
  Site outer_;
};

}  // namespace ascendtile
