// Defining a tiling struct on the host. Each field is aligned to its element, and each struct to 8.
// The result is a plain struct, so a kernel can read it as well.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef ASCENDTILE_OPERATOR_HOST
#include "ascendtile/operators/tiling_buffers.h"
#include "ascendtile/operators/tiling_structs.h"
#else
#define ASCENDTILE_HOST_MEMBERS(Struct)
#define ASCENDTILE_IN_BUFFER(address) (address)
#define ASCENDTILE_WRITE_THROUGH(field)
#define ASCENDTILE_FIRST_FIELD(Struct)
#define ASCENDTILE_TILING_FIELD(...)
#define ASCENDTILE_LAST_FIELD
#endif

#define BEGIN_TILING_DATA_DEF(Struct)                                          \
  struct alignas(8) Struct {                                                   \
    ASCENDTILE_FIRST_FIELD(Struct)                                             \
    Struct() { __builtin_memset(static_cast<void*>(this), 0, sizeof(*this)); } \
    size_t GetDataSize() const { return sizeof(*this); }                       \
    void SaveToBuffer(void* buffer, size_t capacity) const {                   \
      if (capacity >= sizeof(*this) && ASCENDTILE_IN_BUFFER(this) == this)     \
        __builtin_memcpy(buffer, this, sizeof(*this));                         \
    }                                                                          \
    ASCENDTILE_HOST_MEMBERS(Struct)

#define TILING_DATA_FIELD_DEF(Type, name)           \
  void set_##name(Type value) {                     \
    this->name = value;                             \
    ASCENDTILE_WRITE_THROUGH(this->name);           \
  }                                                 \
  Type get_##name() const { return name; }          \
  ASCENDTILE_TILING_FIELD(Type, name, std::nullopt) \
  Type name;

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                   \
  void set_##name(const Type* values) { __builtin_memmove(get_##name(), values, sizeof(this->name)); } \
  Type* get_##name() { return ASCENDTILE_IN_BUFFER(&name[0]); }                                        \
  ASCENDTILE_TILING_FIELD(Type, name, count)                                                           \
  Type name[count];

#define TILING_DATA_FIELD_DEF_STRUCT(Struct, name) \
  ASCENDTILE_TILING_FIELD(Struct, name, std::nullopt) Struct name;

#define END_TILING_DATA_DEF \
  ASCENDTILE_LAST_FIELD     \
  }                         \
  ;

// `compile_ascendc` defines this first, to learn which struct belongs to which operator and key.
#ifndef REGISTER_TILING_DATA_CLASS
#define REGISTER_TILING_DATA_CLASS(op, Struct) \
  static_assert(sizeof(Struct) % 8 == 0, #Struct " is no tiling struct");
#endif
