// Typed views of on-chip and global memory.
#pragma once

#include "ascendtile/framework/elements.h"
#include "ascendtile/framework/layout.h"
#include "ascendtile/framework/shape_info.h"

namespace AscendC {

using TBufHandle = uint8_t*;
using TTagType = int32_t;

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

struct TBuffAddr {
  uint32_t dataLen, bufferAddr;
  TBufHandle bufferHandle;
  uint8_t logicPos;
  // As `Operand::buffer`. It is not taken from the handle, which kernels that fill this struct leave unset.
  uint8_t ascendtileBuffer = 0;
};

}  // namespace AscendC

namespace ascendtile {

// The tag of the buffer that a tensor came from.
ASCENDTILE_API AscendC::TTagType& UserTag(AscendC::TBufHandle buffer, const char* call, Site site);

ASCENDTILE_API void PrintByBlock(const Operand& tensor, uint32_t count, Site site);
// Returns 0 if the file was written.
ASCENDTILE_API int32_t SaveToFile(const Operand& tensor, uint32_t bytes, const char* path, Site site);

// Gives a tensor of a `TensorTrait` its layout.
template <typename T>
class TraitHolder {};

template <typename T, AscendC::TPosition position, typename Layout>
class TraitHolder<AscendC::TensorTrait<T, position, Layout>> {
  using Trait = AscendC::TensorTrait<T, position, Layout>;

 public:
  Trait& GetTensorTrait() { return trait_; }
  const Trait& GetTensorTrait() const { return trait_; }
  void SetTensorTrait(const Trait& trait) { trait_ = trait; }
  const Layout& GetLayout() const { return trait_.GetLayout(); }
  auto GetShape() const { return trait_.GetShape(); }
  auto GetStride() const { return trait_.GetStride(); }

 private:
  Trait trait_;
};

// Kernels read and write `address_`, a member of CANN's tensors. The toolchain turns it into a call of
// `Address`, which lends a copy and takes back any change at the end of the statement.
template <typename Owner, typename Value>
struct AddressLoan {
  Owner* owner = nullptr;
  Value value = {};

  ~AddressLoan() {
    if (owner) owner->ChangeAddress(value);
  }
};

// What local and global tensors share. `Index` is signed, so a negative index is reported as one.
template <typename T, typename Index>
class Tensor : public TraitHolder<T> {
 public:
  using PrimType = AscendC::Std::remove_const_t<AscendC::PrimT<T>>;

  PrimType GetValue(Index index, ASCENDTILE_SITE) const {
    PrimType value;
    ReadScalar(operand, index, &value, kBits, site);
    return value;
  }
  template <typename U = PrimType>
  void SetValue(Index index, U value, ASCENDTILE_SITE) const {
    const PrimType element = PrimType(value);
    WriteScalar(operand, index, &element, kBits, site);
  }
  ElementReference<PrimType> operator()(Index index, ASCENDTILE_SITE) const { return {operand, index, site}; }

  void SetShapeInfo(const AscendC::ShapeInfo& info, ASCENDTILE_SITE) { shape = KeepShape(info, site); }
  AscendC::ShapeInfo GetShapeInfo() const { return shape ? *shape : AscendC::ShapeInfo(); }

  Operand operand{0, 0, 0, Space::kGm, kDTypeOf<PrimType>};
  const AscendC::ShapeInfo* shape = nullptr;

 protected:
  static constexpr uint32_t kBits = kBitsOf<PrimType>;
  static int64_t Offset(int64_t index) { return kBits < 8 ? index >> 1 : index * int64_t(sizeof(PrimType)); }
};

}  // namespace ascendtile

namespace AscendC {

template <typename T>
class LocalTensor : public ascendtile::Tensor<T, int32_t> {
 public:
  LocalTensor() = default;
  LocalTensor(TPosition position, uint32_t address, uint32_t count) {
    SetAddr({uint32_t(this->Offset(count)), address, nullptr, uint8_t(position)});
  }
  // The next two constructors are for a `TensorTrait`.
  template <typename Trait = T, size_t count = Trait::LiteLayoutType::size>
  LocalTensor(uint32_t address) : LocalTensor(Trait::tPos, address, count) {}
  template <typename Trait = T>
  LocalTensor(uint32_t address, const typename Trait::LiteLayoutType& layout)
      : LocalTensor(Trait::tPos, address, layout.GetSize()) {
    this->SetTensorTrait(layout);
  }

  LocalTensor operator[](uint32_t index) const {
    LocalTensor moved = *this;
    moved.operand.address += this->Offset(int32_t(index));
    return moved;
  }

  // `dst = a + b` and the like; see `vector/operators.h`.
  template <typename Expression, typename = typename Expression::IsTensorExpression>
  void operator=(const Expression& expression) const {
    expression.AssignTo(this->operand, GetSize());
  }

  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    LocalTensor<U> view;
    view.Alias(*this);
    return view;
  }

  template <typename U>
  void SetAddrWithOffset(const LocalTensor<U>& source, uint32_t offset) {
    Alias(source[offset]);
    SetBufferLen(source.GetLength());
  }
  void SetAddr(const TBuffAddr& at) {
    position_ = TPosition(at.logicPos);
    this->operand = {at.bufferAddr, at.bufferAddr, at.dataLen, ascendtile::SpaceOf(position_),
                     ascendtile::kDTypeOf<PrimT<T>>};
    this->operand.buffer = at.ascendtileBuffer;
    buffer_ = at.bufferHandle;
    end_ = at.bufferAddr + at.dataLen;
  }

