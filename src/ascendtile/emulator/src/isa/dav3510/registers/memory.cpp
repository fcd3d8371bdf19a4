// The aligned loads and stores, with their distributions.
#include "isa/dav3510/registers/memory.h"

#include <cinttypes>

#include "isa/dav3510/registers/masks.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

constexpr Loss kBeyondUb{ErrorKind::kOutOfBounds, "reads", " past the end of UB, and uses those lanes",
                         "mask those lanes off"};

enum class Shape : uint8_t { kPlain, kBlock, kOne, kDoubled, kEvens, kWidened, kQuadrupled, kToBlocks, kTwo };

// How memory's elements of `width` bytes lie in the register.
struct Distribution {
  Shape shape;
  uint32_t width;
};

// clang-format off
constexpr Distribution kLoads[] = {
    {Shape::kPlain, 0},    {Shape::kBlock, 32},
    {Shape::kOne, 1},      {Shape::kOne, 2},      {Shape::kOne, 4},
    {Shape::kDoubled, 1},  {Shape::kDoubled, 2},
    {Shape::kEvens, 1},    {Shape::kEvens, 2},
    {Shape::kWidened, 1},  {Shape::kWidened, 2},  {Shape::kWidened, 4}, {Shape::kQuadrupled, 1},
    {Shape::kToBlocks, 2}, {Shape::kToBlocks, 4},
    {Shape::kTwo, 1},      {Shape::kTwo, 2},      {Shape::kTwo, 4},
};
constexpr Distribution kStores[] = {
    {Shape::kPlain, 0},   {Shape::kPlain, 1},   {Shape::kPlain, 2},   {Shape::kPlain, 4},
    {Shape::kOne, 1},     {Shape::kOne, 2},     {Shape::kOne, 4},
    {Shape::kWidened, 1}, {Shape::kWidened, 2}, {Shape::kWidened, 4}, {Shape::kQuadrupled, 1},
    {Shape::kTwo, 1},     {Shape::kTwo, 2},     {Shape::kTwo, 4},
};
// clang-format on

// The bytes of UB that go with one register.
uint32_t BytesOf(Distribution distribution) {
  switch (distribution.shape) {
    case Shape::kBlock:
    case Shape::kOne:
      return distribution.width;
    case Shape::kDoubled:
    case Shape::kWidened:
      return kRegisterBytes / 2;
    case Shape::kQuadrupled:
      return kRegisterBytes / 4;
    case Shape::kToBlocks:
      return kRegisterBytes / kBlockBytes * distribution.width;
    default:
      return kRegisterBytes;
  }
}

void RequireRegisters(const Operation& op, Distribution distribution, Vector vector, const Register* second) {
  if ((distribution.shape == Shape::kTwo) != bool(second))
    op.Refuse(second ? "of two registers needs an interleaved distribution"
                     : "needs two registers for this distribution");
  op.RequireType(vector, {vector.dtype});
  if (second) op.RequireSingle(vector);
}

Register Distributed(const Operation& op, const Register& loaded, Distribution distribution) {
  static const ByteMap kBlocks = MapOf([](uint32_t byte) { return byte % kBlockBytes; }, true);
  static const ByteMap kToBlocks[] = {
      MapOf([](uint32_t byte) { return byte / kBlockBytes * 2 + byte % 2; }, true),
      MapOf([](uint32_t byte) { return byte / kBlockBytes * 4 + byte % 4; }, true)};
  const uint32_t width = distribution.width;
  switch (distribution.shape) {
    case Shape::kBlock:
      return Picked(op, loaded, kBlocks);
    case Shape::kOne:
      return Repeated(op, loaded, 0, width);
    case Shape::kDoubled:
      return Interleaved(op, loaded, loaded, width, false);
    case Shape::kWidened:
      return Interleaved(op, loaded, kZeros, width, false);
    case Shape::kQuadrupled:
      return Interleaved(op, Interleaved(op, loaded, kZeros, 1, false), kZeros, 2, false);
    default:
      return Picked(op, loaded, kToBlocks[width / 4]);
  }
}

