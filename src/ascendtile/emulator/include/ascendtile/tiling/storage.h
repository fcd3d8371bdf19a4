// Where the tiling macros read and keep their data on the emulator. `device.h` serves the chip.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile::tiling {

// The scalar pipe's read of tiling data in GM. With a null `to` it only checks that the bytes are there.
ASCENDTILE_API void Load(void* to, const void* gm, uint64_t offset, uint64_t bytes, ASCENDTILE_SITE);

// Returns the values of a static build, once it is sure that they fill a struct of `bytes` bytes.
ASCENDTILE_API const uint8_t* RequireBaked(const uint8_t* baked, uint64_t size, uint64_t bytes, Site site);

// A copy on pages of its own, which trap once it is closed. With a null `from` it is not filled.
struct Slot;
ASCENDTILE_API Slot* OpenSlot(const void** data, const void* from, uint64_t bytes, const char* name,
                              Site site);
ASCENDTILE_API void CloseSlot(Slot* slot);

template <typename T>
const T* PointTo(const void* gm, ASCENDTILE_SITE) {
  Load(nullptr, gm, 0, sizeof(T), site);
  return static_cast<const T*>(gm);
}

template <typename Struct, size_t kSize>
const uint8_t* Baked(const uint8_t (&baked)[kSize], ASCENDTILE_SITE) {
  return RequireBaked(baked, kSize, sizeof(Struct), site);
}

inline void Copy(void* to, const void* from, uint64_t bytes) { __builtin_memcpy(to, from, bytes); }

// Stands for a local variable whose address is handed out, so that a use after its scope is caught.
template <typename T>
class Local {
 public:
  Local(const void* from, const char* name, ASCENDTILE_SITE)
      : slot_(OpenSlot(&data_, from, sizeof(T), name, site)) {}
  ~Local() { CloseSlot(slot_); }
  Local(const Local&) = delete;

  const T* Get() const { return static_cast<const T*>(data_); }

  struct Holder {
    T value;
  };
  Holder& Held() const { return *static_cast<Holder*>(const_cast<void*>(data_)); }

 private:
  const void* data_;
  Slot* slot_;
};

}  // namespace ascendtile::tiling

// BiSheng's way to make a constant struct of tiling data from its bytes.
template <typename T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
  struct {
    uint8_t bytes[sizeof(T)];
  } copy{};
  for (size_t at = 0; at < sizeof(T); ++at) copy.bytes[at] = bytes[at];
  return __builtin_bit_cast(T, copy);
}

// A structured binding names the copy as a reference would, but its `decltype` is the plain type, as in CANN.
// Before version 16, Clang does not let a lambda capture one.
#if defined(__clang__) && __clang_major__ < 16
#define ASCENDTILE_BIND(name, holder) auto& name = holder.value
#else
#define ASCENDTILE_BIND(name, holder) auto& [name] = holder
#endif

#define ASCENDTILE_VARIABLE(Type, name)                                               \
  const ::ascendtile::tiling::Local<Type> ascendtile_variable_##name(nullptr, #name); \
  ASCENDTILE_BIND(name, ascendtile_variable_##name.Held())
