// Loads and stores between UB and registers. Each macro is used twice, the second time for the calls' older
// names.
#pragma once

#include "ascendtile/registers/types.h"

namespace ascendtile::registers {

using AscendC::Reg::PostLiteral;

template <typename T>
inline T* Moved(T* pointer, int64_t bytes) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) + bytes);
}

// The address of a call that either moves its pointer on afterwards, or only adds the step to it.
template <PostLiteral mode, typename T>
inline T* Step(T*& pointer, int64_t bytes) {
  T* const before = pointer;
  if (mode == PostLiteral::POST_MODE_NORMAL) return Moved(before, bytes);
  pointer = Moved(before, bytes);
  return before;
}

}  // namespace ascendtile::registers

namespace AscendC::Reg {

template <typename T>
inline AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0,
                             uint16_t index2 = 0, uint32_t stride2 = 0, uint16_t index3 = 0,
                             uint32_t stride3 = 0) {
  return {uint32_t(sizeof(T)) * (index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3)};
}

#define ASCENDTILE_AT(pointer, offset) ascendtile::registers::Moved(pointer, int32_t((offset).bytes))
#define ASCENDTILE_STEP(pointer, bytes) ascendtile::registers::Step<post>(pointer, bytes)

#define ASCENDTILE_LOADS(name)                                                                              \
  template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename U>                      \
  inline void name(U& dst, T* from, ASCENDTILE_SITE) {                                                      \
    ASCENDTILE_REG(Load, name, dist, ascendtile::registers::VectorOf<T>(dst), nullptr, from);               \
  }                                                                                                         \
  template <typename T = DefaultType, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM, typename U>    \
  inline void name(U& dst, T*& from, int32_t step, ASCENDTILE_SITE) {                                       \
    name<T, dist>(dst, ASCENDTILE_STEP(from, step * int64_t(sizeof(T))), site);                             \
  }                                                                                                         \
  template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename U>                      \
  inline void name(U& dst, T* from, AddrReg offset, ASCENDTILE_SITE) {                                      \
    name<T, dist>(dst, ASCENDTILE_AT(from, offset), site);                                                  \
  }                                                                                                         \
  template <typename T = DefaultType, LoadDist dist, typename U>                                            \
  inline void name(U& even, U& odd, T* from, ASCENDTILE_SITE) {                                             \
    ASCENDTILE_REG(Load, name, dist, ascendtile::registers::VectorOf<T>(even), odd.reg, from);              \
  }                                                                                                         \
  template <typename T = DefaultType, PostLiteral post, LoadDist dist, typename U>                          \
  inline void name(U& even, U& odd, T*& from, int32_t step, ASCENDTILE_SITE) {                              \
    name<T, dist>(even, odd, ASCENDTILE_STEP(from, step * int64_t(sizeof(T))), site);                       \
  }                                                                                                         \
  template <typename T = DefaultType, LoadDist dist, typename U>                                            \
  inline void name(U& even, U& odd, T* from, AddrReg offset, ASCENDTILE_SITE) {                             \
    name<T, dist>(even, odd, ASCENDTILE_AT(from, offset), site);                                            \
  }                                                                                                         \
  template <typename T = DefaultType, DataCopyMode, typename U>                                             \
  inline void name(U& dst, T* from, uint32_t blockStride, MaskReg& mask, ASCENDTILE_SITE) {                 \
    ASCENDTILE_REG(LoadBlocks, name, ascendtile::registers::VectorOf<T>(dst), from, blockStride, mask);     \
  }                                                                                                         \
  template <typename T = DefaultType, DataCopyMode blocks, PostLiteral post, typename U>                    \
  inline void name(U& dst, T*& from, uint32_t blockStride, uint32_t step, MaskReg& mask, ASCENDTILE_SITE) { \
    name<T, blocks>(dst, ASCENDTILE_STEP(from, 32 * int16_t(step)), blockStride, mask, site);               \
  }                                                                                                         \
  template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                \
  inline void name(MaskReg& dst, T* from, ASCENDTILE_SITE) {                                                \
    ASCENDTILE_REG(LoadMask, name, dist, dst, from);                                                        \
  }                                                                                                         \
  template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                              \
  inline void name(MaskReg& dst, T*& from, int32_t bytes, ASCENDTILE_SITE) {                                \
    name<T, dist>(dst, ASCENDTILE_STEP(from, bytes), site);                                                 \
  }                                                                                                         \
  template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                \
  inline void name(MaskReg& dst, T* from, AddrReg offset, ASCENDTILE_SITE) {                                \
    name<T, dist>(dst, ASCENDTILE_AT(from, offset), site);                                                  \
  }
ASCENDTILE_LOADS(LoadAlign)
ASCENDTILE_LOADS(DataCopy)
#undef ASCENDTILE_LOADS