  void InitBuffer(uint32_t address, uint32_t count) {
    SetAddr({uint32_t(this->Offset(count)), address, nullptr, uint8_t(position_)});
  }
  TBuffAddr Address() const {
    return {GetLength(), uint32_t(this->operand.address), buffer_, uint8_t(position_), this->operand.buffer};
  }
  TBuffAddr& Address(ascendtile::AddressLoan<LocalTensor, TBuffAddr>&& loan = {}) {
    loan.owner = this;
    return loan.value = static_cast<const LocalTensor*>(this)->Address();
  }
  void ChangeAddress(const TBuffAddr& at) {
    if (at.dataLen != GetLength() || at.bufferAddr != this->operand.address || at.bufferHandle != buffer_ ||
        at.logicPos != uint8_t(position_))
      SetAddr(at);
  }

  uint32_t GetLength() const { return end_ - uint32_t(this->operand.address); }
  uint32_t GetSize() const { return uint64_t(GetLength()) * 8 / this->kBits; }
  // Shortening a tensor does not reduce the memory that it may access.
  void SetBufferLen(uint32_t bytes) {
    end_ = this->operand.address + bytes;
    if (end_ > this->operand.origin + this->operand.bytes) this->operand.bytes = end_ - this->operand.origin;
  }
  void SetSize(uint32_t count) { SetBufferLen(this->Offset(count)); }

  uint64_t GetPhyAddr(uint32_t index = 0) const { return this->operand.address + this->Offset(index); }
  int32_t GetPosition() const { return int32_t(position_); }
  TBufHandle GetBufferHandle() const { return buffer_; }

  void SetUserTag(TTagType tag, ASCENDTILE_SITE) { ascendtile::UserTag(buffer_, "SetUserTag", site) = tag; }
  TTagType GetUserTag(ASCENDTILE_SITE) const { return ascendtile::UserTag(buffer_, "GetUserTag", site); }

  // CANN has `Print` and `ToFile` only in its CPU debug mode.
  void Print(ASCENDTILE_SITE) const { Print(GetSize(), site); }
  void Print(uint32_t count, ASCENDTILE_SITE) const { ascendtile::PrintByBlock(this->operand, count, site); }
  int32_t ToFile(const char* path, ASCENDTILE_SITE) const {
    return ascendtile::SaveToFile(this->operand, GetLength(), path, site);
  }
  template <typename String, typename = decltype(String().c_str())>
  int32_t ToFile(const String& path, ASCENDTILE_SITE) const {
    return ToFile(path.c_str(), site);
  }

 private:
  template <typename>
  friend class LocalTensor;

  template <typename U>
  void Alias(const LocalTensor<U>& source) {
    this->operand = source.operand;
    this->operand.dtype = ascendtile::kDTypeOf<PrimT<T>>;
    buffer_ = source.buffer_;
    end_ = source.end_;
    position_ = source.position_;
  }

  TBufHandle buffer_ = nullptr;
  uint32_t end_ = 0;
  TPosition position_ = TPosition::MAX;
};

template <typename T>
class GlobalTensor : public ascendtile::Tensor<T, int64_t> {
 public:
  // The chip ignores `count`; accesses are checked against the real allocation instead.
  void SetGlobalBuffer(PrimT<T>* buffer, uint64_t count = 0) {
    this->operand.address = this->operand.origin = reinterpret_cast<uint64_t>(buffer);
    this->operand.bypassesL2 = false;  // On the chip the hint is part of the address.
    count_ = count;
  }

  // As in CANN, the result keeps the size of the whole tensor.
  GlobalTensor operator[](uint64_t index) const {
    GlobalTensor moved = *this;
    moved.operand.address += this->Offset(index);
    return moved;
  }

  template <typename U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> view;
    view.SetGlobalBuffer(reinterpret_cast<PrimT<U>*>(GetPhyAddr()),
                         count_ * this->kBits / ascendtile::kBitsOf<PrimT<U>>);
    view.operand.origin = this->operand.origin;
    view.operand.bypassesL2 = this->operand.bypassesL2;
    return view;
  }

  PrimT<T>* GetPhyAddr(uint64_t index = 0) const {
    return reinterpret_cast<PrimT<T>*>(this->operand.address + this->Offset(index));
  }
  uint64_t GetSize() const { return count_; }

  PrimT<T>* Address() const { return GetPhyAddr(); }
  PrimT<T>*& Address(ascendtile::AddressLoan<GlobalTensor, PrimT<T>*>&& loan = {}) {
    loan.owner = this;
    return loan.value = GetPhyAddr();
  }
  void ChangeAddress(PrimT<T>* address) {
    if (address != GetPhyAddr()) SetGlobalBuffer(address, count_);
  }

  // L2 is coherent, so bypassing it changes only the time.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode mode) {
    this->operand.bypassesL2 = mode == CacheMode::CACHE_MODE_DISABLE;
  }

 private:
  uint64_t count_ = 0;
};

}  // namespace AscendC

namespace ascendtile {

template <typename T>
inline AscendC::GlobalTensor<T> TensorAt(T* address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return tensor;
}

}  // namespace ascendtile
