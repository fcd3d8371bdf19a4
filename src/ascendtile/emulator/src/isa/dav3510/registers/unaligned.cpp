// Loads and stores at any address.
//
// The chip moves whole blocks, and a `Carry` holds the part of a block that lies between two calls. Here the
// bytes move at once, and those that the chip would have got wrong are undefined to the checker.
#include <cinttypes>

#include "isa/dav3510/registers/masks.h"
#include "isa/dav3510/registers/memory.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

constexpr Loss kNotPrepared{ErrorKind::kUninitialised, "takes",
                            " its first bytes from an UnalignRegForLoad that does not hold their block",
                            "call LoadUnAlignPre with this address first"};

Function::HeldBack& HeldBy(const Operation& op, Carry& carry) {
  std::vector<Function::HeldBack>& all = op.function.heldBack;
  if (!carry.store || carry.store > all.size()) all.emplace_back(), carry.store = all.size();
  return all[carry.store - 1];
}

// The bytes in the last, partial block are a step of their own, which is lost unless a later call ends it.
void StoreRun(const Operation& op, int64_t address, const Register& src, uint32_t bytes, Carry* carry,
              const void* holder) {
  if (!carry || !op.isFollowed()) return Write(op, address, src, ByteSet::Prefix(bytes), holder);
  if (!bytes) return;
  Function::HeldBack& held = HeldBy(op, *carry);
  if (held.end != address) op.function.Drop(held);
  held.end = address + bytes;
  const uint32_t whole = bytes - std::min(bytes, held.end % kBlockBytes);
  if (whole) held.moves.clear();
  Write(op, address, src, ByteSet::Prefix(whole), holder);
  if (whole == bytes) return;
  Write(op, address, src, ByteSet::Prefix(bytes) & ~ByteSet::Prefix(whole), holder);
  held.moves.push_back(op.function.flow.moves.size() - 1);
}

}  // namespace

void BeginLoads(const Caller& caller, Carry& carry, const void* from) {
  const Operation op(caller, RegisterWork::kLoad, DType::kU8);
  carry.loadedBlock = AddressOf(op, from, 1) / kBlockBytes;
}

void LoadUnaligned(const Caller& caller, Vector dst, Carry* carry, const void* from, uint64_t bytes) {
  const Operation op(caller, RegisterWork::kLoad, dst.dtype);
  op.RequireType(dst, {dst.dtype});
  const int64_t address = AddressOf(op, from, 1);
  Register halves[2];
  for (int half = 0; half < dst.count; ++half)
    halves[half] = Read(op, address + half * kRegisterBytes, kRegisterBytes, dst.parts);
  if (carry && op.isFollowed() && carry->loadedBlock != address / kBlockBytes) {
    const ByteSet head = ByteSet::Prefix(-address & (kBlockBytes - 1));
    halves[0].source = op.function.Derive(
        {InLanes(op.function.Undefined(head, kNotPrepared), 1, head), InLanes(halves[0].source, 1, ~head)});
  }
  if (carry) carry->loadedBlock = (address + bytes) / kBlockBytes;
  dst.count > 1 ? Join(op, dst, halves, WidthOf(dst)) : void(*dst.parts = halves[0]);
}

void StoreUnaligned(const Caller& caller, void* to, Vector src, Carry* carry, uint64_t bytes) {
  const Operation op(caller, RegisterWork::kStore, src.dtype);
  op.RequireType(src, {src.dtype});
  if (bytes > src.count * kRegisterBytes)
    op.Refuse(Format("stores at most %u elements, not %" PRIu64, kRegisterBytes / WidthOf(src),
                     bytes / Bytes(src.dtype)));
  const int64_t address = AddressOf(op, to, 1);
  for (uint32_t done = 0; done < bytes; done += kRegisterBytes) {
    StoreRun(op, address + done, src.count > 1 ? HalfOf(op, src, WidthOf(src), done) : *src.parts,
             std::min<uint64_t>(bytes - done, kRegisterBytes), carry, src.parts);
  }
}

void StoreMaskUnaligned(const Caller& caller, void* to, const Mask& src, uint32_t width, Carry& carry) {
  const Operation op(caller, RegisterWork::kStore, DType::kU8);
  if (width != 2 && width != 4) op.Refuse("stores a mask only through a pointer to a type of 16 or 32 bits");
  const uint32_t bytes = sizeof(src.bits) / width;
  StoreRun(op, AddressOf(op, to, bytes), BitsFromMask(op, src, width), bytes, &carry, &src);
}

void StoreSqueezed(const Caller& caller, void* to, Vector src, Carry& carry) {
  const Operation op(caller, RegisterWork::kStore, src.dtype);
  op.RequireSingle(src);
  std::deque<Span>& squeezed = op.function.squeezed;
  if (squeezed.empty())
    op.Refuse("without a count must follow a Squeeze of its own",
              "call Squeeze<T, GatherMaskMode::STORE_REG> before each such store");
  StoreRun(op, AddressOf(op, to, 1) + squeezed.front().begin, *src.parts, squeezed.front().size(), &carry,
           src.parts);
  squeezed.pop_front();
}

void EndStores(const Caller& caller, Carry& carry) {
  const Operation op(caller, RegisterWork::kStore, DType::kU8);
  if (op.isFollowed()) HeldBy(op, carry).moves.clear();
}

}  // namespace ascendtile::registers
