// The 310P's Mmad into float16. The sum is rounded after each pair of fractals.
#include "instructions/simd.h"
#include "isa/basic/cube/common.h"

namespace ascendtile {

void ExecuteHalfProduct(const Instruction& instruction) {
  const Access &c = instruction.accesses[0], &a = instruction.accesses[1], &b = instruction.accesses[2];
  const Product& product = instruction.Params<Product>();
  const uint32_t step = product.m == 1 ? kBlockBytes : kFractalBytes;
  float left[kPanelCols], right[kPanelCols][kPanelCols];
  for (uint32_t fractal = 0; fractal * kPanelCols < product.k; ++fractal) {
    const uint32_t depth = std::min(kPanelCols, product.k - fractal * kPanelCols);
    const bool clears = !fractal && product.start == Start::kZero;
    for (uint32_t panel = 0; panel < c.pattern.axes[0].count; ++panel) {
      simd::ConvertFloats<float, half>(reinterpret_cast<uint8_t*>(right),
                                       b.At(fractal) + panel * kFractalBytes, kPanelCols * kPanelCols);
      for (uint32_t row = 0; row < product.m; ++row) {
        simd::ConvertFloats<float, half>(
            reinterpret_cast<uint8_t*>(left),
            a.At(row / kFractalRows) + row % kFractalRows * kBlockBytes + fractal * step, kPanelCols);
        for (uint32_t col = 0; col < kPanelCols; ++col) {
          uint8_t* const to = c.At(panel) + (row * kPanelCols + col) * sizeof(half);
          float sum = 0;
          for (uint32_t k = 0; k < depth; ++k) sum += left[k] * right[col][k];
          if (!clears) sum += float(simd::LoadRaw<half>(to));
          simd::StoreRaw(to, half(simd::Saturate(simd::Splat(sum), 65504)[0]));
        }
      }
    }
  }
}

}  // namespace ascendtile
