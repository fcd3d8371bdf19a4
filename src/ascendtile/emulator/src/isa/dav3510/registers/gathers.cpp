// The loads and stores in which each lane has an address of its own.
#include "instructions/simd.h"
#include "isa/dav3510/registers/memory.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

// The lanes of a register in UB. Only the bytes in `active` are moved.
class Places {
 public:
  // `addressOf(byte)` is the address of the lane that starts at this byte.
  template <typename AddressOf>
  Places(const Operation& op, uint32_t lane, const ByteSet& active, bool writes, AddressOf addressOf)
      : op_(op), move_{active, 0, lane} {
    const ByteSet lanes = active.Spread(lane);
    Span extent{INT64_MAX, INT64_MIN};
    for (uint32_t first = 0, index = 0; first < kRegisterBytes; first += lane, ++index) {
      const int64_t address = lanes[first] ? addressOf(first) : 0;
      addresses_[index] = address;
      if (!lanes[first]) continue;
      const int64_t size =
          active[first + lane - 1] ? lane : (active & ByteSet::Prefix(first + lane)).End() - first;
      if (address < 0 || address + size > op.function.capacity)
        RequireInUb(op, {address, address + size}, writes);
      extent = {std::min(extent.begin, address), std::max(extent.end, address + size)};
    }
    if (active.Any()) op.function.Touch(extent);
  }

  // `placed` is what the addresses and the mask come from.
  Register Read(const Use& placed, const void* holder) {
    Register loaded = kZeros;
    ForEachRun(
        [&](uint32_t byte, const uint8_t* place, uint32_t size) { Copy(loaded.bytes + byte, place, size); });
    if (op_.isFollowed()) loaded.source = op_.function.AddMove(Dataflow::kLoad, Noted(holder), {placed});
    return loaded;
  }

  void Write(const Register& src, const Use& placed, const void* holder) {
    move_.changesNothing = true;
    ForEachRun([&](uint32_t byte, uint8_t* place, uint32_t size) {
      move_.changesNothing = move_.changesNothing && !std::memcmp(place, src.bytes + byte, size);
      Copy(place, src.bytes + byte, size);
    });
    if (op_.isFollowed())
      op_.function.AddMove(Dataflow::kStore, Noted(holder), {InLanes(src.source, 1, move_.bytes), placed});
  }

 private:
  // A copy of a constant size needs no call.
  static void Copy(uint8_t* to, const uint8_t* from, uint32_t size) {
    size == 4 ? std::memcpy(to, from, 4) : size == 2 ? std::memcpy(to, from, 2) : std::memcpy(to, from, size);
  }

  template <typename Visit>
  void ForEachRun(Visit visit) const {
    const uint32_t lane = move_.laneWidth, shift = __builtin_ctz(lane);
    move_.bytes.ForEachRun([&](uint32_t begin, uint32_t end) {
      for (uint32_t stop; begin < end; begin = stop) {
        stop = std::min(end, (begin | (lane - 1)) + 1);
        visit(begin, op_.function.ub + addresses_[begin >> shift] + (begin & (lane - 1)), stop - begin);
      }
    });
  }

  const Dataflow::Move& Noted(const void* holder) {
    std::vector<uint32_t>& addresses = op_.function.flow.addresses;
    move_.address = addresses.size(), move_.holder = holder;
    addresses.insert(addresses.end(), addresses_, addresses_ + kRegisterBytes / move_.laneWidth);
    return move_;
  }

  const Operation& op_;
  Dataflow::Move move_;
  uint32_t addresses_[kRegisterBytes / 2];
};

// The elements of a gather or a scatter. Bytes go in lanes of 16 bits.
struct Indexed {
  Indexed(const Operation& op, Vector data, uint32_t width, Vector indices, const void* pointer)
      : op(op),
        data(data),
        indices(indices),
        width(width),
        lane(std::max(width, 2u)),
        base(AddressOf(op, pointer, width)) {
    const bool fits = indices.dtype == IntegerOf(8 * lane) || (lane == 8 && indices.dtype == DType::kU32);
    if (!fits || (data.count > indices.count && indices.dtype != DType::kU32))
      op.Refuse(Format("cannot place %s by these indices of %s", Name(data.dtype), Name(indices.dtype)),
                Format("use indices of %s", Name(IntegerOf(8 * std::min(lane, 4u)))));
    if (width < 8) op.RequireSingle(data);
  }

