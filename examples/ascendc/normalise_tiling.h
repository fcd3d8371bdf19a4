#pragma once

#include <stdint.h>

struct NormaliseTiling {
  uint32_t rows;
  uint32_t columns;
  float epsilon;
};
