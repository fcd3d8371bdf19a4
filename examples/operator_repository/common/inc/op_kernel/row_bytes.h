#pragma once

#include "kernel_operator.h"

// The room that a row of floats takes in UB, where buffers are whole blocks of 32 bytes.
__aicore__ inline uint32_t RowBytes(uint32_t columns) { return (columns * sizeof(float) + 31) / 32 * 32; }
