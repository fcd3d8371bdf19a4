"""The small C++ functions that generated code may call, which it then carries itself."""

# `{where}` is what marks a function for the device, or nothing for the host.
HELPERS = {
    "Min": "template <typename T> {where}inline T Min(T a, T b) {{ return b < a ? b : a; }}",
    "Max": "template <typename T> {where}inline T Max(T a, T b) {{ return a < b ? b : a; }}",
    "FloatMin": "// A NaN wins, as it does on the vector unit.\n"
    "template <typename T> {where}inline T FloatMin(T a, T b) {{ return b < a || b != b ? b : a; }}",
    "FloatMax": "// A NaN wins, as it does on the vector unit.\n"
    "template <typename T> {where}inline T FloatMax(T a, T b) {{ return a < b || b != b ? b : a; }}",
    "Abs": "template <typename T> {where}inline T Abs(T a) {{ return a <= 0 ? T(0) - a : a; }}",
    "FloorDiv": "// Python's `//`.\n"
    "template <typename T> {where}inline T FloorDiv(T a, T b) {{\n"
    "  return a / b - (a % b != 0 && (a < 0) != (b < 0));\n}}",
    "FloorMod": "// Python's `%`.\n"
    "template <typename T> {where}inline T FloorMod(T a, T b) {{\n"
    "  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);\n}}",
    "BitsAs": "template <typename To, typename From> {where}inline To BitsAs(From value) {{\n"
    "  return *reinterpret_cast<To*>(&value);\n}}",
    "FromUnsigned": "// The chip converts only signed integers. The last bit is kept, to break ties.\n"
    "template <typename T> {where}inline T FromUnsigned(uint64_t x) {{\n"
    "  return int64_t(x) < 0 ? T(int64_t(x >> 1 | (x & 1))) * 2 : T(int64_t(x));\n}}",
    "ToUnsigned": "template <typename T> {where}inline T ToUnsigned(float x) {{\n"
    "  return T(int64_t(x < 9223372036854775808.0f ? x : x - 18446744073709551616.0f));\n}}",
    "Rounded": "// Larger floats are whole already. A zero keeps the sign of x.\n"
    "template <AscendC::RoundMode kMode> {where}inline float Rounded(float x) {{\n"
    "  const bool small = x > -8388608.0f && x < 8388608.0f;\n"
    "  const float whole = small ? float(AscendC::ScalarCast<float, int32_t, kMode>(x)) : x;\n"
    "  return whole == 0.0f ? x * 0.0f : whole;\n}}",
}
