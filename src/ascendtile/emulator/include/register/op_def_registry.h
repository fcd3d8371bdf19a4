// The host side of an operator project: its definition, and the contexts of its functions.
#pragma once

// Host code counts on CANN's header to bring these.
#include <stdio.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>

#include "ascendtile/operators/definitions.h"
#include "register/tilingdata_base.h"

// CANN writes these to its own log files. Here warnings and errors are printed.
#define ASCENDTILE_HOST_LOG(level, format, ...) \
  fprintf(stderr, "%s:%d: " level ": " format "\n", __FILE__, __LINE__, ##__VA_ARGS__)
#define ASC_CPU_LOG_ERROR(...) ASCENDTILE_HOST_LOG("error", __VA_ARGS__)
#define ASC_CPU_LOG_WARNING(...) ASCENDTILE_HOST_LOG("warning", __VA_ARGS__)
#define ASC_CPU_LOG_INFO(...) void()
#define ASC_CPU_LOG_DEBUG(...) void()
