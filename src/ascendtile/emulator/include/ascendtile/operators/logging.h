// The log that all of CANN's host macros write to.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ascendtile/operand.h"

namespace ascendtile {

enum LogLevel { kLogDebug, kLogInfo, kLogWarning, kLogError };

// As in CANN, `ASCEND_GLOBAL_LOG_LEVEL` runs from 0 for everything to 4 for nothing.
inline bool IsLogged(int level, int leastIfUnset = kLogError) {
  const char* least = getenv("ASCEND_GLOBAL_LOG_LEVEL");
  return level >= (least && *least ? atoi(least) : leastIfUnset);
}

// The host side of a project sets this. It keeps the errors, to show them if the function fails: a function
// that succeeds may well log some, as it tries one tiling template after another.
inline void (*keepError)(Site site, const char* subject, const char* message) = nullptr;

inline bool WantsLog(int level) { return (level == kLogError && keepError) || IsLogged(level); }

// `subject` is what the message is about, or is empty.
inline void LogList(int level, Site site, const char* subject, const char* format, va_list arguments) {
  static constexpr const char* kNames[] = {"debug", "info", "warning", "error"};
  char message[2048];
  vsnprintf(message, sizeof(message), format, arguments);
  if (level == kLogError && keepError) keepError(site, subject, message);
  if (!IsLogged(level, keepError ? kLogError + 1 : kLogError)) return;
  if (site.file) fprintf(stderr, "%s:%d: ", site.file, site.line);
  fprintf(stderr, "%s: %s%s%s\n", kNames[level & 3], subject, *subject && *message ? ": " : "", message);
}

inline void Log(int level, Site site, const char* subject, const char* format = "", ...) {
  va_list arguments;
  va_start(arguments, format);
  LogList(level, site, subject, format, arguments);
  va_end(arguments);
}

}  // namespace ascendtile

// The arguments are evaluated only if the message is wanted.
#define ASCENDTILE_LOG(level, subject, ...)                                               \
  do {                                                                                    \
    if (::ascendtile::WantsLog(level))                                                    \
      ::ascendtile::Log(level, {__FILE__, __LINE__}, subject __VA_OPT__(, ) __VA_ARGS__); \
  } while (0)
