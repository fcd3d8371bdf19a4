#include <gtest/gtest.h>

#include "tikicpulib.h"

extern "C" __global__ __aicore__ void unit_norm(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling);

template <typename T>
T* OnDevice(std::initializer_list<T> values) {
  T* memory = static_cast<T*>(AscendC::GmAlloc(values.size() * sizeof(T)));
  std::copy(values.begin(), values.end(), memory);
  return memory;
}

TEST(UnitNorm, ScalesEachRow) {
  DTYPE_X *x = OnDevice<DTYPE_X>({3, 4, 0, -2}), *y = OnDevice<DTYPE_X>({0, 0, 0, 0});
  // The repository's build declares the tiling struct.
  UnitNormTilingData* tiling = OnDevice<UnitNormTilingData>({{2, 2, 1}});
  ICPU_RUN_KF(unit_norm, 2, (GM_ADDR)x, (GM_ADDR)y, nullptr, (GM_ADDR)tiling);
  EXPECT_FLOAT_EQ(y[0], 0.6f);
  EXPECT_FLOAT_EQ(y[3], -1.0f);
}
