// Logging from host code. Lines go to the standard error stream, and not to CANN's log files.
#pragma once

#include <stdio.h>
#include <stdlib.h>

namespace ascendtile {

// As in CANN, `ASCEND_GLOBAL_LOG_LEVEL` runs from 0 for everything to 4 for nothing, and is 3 if unset.
inline bool IsLogged(int level) {
  const char* least = getenv("ASCEND_GLOBAL_LOG_LEVEL");
  return level >= (least && *least ? atoi(least) : 3);
}

}  // namespace ascendtile

#define ASCENDTILE_LOG(level, name, format, ...)                                           \
  do {                                                                                     \
    if (::ascendtile::IsLogged(level))                                                     \
      fprintf(stderr, "%s:%d: " name ": " format "\n", __FILE__, __LINE__, ##__VA_ARGS__); \
  } while (0)

#define ASC_CPU_LOG_DEBUG(...) ASCENDTILE_LOG(0, "debug", __VA_ARGS__)
#define ASC_CPU_LOG_INFO(...) ASCENDTILE_LOG(1, "info", __VA_ARGS__)
#define ASC_CPU_LOG_WARNING(...) ASCENDTILE_LOG(2, "warning", __VA_ARGS__)
#define ASC_CPU_LOG_ERROR(...) ASCENDTILE_LOG(3, "error", __VA_ARGS__)
