// The scalar pipe's access to single elements of UB and GM.
#pragma once

#include "ascendtile/framework/traits.h"

namespace ascendtile {

// Each function moves the `bits` bits of element `index` of an operand.
ASCENDTILE_API void ReadScalar(const Operand& from, int64_t index, void* value, uint32_t bits, Site site);
ASCENDTILE_API void WriteScalar(const Operand& to, int64_t index, const void* value, uint32_t bits,
                                Site site);
// Checks the bounds and reads the value, but issues no instruction.
ASCENDTILE_API void PeekScalar(const Operand& from, int64_t index, void* value, uint32_t bits, Site site);

// What `tensor(index)` gives. On the chip it is a plain reference, but this class can tell a read from a
// write. Once it has a name, as in `auto kept = tensor(0)`, it is a copy of the value, as it would be there.
template <typename T>
class ElementReference {
  using Number =
      AscendC::Std::conditional_t<kDTypeOf<T> == DType::kF16 || kDTypeOf<T> == DType::kBF16, float, T>;

 public:
  ElementReference(const Operand& operand, int64_t index, Site site)
      : operand_(operand), index_(index), site_(site) {
    PeekScalar(operand_, index_, &value_, kBitsOf<T>, site_);
  }
  ElementReference(const ElementReference&) = default;

  operator Number() const& { return value_; }
  operator Number() && {
    ReadScalar(operand_, index_, &value_, kBitsOf<T>, site_);
    return value_;
  }

  template <typename U>
  T operator=(U&& value) & {
    return value_ = T(static_cast<U&&>(value));
  }
  template <typename U>
  T operator=(U&& value) && {
    value_ = T(static_cast<U&&>(value));
    WriteScalar(operand_, index_, &value_, kBitsOf<T>, site_);
    return value_;
  }
  T operator=(const ElementReference& other) & { return value_ = other.value_; }
  T operator=(const ElementReference& other) && { return Unnamed() = other.value_; }

#define ASCENDTILE_UPDATE(op)                                        \
  template <typename U>                                              \
  T operator op##=(U&& other)& {                                     \
    return *this = value_ op static_cast<U&&>(other);                \
  }                                                                  \
  template <typename U>                                              \
  T operator op##=(U&& other)&& {                                    \
    return Unnamed() = Number(Unnamed()) op static_cast<U&&>(other); \
  }
  // clang-format off
  ASCENDTILE_UPDATE(+) ASCENDTILE_UPDATE(-) ASCENDTILE_UPDATE(*) ASCENDTILE_UPDATE(/) ASCENDTILE_UPDATE(%)
  ASCENDTILE_UPDATE(&) ASCENDTILE_UPDATE(|) ASCENDTILE_UPDATE(^) ASCENDTILE_UPDATE(<<) ASCENDTILE_UPDATE(>>)
#undef ASCENDTILE_UPDATE

  T operator++() && { return Unnamed() += 1; }
  T operator--() && { return Unnamed() -= 1; }
  T operator++(int) && { const T before = value_; Unnamed() += 1; return before; }
  T operator--(int) && { const T before = value_; Unnamed() -= 1; return before; }
  // clang-format on

 private:
  ElementReference&& Unnamed() { return static_cast<ElementReference&&>(*this); }

  Operand operand_;
  int64_t index_;
  Site site_;
  T value_;
};

// The host's pointer to an address in this core's UB. Any other pointer is returned as it is.
ASCENDTILE_API void* ResolveUbAddress(uint64_t address);
// Where a `__ubuf__` pointer points to, as an address in this core's UB.
ASCENDTILE_API uint32_t UbAddressOf(const void* pointer);

// Every cast to a `__ubuf__` pointer goes through this, since `GetPhyAddr` gives an offset, as on the chip.
struct UbPointer {
  template <typename T>
  explicit UbPointer(T address) : host(ResolveUbAddress((uint64_t)address)) {}
  template <typename T>
  explicit operator T*() const {
    return static_cast<T*>(host);
  }

  void* host;
};

template <typename Pointer, typename T>
inline Pointer UbCast(T address) {
  return Pointer(UbPointer(address));
}

}  // namespace ascendtile
