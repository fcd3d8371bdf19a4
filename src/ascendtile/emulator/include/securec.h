// The bounds-checked memory and string functions that CANN's tiling headers bring with them.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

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

inline errno_t strncpy_s(char* dst, size_t capacity, const char* src, size_t most) {
  if (!dst || !src) return EINVAL;
  const size_t length = strnlen(src, most);
  if (length >= capacity) return memset_s(dst, capacity, 0, length + 1);
  __builtin_memmove(dst, src, length);
  dst[length] = 0;
  return EOK;
}

inline errno_t strcpy_s(char* dst, size_t capacity, const char* src) {
  return strncpy_s(dst, capacity, src, capacity);
}

inline errno_t strncat_s(char* dst, size_t capacity, const char* src, size_t most) {
  if (!dst) return EINVAL;
  const size_t used = strnlen(dst, capacity);
  return strncpy_s(dst + used, capacity - used, src, most);
}

inline errno_t strcat_s(char* dst, size_t capacity, const char* src) {
  return strncat_s(dst, capacity, src, capacity);
}

// These return the length of the text, or -1 if it was cut short.
inline int vsnprintf_s(char* dst, size_t capacity, size_t most, const char* format, va_list arguments) {
  const size_t room = most < capacity ? most + 1 : capacity;
  const int length = vsnprintf(dst, room, format, arguments);
  return size_t(length) < room ? length : -1;
}

inline int vsprintf_s(char* dst, size_t capacity, const char* format, va_list arguments) {
  return vsnprintf_s(dst, capacity, capacity, format, arguments);
}

inline int snprintf_s(char* dst, size_t capacity, size_t most, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf_s(dst, capacity, most, format, arguments);
  va_end(arguments);
  return length;
}

template <typename... Arguments>
int sprintf_s(char* dst, size_t capacity, const char* format, Arguments... arguments) {
  return snprintf_s(dst, capacity, capacity, format, arguments...);
}