  // Calls `visit(places, use)` for one half of the vector.
  template <typename Visit>
  void WithPlaces(bool high, const Mask& whole, bool writes, Visit visit) const {
    const Mask mask = data.count > 1 ? HalfOf(op, whole, 4, high) : whole;
    const Register places = WidthOf(indices) < lane ? HalfOf(op, indices, 4, high) : *indices.parts;
    const ByteSet active = (BitsOf(mask) & ByteSet::Firsts(lane)).Lanes(width);
    Places found(op, lane, active, writes, [&](uint32_t byte) {
      const uint8_t* const index = places.bytes + byte;
      return base +
             int64_t(lane == 2 ? simd::LoadRaw<uint16_t>(index) : simd::LoadRaw<uint32_t>(index)) * width;
    });
    const ByteSet read = (BitsOf(mask) & ByteSet::Firsts(lane)).Lanes(std::min(lane, 4u));
    const Source source = op.isFollowed()
                              ? op.function.Derive({InLanes(places.source, 1, read),
                                                    InLanes(mask.source, 1, ByteSet::Firsts(lane))})
                              : kConstant;
    visit(found, InLanes(source, lane, ByteSet::All()));
  }

  const Operation& op;
  Vector data, indices;
  uint32_t width, lane;
  int64_t base;
};

void RequireBlocks(const Operation& op, Vector vector) {
  if (Bytes(vector.dtype) > 4) op.Refuse(Format("does not take %s in this form", Name(vector.dtype)));
  op.RequireSingle(vector);
}

}  // namespace

void Gather(const Caller& caller, Vector dst, const void* from, uint32_t width, Vector indices,
            const Mask& mask) {
  const Operation op(caller, RegisterWork::kGather, dst.dtype);
  if (Bytes(dst.dtype) != std::max(width, 2u))
    op.Refuse(Format("cannot load %s from elements of %u bytes", Name(dst.dtype), width));
  const Indexed elements(op, dst, width, indices, from);
  if (op.skips()) return;
  Register halves[2];
  for (int half = 0; half < dst.count; ++half)
    elements.WithPlaces(half, mask, false,
                        [&](Places& places, const Use& use) { halves[half] = places.Read(use, dst.parts); });
  dst.count > 1 ? Join(op, dst, halves, 4) : void(*dst.parts = halves[0]);
}

void Scatter(const Caller& caller, void* to, Vector src, Vector indices, const Mask& mask) {
  const Operation op(caller, RegisterWork::kScatter, src.dtype);
  const Indexed elements(op, src, Bytes(src.dtype), indices, to);
  op.function.core.NeedResults();
  for (int half = 0; half < src.count; ++half) {
    const Register values = src.count > 1 ? HalfOf(op, src, 4, half) : *src.parts;
    elements.WithPlaces(half, mask, true,
                        [&](Places& places, const Use& use) { places.Write(values, use, src.parts); });
  }
}

// The first eight lanes of the offsets and of the mask each stand for a block.
void GatherBlocks(const Caller& caller, Vector dst, const void* from, Vector offsets, const Mask& mask) {
  const Operation op(caller, RegisterWork::kGather, dst.dtype);
  op.RequireType(offsets, {DType::kU32});
  op.RequireSingle(dst);
  AddressOf(op, from, kBlockBytes);
  if (op.skips()) return;
  static const ByteMap kLanes = MapOf([](uint32_t byte) { return byte / kBlockBytes * 4 + byte % 4; }, true);
  const ByteSet active = SignsOf(Picked(op, AsRegister(mask), kLanes).bytes).Lanes(kBlockBytes);
  Register used = kZeros;
  op.Commit(used, *offsets.parts, mask, 4, false);
  Places places(op, kBlockBytes, active, false, [&](uint32_t byte) {
    return AddressOf(
        op, static_cast<const uint8_t*>(from) + simd::LoadRaw<uint32_t>(used.bytes + byte / kBlockBytes * 4),
        kBlockBytes);
  });
  *dst.parts = places.Read(Through(op, used.source, kLanes), dst.parts);
}

// A block is loaded whole if any of its lanes is active.
void LoadBlocks(const Caller& caller, Vector dst, const void* from, uint32_t stride, const Mask& mask) {
  const Operation op(caller, RegisterWork::kGather, dst.dtype);
  RequireBlocks(op, dst);
  const int64_t base = AddressOf(op, from, kBlockBytes);
  const ByteSet active = BitsOf(mask).Lanes(WidthOf(dst)).Spread(kBlockBytes);
  Places places(op, kBlockBytes, active, false,
                [&](uint32_t byte) { return base + int64_t(byte) * uint16_t(stride); });
  *dst.parts = places.Read(Deciding(mask, WidthOf(dst)), dst.parts);
}

void StoreBlocks(const Caller& caller, void* to, Vector src, uint32_t stride, const Mask& mask) {
  const Operation op(caller, RegisterWork::kScatter, src.dtype);
  RequireBlocks(op, src);
  const int64_t base = AddressOf(op, to, kBlockBytes);
  Places places(op, kBlockBytes, BitsOf(mask).Lanes(WidthOf(src)), true,
                [&](uint32_t byte) { return base + int64_t(byte) * uint16_t(stride); });
  places.Write(*src.parts, Deciding(mask, WidthOf(src)), src.parts);
}

}  // namespace ascendtile::registers
