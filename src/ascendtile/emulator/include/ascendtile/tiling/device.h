// Where the tiling macros read and keep their data on the chip. The emulator never includes this:
// `compile_ascendc` puts it, and then `macros.h`, in front of a source that goes to BiSheng.
#pragma once

namespace ascendtile_tiling {

template <typename Bytes>
__aicore__ inline void Copy(void* to, Bytes from, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; ++at) static_cast<uint8_t*>(to)[at] = from[at];
}

template <typename Pointer>
__aicore__ inline void Load(void* to, Pointer gm, uint64_t offset, uint64_t bytes) {
  Copy(to, (__gm__ const uint8_t*)gm + offset, bytes);
}

template <typename T, typename Pointer>
__aicore__ inline __gm__ const T* PointTo(Pointer gm) {
  return (__gm__ const T*)gm;
}

template <typename Struct>
__aicore__ inline const uint8_t* Baked(const uint8_t* baked) {
  return baked;
}

template <typename T>
class Local {
 public:
  template <typename Bytes>
  __aicore__ inline Local(Bytes from, const char*) {
    Copy(&value_, from, sizeof(T));
  }
  __aicore__ inline const T* Get() const { return &value_; }

 private:
  T value_;
};

}  // namespace ascendtile_tiling

#define ASCENDTILE_VARIABLE(Type, name) Type name
#define ASCENDTILE_TILING ascendtile_tiling
