#include <array>

#include "kernel_operator.h"

template <typename T>
__aicore__ inline void Store(__gm__ T* out, int at, T value) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(out);
  tensor.SetValue(at, value);
}

enum class Side : uint8_t { kLeft, kRight };

namespace ops {
template <typename T, int kStep>
__global__ __aicore__ void scalars(__gm__ float* out, T first, int8_t small, uint64_t large, float single,
                                   bfloat16_t brain, bool flag, Side side, GM_ADDR optional) {
  const float values[] = {float(first) + kStep, float(small), float(int(large >> 60)), single,
                          AscendC::ToFloat(brain),         float(flag),  float(int(side)),        float(!optional)};
  for (int at = 0; at < 8; ++at) Store(out, at, values[at]);
}
}  // namespace ops

struct Base {
  int8_t inherited = 1;
};
#pragma pack(push, 1)
typedef struct {
  int8_t odd;
  int32_t unaligned;
} Packed;
#pragma pack(pop)

class Everything : public Base {
 public:
  static constexpr int kNotAField = 3;
  __aicore__ inline int64_t Hidden() const { return hidden; }

  uint32_t low : 3;
  int32_t high : 11;
  int16_t grid[2][3];
  Packed packed[2];
  union {
    int32_t whole;
    float real;
  };
  std::array<uint8_t, 2> pair;
  alignas(16) half narrow;

 private:
  int64_t hidden;
};

__global__ __aicore__ void by_value(__gm__ int64_t* out, Everything all) {
  const int64_t values[] = {all.inherited,
                            all.low,
                            all.high,
                            all.grid[1][0],
                            all.whole,
                            all.pair[1],
                            int64_t(float(all.narrow)),
                            all.Hidden(),
                            all.packed[1].unaligned};
  for (int at = 0; at < 9; ++at) Store(out, at, values[at]);
}

struct PairTiling {
  int16_t left;
  int64_t right;
};

__global__ __aicore__ void by_cast(__gm__ int64_t* out, GM_ADDR tiling) {
  auto* data = reinterpret_cast<__gm__ PairTiling*>(tiling);
  Store(out, 0, data->left + data->right);
}

__global__ __aicore__ void by_pointer(__gm__ int64_t* out, __gm__ PairTiling* data) {
  Store(out, 0, data->left * data->right);
}

// Host code in the file is left out, with all that it needs.
void Elsewhere();
int main() {
  Elsewhere();
  throw 1;
}
