// Typed views of on-chip and global memory.
#pragma once

#include "ascendtile/framework/scalars.h"

namespace AscendC {

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  SHM = SPM,
  TSCM,
  C2PIPE2GM,
  C2PIPE2LOCAL,
  MAX
};
using QuePosition = TPosition;

}  // namespace AscendC

namespace ascendtile {

constexpr Space SpaceOf(AscendC::TPosition position) {
  using AscendC::TPosition;
  switch (position) {
    case TPosition::VECIN:
    case TPosition::VECOUT:
    case TPosition::VECCALC:
      return Space::kUb;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::SPM:
    case TPosition::TSCM:
      return Space::kL1;
    case TPosition::A2:
      return Space::kL0A;
    case TPosition::B2:
      return Space::kL0B;
    case TPosition::CO1:
      return Space::kL0C;
    case TPosition::C2:
      return Space::kBt;
    case TPosition::C2PIPE2GM:
      return Space::kFb;
    default:
      return Space::kGm;
  }
}

// The scalar pipe's accesses to `bytes` bytes at `offset` bytes past an operand.
ASCENDTILE_API void ReadScalar(const Operand& from, int64_t offset, void* value, uint32_t bytes, Site site);
ASCENDTILE_API void WriteScalar(const Operand& to, int64_t offset, const void* value, uint32_t bytes,
                                Site site);

// What local and global tensors share. `Index` is signed, so a negative index is reported as one.
template <typename T, typename Index>
class Tensor {
 public:
  using PrimType = T;

  T GetValue(Index index, ASCENDTILE_SITE) const {
    T value;
    ReadScalar(operand, Offset(index), &value, sizeof(T), site);
    return value;
  }

  void SetValue(Index index, T value, ASCENDTILE_SITE) const {
    WriteScalar(operand, Offset(index), &value, sizeof(T), site);
  }

  Operand operand{0, 0, 0, Space::kGm, kDTypeOf<T>};

 protected:
  static int64_t Offset(Index index) { return int64_t(index) * int64_t(sizeof(T)); }
};

}  // namespace ascendtile

namespace AscendC {

template <typename T>
class LocalTensor : public ascendtile::Tensor<T, int32_t> {
 public:
  LocalTensor() = default;
  LocalTensor(TPosition position, uint32_t address, uint32_t count) : position_(position) {
    this->operand = {address, address, uint32_t(count * sizeof(T)), ascendtile::SpaceOf(position),
                     ascendtile::kDTypeOf<T>};
  }

  LocalTensor operator[](uint32_t index) const {
    LocalTensor moved = *this;
    moved.operand.address += this->Offset(index);
    return moved;
  }

  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    LocalTensor<U> view(position_, 0, 0);
    view.operand = this->operand;
    view.operand.dtype = ascendtile::kDTypeOf<U>;
    return view;
  }

  uint32_t GetSize() const {
    return (this->operand.origin + this->operand.bytes - this->operand.address) / sizeof(T);
  }
  uint64_t GetPhyAddr() const { return this->operand.address; }
  int32_t GetPosition() const { return int32_t(position_); }

 private:
  TPosition position_ = TPosition::MAX;
};

template <typename T>
class GlobalTensor : public ascendtile::Tensor<T, int64_t> {
 public:
  // The chip ignores `count`; accesses are checked against the real allocation instead.
  void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
    this->operand.address = this->operand.origin = reinterpret_cast<uint64_t>(buffer);
    count_ = count;
  }

  GlobalTensor operator[](uint64_t index) const {
    GlobalTensor moved = *this;
    moved.operand.address += this->Offset(index);
    moved.count_ -= index;
    return moved;
  }

  T* GetPhyAddr(uint64_t index = 0) const { return reinterpret_cast<T*>(this->operand.address) + index; }
  uint64_t GetSize() const { return count_; }

 private:
  uint64_t count_ = 0;
};

}  // namespace AscendC