void StoreUnderMask(const Operation& op, int64_t address, Register value, const Mask& mask, uint32_t lane,
                    uint32_t kept, const void* holder) {
  value.source = UnderMask(op, value, mask, lane);
  ByteSet active = BitsOf(mask).Lanes(lane);
  for (; lane > kept; lane /= 2) {
    value = Deinterleaved(op, value, kZeros, lane / 2, false);
    const uint32_t end = active.End();
    active = active == ByteSet::Prefix(end)
                 ? ByteSet::Prefix(end / 2)
                 : BitsOf(AsMask(
                       Deinterleaved(op, AsRegister(MaskOf(active, kConstant)), kZeros, lane / 2, false)));
  }
  Write(op, address, value, active, holder);
}

}  // namespace

int64_t AddressOf(const Operation& op, const void* pointer, uint32_t alignment) {
  // A pointer that no cast has resolved still holds the address.
  const int64_t raw = intptr_t(pointer), address = int32_t(raw) == raw ? raw : raw - intptr_t(op.function.ub);
  if (std::abs(address) > INT32_MAX)
    op.Fail(ErrorKind::kOutOfBounds, "was given a pointer that is not into UB");
  if (address & (alignment - 1))
    op.Fail(ErrorKind::kMisaligned,
            Format("needs a %u-byte aligned UB address, not %" PRId64, alignment, address));
  return address;
}

void RequireInUb(const Operation& op, Span bytes, bool writes) {
  if (bytes.begin >= 0 && bytes.end <= op.function.capacity) return;
  op.function.core.NeedResults();
  op.Fail(ErrorKind::kOutOfBounds,
          Format("%s bytes %" PRId64 " to %" PRId64 " of UB, which has %u", writes ? "writes" : "reads",
                 bytes.begin, bytes.end, op.function.capacity));
}

Register Read(const Operation& op, int64_t address, uint32_t bytes, const void* holder) {
  Function& function = op.function;
  // CANN keeps the end of UB for itself. A load may run into that part, as long as it uses none of it.
  if (address < 0 || address + bytes > function.capacity + kReservedUbBytes)
    RequireInUb(op, {address, address + bytes}, false);
  const uint32_t inside = std::clamp<int64_t>(function.capacity - address, 0, bytes);
  Register loaded;
  if (address + kRegisterBytes <= function.capacity) {
    std::memcpy(loaded.bytes, function.ub + address, kRegisterBytes);
  } else {
    loaded = kZeros;
    if (inside) std::memcpy(loaded.bytes, function.ub + address, inside);
  }
  if (inside) function.Touch({address, address + inside});
  loaded.source = kConstant;
  if (!op.isFollowed()) return loaded;
  const ByteSet present = ByteSet::Prefix(inside);
  const Source beyond = inside < bytes ? function.Undefined(~present, kBeyondUb) : kConstant;
  loaded.source = function.AddMove(Dataflow::kLoad, {present, uint32_t(address), 0, holder},
                                   {InLanes(beyond, 1, ~present)});
  return loaded;
}

void Write(const Operation& op, int64_t address, const Register& src, const ByteSet& active,
           const void* holder) {
  if (!active.Any()) return;
  Function& function = op.function;
  const Span extent{address + active.Next(0), address + active.End()};
  RequireInUb(op, extent, true);
  function.Touch(extent);
  uint8_t* const to = function.ub + address;
  if (op.isFollowed()) {
    Dataflow::Move move{active, uint32_t(address), 0, holder, true};
    active.ForEachRun([&](uint32_t begin, uint32_t end) {
      move.changesNothing &= !std::memcmp(to + begin, src.bytes + begin, end - begin);
    });
    function.AddMove(Dataflow::kStore, move, {InLanes(src.source, 1, active)});
  }
  if (active.IsAll()) return void(std::memcpy(to, src.bytes, kRegisterBytes));
  active.ForEachRun(
      [&](uint32_t begin, uint32_t end) { std::memcpy(to + begin, src.bytes + begin, end - begin); });
}

