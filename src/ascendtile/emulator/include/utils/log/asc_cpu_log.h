// Logging from host code. Lines go to the standard error stream, and not to CANN's log files.
#pragma once

#include "ascendtile/operators/logging.h"

#define ASC_CPU_LOG_DEBUG(...) ASCENDTILE_LOG(::ascendtile::kLogDebug, "", __VA_ARGS__)
#define ASC_CPU_LOG_INFO(...) ASCENDTILE_LOG(::ascendtile::kLogInfo, "", __VA_ARGS__)
#define ASC_CPU_LOG_WARNING(...) ASCENDTILE_LOG(::ascendtile::kLogWarning, "", __VA_ARGS__)
#define ASC_CPU_LOG_ERROR(...) ASCENDTILE_LOG(::ascendtile::kLogError, "", __VA_ARGS__)
