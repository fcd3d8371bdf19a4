// The names of the elementwise high-level calls, for kernels and for the host's helpers.
#pragma once

// clang-format off
#define ASCENDTILE_UNARY_FUNCTIONS(X) \
  X(Acos) X(Acosh) X(Asin) X(Asinh) X(Atan) X(Atanh) X(Ceil) X(Cos) X(Cosh) X(Digamma) X(Erf) X(Erfc) \
  X(Floor) X(Frac) X(Lgamma) X(Log) X(Log10) X(Log2) X(Round) X(Sigmoid) X(Sign) X(Silu) X(Sin) X(Sinh) \
  X(Tan) X(Tanh) X(Trunc)
#define ASCENDTILE_BINARY_FUNCTIONS(X) X(Fmod) X(GeGLU) X(Power) X(ReGlu) X(Xor)
#define ASCENDTILE_GELU_FUNCTIONS(X) X(FasterGelu) X(FasterGeluV2) X(Gelu)
// Each of these has a signature of its own.
#define ASCENDTILE_OTHER_FUNCTIONS(X) X(Axpy) X(ClampMax) X(ClampMin) X(Exp) X(SwiGLU) X(Swish)
// The 950 adds these.
#define ASCENDTILE_REGISTER_FUNCTIONS(X) X(CosOfAny) X(ExactFmod) X(Hypot) X(Rint) X(SinOfAny)
#define ASCENDTILE_FUNCTIONS(X) \
  ASCENDTILE_UNARY_FUNCTIONS(X) ASCENDTILE_BINARY_FUNCTIONS(X) ASCENDTILE_GELU_FUNCTIONS(X) \
  ASCENDTILE_OTHER_FUNCTIONS(X) ASCENDTILE_REGISTER_FUNCTIONS(X)
// clang-format on

namespace ascendtile::library {

#define ASCENDTILE_NAME(name) k##name,
enum class Function : unsigned char { ASCENDTILE_FUNCTIONS(ASCENDTILE_NAME) };
#undef ASCENDTILE_NAME

}  // namespace ascendtile::library