Source UnderMask(const Operation& op, const Register& src, const Mask& mask, uint32_t width) {
  if (!op.isFollowed() || mask.source == kConstant) return src.source;
  return op.function.Derive({InLanes(src.source, 1, ByteSet::All()), Deciding(mask, width)});
}

void Load(const Caller& caller, LoadDist dist, Vector dst, Register* second, const void* from) {
  const Operation op(caller, RegisterWork::kLoad, dst.dtype);
  Distribution distribution = kLoads[int(dist)];
  RequireRegisters(op, distribution, dst, second);
  if (dst.count > 1) distribution = {Shape::kTwo, WidthOf(dst)}, second = dst.parts + 1;
  const uint32_t bytes = BytesOf(distribution);
  const int64_t address = AddressOf(op, from, std::min(bytes, kBlockBytes));
  const Register loaded = Read(op, address, bytes, dst.parts);
  if (distribution.shape == Shape::kPlain) return void(*dst.parts = loaded);
  if (distribution.shape != Shape::kTwo && distribution.shape != Shape::kEvens)
    return void(*dst.parts = Distributed(op, loaded, distribution));
  const Register next = Read(op, address + kRegisterBytes, kRegisterBytes, dst.parts);
  *dst.parts = Deinterleaved(op, loaded, next, distribution.width, false);
  if (second) *second = Deinterleaved(op, loaded, next, distribution.width, true);
}

// The store of one element, and that of two registers, ignore their mask.
void Store(const Caller& caller, StoreDist dist, void* to, Vector src, Register* second, const Mask& mask) {
  const Operation op(caller, RegisterWork::kStore, src.dtype);
  const Distribution distribution = kStores[int(dist)];
  RequireRegisters(op, distribution, src, second);
  const Shape shape = distribution.shape;
  const uint32_t bytes = BytesOf(distribution);
  const uint32_t width = shape == Shape::kPlain && (!distribution.width || Bytes(src.dtype) == 8)
                             ? Bytes(src.dtype)
                             : distribution.width;
  const int64_t address = AddressOf(op, to, std::min(bytes, kBlockBytes));
  if (shape == Shape::kOne) return Write(op, address, *src.parts, ByteSet::Prefix(width), src.parts);
  const uint32_t lane = width * kRegisterBytes / bytes;
  if (!second && src.count == 1) return StoreUnderMask(op, address, *src.parts, mask, lane, width, src.parts);
  for (const bool high : {false, true}) {
    const int64_t at = address + high * bytes;
    if (second) {
      Write(op, at, Interleaved(op, *src.parts, *second, width, high), ByteSet::All(), src.parts);
    } else {
      StoreUnderMask(op, at, HalfOf(op, src, WidthOf(src), high), HalfOf(op, mask, WidthOf(src), high), lane,
                     width, src.parts);
    }
  }
}

void LoadMask(const Caller& caller, MaskDist dist, Mask& dst, const void* from) {
  const Operation op(caller, RegisterWork::kLoad, DType::kU8);
  op.function.core.NeedResults();
  const uint32_t stride = dist == MaskDist::DIST_DS ? 2 : 1, copies = dist == MaskDist::DIST_US ? 2 : 1;
  const uint32_t bytes = sizeof(dst.bits) * stride / copies;
  dst = MaskFromBits(op, Read(op, AddressOf(op, from, std::min(bytes, kBlockBytes)), bytes, &dst), 0, stride,
                     copies);
}

void StoreMask(const Caller& caller, MaskDist dist, void* to, const Mask& src) {
  const Operation op(caller, RegisterWork::kStore, DType::kU8);
  if (dist == MaskDist::DIST_DS) op.Refuse("stores a mask only with DIST_NORM or DIST_PACK");
  const uint32_t stride = dist == MaskDist::DIST_PACK ? 2 : 1, bytes = sizeof(src.bits) / stride;
  Write(op, AddressOf(op, to, bytes), BitsFromMask(op, src, stride), ByteSet::Prefix(bytes), &src);
}

}  // namespace ascendtile::registers
