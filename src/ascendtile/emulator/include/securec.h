// The bounds-checked memory functions that CANN's tiling headers bring with them.
#pragma once

#include <errno.h>
#include <stddef.h>

#define EOK 0
// The destination was too small, and has been filled instead.
#define ERANGE_AND_RESET (ERANGE | 128)

using errno_t = int;

inline errno_t memset_s(void* dst, size_t capacity, int value, size_t bytes) {
  if (!capacity) return ERANGE;
  if (!dst) return EINVAL;
  __builtin_memset(dst, value, bytes < capacity ? bytes : capacity);
  return bytes <= capacity ? EOK : ERANGE_AND_RESET;
}

inline errno_t memmove_s(void* dst, size_t capacity, const void* src, size_t bytes) {
  if (!capacity) return ERANGE;
  if (!dst || !src) return EINVAL;
  if (bytes > capacity) return memset_s(dst, capacity, 0, bytes);
  __builtin_memmove(dst, src, bytes);
  return EOK;
}

inline errno_t memcpy_s(void* dst, size_t capacity, const void* src, size_t bytes) {
  return memmove_s(dst, capacity, src, bytes);
}
