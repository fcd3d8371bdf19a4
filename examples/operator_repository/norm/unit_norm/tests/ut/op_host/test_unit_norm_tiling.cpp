#include <gtest/gtest.h>

#include "tiling_call.h"

TEST(UnitNormTiling, SharesRowsAmongCores) {
  const TilingResult tiling = TileMatrix("UnitNorm", 10, 33, 4);
  ASSERT_TRUE(tiling.accepted);
  EXPECT_EQ(tiling.blocks, 4);
  EXPECT_EQ(tiling.words, (std::vector<uint32_t>{10, 33, 3, 0}));
}

TEST(UnitNormTiling, RefusesLongRows) { EXPECT_FALSE(TileMatrix("UnitNorm", 1, 9000, 4).accepted); }