#define ASCENDTILE_STORES(name)                                                                            \
  template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U>                   \
  inline void name(T* to, U& src, MaskReg& mask, ASCENDTILE_SITE) {                                        \
    ASCENDTILE_REG(Store, name, dist, to, ascendtile::registers::VectorOf<T>(src), nullptr, mask);         \
  }                                                                                                        \
  template <typename T = DefaultType, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, typename U> \
  inline void name(T*& to, U& src, int32_t step, MaskReg& mask, ASCENDTILE_SITE) {                         \
    name<T, dist>(ASCENDTILE_STEP(to, step * int64_t(sizeof(T))), src, mask, site);                        \
  }                                                                                                        \
  template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U>                   \
  inline void name(T* to, U& src, AddrReg offset, MaskReg& mask, ASCENDTILE_SITE) {                        \
    name<T, dist>(ASCENDTILE_AT(to, offset), src, mask, site);                                             \
  }                                                                                                        \
  template <typename T = DefaultType, StoreDist dist, typename U>                                          \
  inline void name(T* to, U& even, U& odd, MaskReg& mask, ASCENDTILE_SITE) {                               \
    ASCENDTILE_REG(Store, name, dist, to, ascendtile::registers::VectorOf<T>(even),                        \
                   ascendtile::registers::VectorOf(odd).parts, mask);                                      \
  }                                                                                                        \
  template <typename T = DefaultType, StoreDist dist, typename U>                                          \
  inline void name(T* to, U& even, U& odd, AddrReg offset, MaskReg& mask, ASCENDTILE_SITE) {               \
    name<T, dist>(ASCENDTILE_AT(to, offset), even, odd, mask, site);                                       \
  }                                                                                                        \
  template <typename T = DefaultType, DataCopyMode, typename U>                                            \
  inline void name(T* to, U& src, uint32_t blockStride, MaskReg& mask, ASCENDTILE_SITE) {                  \
    ASCENDTILE_REG(StoreBlocks, name, to, ascendtile::registers::VectorOf<T>(src), blockStride, mask);     \
  }                                                                                                        \
  template <typename T = DefaultType, DataCopyMode blocks, PostLiteral post, typename U>                   \
  inline void name(T*& to, U& src, uint32_t blockStride, uint32_t step, MaskReg& mask, ASCENDTILE_SITE) {  \
    name<T, blocks>(ASCENDTILE_STEP(to, 32 * int16_t(step)), src, blockStride, mask, site);                \
  }                                                                                                        \
  template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                               \
  inline void name(T* to, MaskReg& src, ASCENDTILE_SITE) {                                                 \
    ASCENDTILE_REG(StoreMask, name, dist, to, src);                                                        \
  }                                                                                                        \
  template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                             \
  inline void name(T*& to, MaskReg& src, int32_t bytes, ASCENDTILE_SITE) {                                 \
    name<T, dist>(ASCENDTILE_STEP(to, bytes), src, site);                                                  \
  }                                                                                                        \
  template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                               \
  inline void name(T* to, MaskReg& src, AddrReg offset, ASCENDTILE_SITE) {                                 \
    name<T, dist>(ASCENDTILE_AT(to, offset), src, site);                                                   \
  }
ASCENDTILE_STORES(StoreAlign)
ASCENDTILE_STORES(DataCopy)
#undef ASCENDTILE_STORES

#define ASCENDTILE_UNALIGNED_LOADS(name)                                                                   \
  template <typename T>                                                                                    \
  inline void name##Pre(UnalignReg& carry, T* from, ASCENDTILE_SITE) {                                     \
    ASCENDTILE_REG(BeginLoads, name##Pre, carry, from);                                                    \
  }                                                                                                        \
  template <typename T>                                                                                    \
  inline void name##Pre(UnalignReg& carry, T* from, AddrReg& offset, ASCENDTILE_SITE) {                    \
    name##Pre(carry, ASCENDTILE_AT(from, offset), site);                                                   \
  }                                                                                                        \
  template <typename T = DefaultType, typename U>                                                          \
  inline void name(U& dst, UnalignReg& carry, T* from, ASCENDTILE_SITE) {                                  \
    ASCENDTILE_REG(LoadUnaligned, name, ascendtile::registers::VectorOf<T>(dst), &carry, from,             \
                   VECTOR_REG_WIDTH);                                                                      \
  }                                                                                                        \
  template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, typename U>        \
  inline void name(U& dst, UnalignReg& carry, T*& from, uint32_t step, ASCENDTILE_SITE) {                  \
    static_assert(post == PostLiteral::POST_MODE_UPDATE, "an unaligned load always moves its pointer on"); \
    const int64_t bytes = int32_t(step) * int64_t(sizeof(T));                                              \
    ASCENDTILE_REG(LoadUnaligned, name, ascendtile::registers::VectorOf<T>(dst), &carry,                   \
                   ASCENDTILE_STEP(from, bytes), bytes);                                                   \
  }                                                                                                        \
  template <typename T = DefaultType, typename U>                                                          \
  inline void name(U& dst, UnalignReg& carry, T*& from, AddrReg& offset, uint32_t, ASCENDTILE_SITE) {      \
    name<T>(dst, carry, ASCENDTILE_AT(from, offset), site);                                                \
  }
ASCENDTILE_UNALIGNED_LOADS(LoadUnAlign)
ASCENDTILE_UNALIGNED_LOADS(DataCopyUnAlign)
#undef ASCENDTILE_UNALIGNED_LOADS

