#pragma once

#include <stdint.h>

struct Affine {
  uint8_t negate;
  float factors[2];
};

// Padded after `rounds`, inside `affine` and at its end.
struct ScaleTiling {
  int16_t rounds;
  uint64_t total;
  Affine affine;
  uint32_t tile;
  int8_t unused;
};
