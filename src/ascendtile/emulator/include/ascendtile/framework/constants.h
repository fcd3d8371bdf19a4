// Constants for sizes and limits, and helpers for rounding.
#pragma once

#include "ascendtile/framework/architecture.h"
#include "ascendtile/framework/block_sizes.h"
#include "ascendtile/operand.h"

#define K_MAX_SHAPE_DIM 8

namespace ascendtile {

// The sizes that CANN gives kernels as constants, in KiB. The runtime asks its core instead.
struct DeclaredSizes {
  uint32_t ub, belowScratch, l1, l0c, biasTable;
  uint32_t systemWorkspace;
  uint32_t reservedBytes;
};
constexpr DeclaredSizes kDeclared =
    ASCENDTILE_ARCH == 2002   ? DeclaredSizes{256, 248, 1024, 256, 0, 2 << 10, 0}
    : ASCENDTILE_ARCH == 3002 ? DeclaredSizes{248, 248, 1024, 128, 1, 16 << 10, 0}
    : ASCENDTILE_ARCH == 3510 ? DeclaredSizes{248 + ASCENDTILE_RELEASED_KIB, 248, 512, 256, 4, 16 << 10, 0}
                              : DeclaredSizes{192, 184, 512, 128, 1, 16 << 10, 256};

}  // namespace ascendtile

constexpr uint64_t ASC_UB_SIZE = ascendtile::kDeclared.ub * 1024 - ascendtile::kDeclared.reservedBytes;
constexpr uint64_t ASC_L1_SIZE = ascendtile::kDeclared.l1 * 1024 - ascendtile::kDeclared.reservedBytes;
constexpr uint64_t ASC_L0A_SIZE = 64 * 1024, ASC_L0B_SIZE = 64 * 1024;
constexpr uint64_t ASC_L0C_SIZE = ascendtile::kDeclared.l0c * 1024;
constexpr uint64_t ASC_BT_SIZE = ascendtile::kDeclared.biasTable * 1024;

namespace AscendC {

// Memories.
constexpr uint32_t TOTAL_UB_SIZE = ascendtile::kDeclared.ub * 1024;
constexpr uint32_t TMP_UB_OFFSET = ascendtile::kDeclared.belowScratch * 1024, TMP_UB_SIZE = 8 * 1024;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = TMP_UB_OFFSET;
constexpr uint32_t TOTAL_L1_SIZE = ASC_L1_SIZE + ascendtile::kDeclared.reservedBytes / 2;
constexpr uint32_t TOTAL_L0A_SIZE = ASC_L0A_SIZE, TOTAL_L0B_SIZE = ASC_L0B_SIZE,
                   TOTAL_L0C_SIZE = ASC_L0C_SIZE;
constexpr uint32_t CACHE_LINE_SIZE = 64;
constexpr size_t RESERVED_WORKSPACE = ascendtile::kDeclared.systemWorkspace * 1024;

// Elements and blocks.
constexpr int32_t ONE_BYTE_BIT_SIZE = 8, HALF_FACTOR = 2, DEFAULT_C0_SIZE = 32;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, INT4_TWO = 2, INT4_BIT_NUM = 4;
constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;

// Vector repeats.
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, MAX_REPEAT_TIMES = 255;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr uint8_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64;
constexpr uint32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t MAX_REPEAT_HALF_SIZE = 128 * 255, MAX_REPEAT_FLOAT_SIZE = 64 * 255;
constexpr uint64_t FULL_MASK = ~uint64_t(0);
constexpr int32_t FULL_MASK_LEN = 128, HALF_MASK_LEN = 64;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr uint8_t MRG_SORT_ELEMENT_LEN = 4;

// Fractals, copies and queues.
constexpr int32_t BYTE_PER_FRACTAL = 512;
constexpr uint8_t PAD_SIZE = 4, DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr int32_t K_MAX_DIM = K_MAX_SHAPE_DIM, QUE_MAX_EVENT = 8;

constexpr uint32_t DivCeil(uint32_t value, uint32_t unit) { return (value + unit - 1) / unit; }
constexpr uint32_t ConstCeil(uint32_t value, uint32_t unit) { return DivCeil(value, unit); }
constexpr uint32_t Ceil(uint32_t value, uint32_t unit) { return DivCeil(value, unit); }
constexpr uint32_t AlignUp(uint32_t value, uint32_t unit) { return DivCeil(value, unit) * unit; }
constexpr int32_t CeilDivision(int32_t value, int32_t unit) { return unit ? (value + unit - 1) / unit : 0; }

}  // namespace AscendC