#define ASCENDTILE_UNALIGNED_STORES(name)                                                                    \
  template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, typename U>          \
  inline void name(T*& to, U& src, UnalignReg& carry, uint32_t count, ASCENDTILE_SITE) {                     \
    ASCENDTILE_REG(StoreUnaligned, name, to, ascendtile::registers::VectorOf<T>(src), &carry,                \
                   count * sizeof(T));                                                                       \
    ASCENDTILE_STEP(to, count * sizeof(T));                                                                  \
  }                                                                                                          \
  template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename U>               \
  inline void name(T*& to, U& src, UnalignReg& carry, AddrReg& offset, ASCENDTILE_SITE) {                    \
    ASCENDTILE_REG(StoreUnaligned, name, ASCENDTILE_AT(to, offset), ascendtile::registers::VectorOf<T>(src), \
                   &carry, VECTOR_REG_WIDTH);                                                                \
    offset.bytes += VECTOR_REG_WIDTH;                                                                        \
  }                                                                                                          \
  template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename U,               \
            typename = typename U::ActualT>                                                                  \
  inline void name(T* to, U& src, UnalignReg& carry, ASCENDTILE_SITE) {                                      \
    ASCENDTILE_REG(StoreSqueezed, name, to, ascendtile::registers::VectorOf<T>(src), carry);                 \
  }                                                                                                          \
  template <typename T>                                                                                      \
  inline void name(T*& to, MaskReg& src, UnalignReg& carry, ASCENDTILE_SITE) {                               \
    ASCENDTILE_REG(StoreMaskUnaligned, name, to, src, sizeof(T), carry);                                     \
    to = ascendtile::registers::Moved(to, 32 / sizeof(T));                                                   \
  }                                                                                                          \
  template <typename T, PostLiteral post = PostLiteral::POST_MODE_UPDATE>                                    \
  inline void name##Post(T*& to, UnalignReg& carry, int32_t step, ASCENDTILE_SITE) {                         \
    ASCENDTILE_REG(EndStores, name##Post, carry);                                                            \
    ASCENDTILE_STEP(to, step* int64_t(sizeof(T)));                                                           \
  }                                                                                                          \
  template <typename T>                                                                                      \
  inline void name##Post(T*&, UnalignReg& carry, AddrReg&, ASCENDTILE_SITE) {                                \
    ASCENDTILE_REG(EndStores, name##Post, carry);                                                            \
  }                                                                                                          \
  template <typename T>                                                                                      \
  inline void name##Post(T*, UnalignReg& carry, ASCENDTILE_SITE) {                                           \
    ASCENDTILE_REG(EndStores, name##Post, carry);                                                            \
  }
ASCENDTILE_UNALIGNED_STORES(StoreUnAlign)
ASCENDTILE_UNALIGNED_STORES(DataCopyUnAlign)
#undef ASCENDTILE_UNALIGNED_STORES
#undef ASCENDTILE_STEP
#undef ASCENDTILE_AT

template <typename T = DefaultType, typename U>
inline void Load(U& dst, T* from, ASCENDTILE_SITE) {
  ASCENDTILE_REG(LoadUnaligned, Load, ascendtile::registers::VectorOf<T>(dst), nullptr, from, 0);
}

template <typename T = DefaultType, typename U>
inline void Store(T* to, U& src, uint32_t count = VECTOR_REG_WIDTH / sizeof(T), ASCENDTILE_SITE) {
  ASCENDTILE_REG(StoreUnaligned, Store, to, ascendtile::registers::VectorOf<T>(src), nullptr,
                 count * sizeof(T));
}

#define ASCENDTILE_INDEXED(gather, gatherBlocks, scatter)                                                \
  template <typename T = DefaultType, typename Stored, typename U = DefaultType, typename S, typename V> \
  inline void gather(S& dst, Stored* from, V& indices, MaskReg& mask, ASCENDTILE_SITE) {                 \
    ASCENDTILE_REG(Gather, gather, ascendtile::registers::VectorOf<T>(dst), from, sizeof(Stored),        \
                   ascendtile::registers::VectorOf<U>(indices), mask);                                   \
  }                                                                                                      \
  template <typename T = DefaultType, typename U, typename S>                                            \
  inline void gatherBlocks(U& dst, T* from, S& offsets, MaskReg& mask, ASCENDTILE_SITE) {                \
    ASCENDTILE_REG(GatherBlocks, gatherBlocks, ascendtile::registers::VectorOf<T>(dst), from,            \
                   ascendtile::registers::VectorOf(offsets), mask);                                      \
  }                                                                                                      \
  template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>                  \
  inline void scatter(T* to, S& src, V& indices, MaskReg& mask, ASCENDTILE_SITE) {                       \
    ASCENDTILE_REG(Scatter, scatter, to, ascendtile::registers::VectorOf<T>(src),                        \
                   ascendtile::registers::VectorOf<U>(indices), mask);                                   \
  }
ASCENDTILE_INDEXED(Gather, GatherB, Scatter)
ASCENDTILE_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)
#undef ASCENDTILE_INDEXED

}  // namespace AscendC::Reg
