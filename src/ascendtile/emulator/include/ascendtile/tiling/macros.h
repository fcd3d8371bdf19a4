// The kernel's tiling macros, for both the emulator and the chip. ASCENDTILE_TILING names the
// namespace of `storage.h` or `device.h`. `compile_ascendc` may define these first:
//
//   ASCENDTILE_STATIC_TILING   The bytes of a static build.
//   ASCENDTILE_DEFAULT_TILING  The struct that GET_TILING_DATA reads.
//   ASCENDTILE_NOTE            Records what a macro does with a struct, in the build that is inspected.
//
// As in CANN, the macros that read bring their own semicolon. A source may have its own version of one, as
// Huawei's kernel tests do, and then that one stays.
#pragma once

#ifndef ASCENDTILE_DEFAULT_TILING
#define ASCENDTILE_DEFAULT_TILING struct_of_REGISTER_TILING_DEFAULT
#endif
#ifndef ASCENDTILE_NOTE
#define ASCENDTILE_NOTE(role, Struct, condition) static_assert(true, "")
#endif

namespace ASCENDTILE_TILING {

// The COPY macros take a member, or its address.
template <typename T>
__aicore__ inline T* AddressOf(T* pointer) {
  return pointer;
}
template <typename T>
__aicore__ inline T* AddressOf(T& member) {
  return &member;
}

}  // namespace ASCENDTILE_TILING

#ifdef ASCENDTILE_STATIC_TILING

#define __tiling_data_ptr__ const

#define ASCENDTILE_BAKE(name) const uint8_t ascendtile_baked_##name[] = {ASCENDTILE_STATIC_TILING}

#define ASCENDTILE_READ_TILING(Struct, offset, name, tiling)                                         \
  ASCENDTILE_BAKE(name);                                                                             \
  ASCENDTILE_TILING::Copy(&name, ASCENDTILE_TILING::Baked<Struct>(ascendtile_baked_##name) + offset, \
                          sizeof(name))

#define ASCENDTILE_POINT_TO_TILING(Struct, name, tiling) \
  ASCENDTILE_BAKE(name);                                 \
  ASCENDTILE_LOCAL(Struct, name, ASCENDTILE_TILING::Baked<Struct>(ascendtile_baked_##name))

#else

#define __tiling_data_ptr__ __gm__ const

#define ASCENDTILE_READ_TILING(Struct, offset, name, tiling) \
  ASCENDTILE_TILING::Load(&name, tiling, offset, sizeof(name))

#define ASCENDTILE_POINT_TO_TILING(Struct, name, tiling) \
  __tiling_data_ptr__ Struct* name = ASCENDTILE_TILING::PointTo<Struct>(tiling)

#endif

#define ASCENDTILE_LOCAL(Type, name, bytes)                                   \
  const ASCENDTILE_TILING::Local<Type> ascendtile_local_##name(bytes, #name); \
  auto* name = ascendtile_local_##name.Get()

#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(ASCENDTILE_DEFAULT_TILING, name, tiling)
#endif

#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, tiling) \
  ASCENDTILE_NOTE(read, Struct, true);                    \
  ASCENDTILE_VARIABLE(Struct, name);                      \
  ASCENDTILE_READ_TILING(Struct, 0, name, tiling);
#endif

#ifndef GET_TILING_DATA_MEMBER
#define GET_TILING_DATA_MEMBER(Struct, member, name, tiling) \
  ASCENDTILE_NOTE(read, Struct, true);                       \
  ASCENDTILE_VARIABLE(decltype(((Struct*)0)->member), name); \
  ASCENDTILE_READ_TILING(Struct, __builtin_offsetof(Struct, member), name, tiling);
#endif

#ifndef GET_TILING_DATA_PTR_WITH_STRUCT
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, tiling) \
  ASCENDTILE_NOTE(read, Struct, true);                        \
  ASCENDTILE_POINT_TO_TILING(Struct, name, tiling);
#endif

#ifndef COPY_TILING_WITH_STRUCT
#define COPY_TILING_WITH_STRUCT(Struct, source, name) \
  ASCENDTILE_LOCAL(Struct, name, (__tiling_data_ptr__ uint8_t*)ASCENDTILE_TILING::AddressOf(source));
#endif

#ifndef COPY_TILING_WITH_ARRAY
#define COPY_TILING_WITH_ARRAY(Element, count, source, name) \
  COPY_TILING_WITH_STRUCT(Element[count], source, name)
#endif

#define REGISTER_TILING_DEFAULT(Struct)             \
  using struct_of_REGISTER_TILING_DEFAULT = Struct; \
  ASCENDTILE_NOTE(default, Struct, true)

// The condition is a string, which `compile_ascendc` unquotes.
#define REGISTER_TILING_FOR_TILINGKEY(condition, Struct) ASCENDTILE_NOTE(keyed, Struct, condition)
#define REGISTER_NONE_TILING ASCENDTILE_NOTE(none, void, true)

#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#endif
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))
