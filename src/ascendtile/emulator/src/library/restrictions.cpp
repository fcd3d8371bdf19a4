#include "library/restrictions.h"

#include <cfloat>
#include <cinttypes>
#include <string_view>

#include "instructions/losses.h"

namespace ascendtile::library {
namespace {

enum InPlace : uint8_t {
  kAllowed,
  kForbidden,           // But today's CANN reads each element before it writes it.
  kWrong,               // CANN writes the destination before it has finished with the source.
  kWrongIn32Bits,       // The same, but that it widens 16-bit types into its temporary space first.
  kFirstWrongIn32Bits,  // The same, for the first source alone.
};

// The types in which `isReuseSource` lets a call work in its source.
enum Reuse : uint8_t { kNever, kFloat, kAlways };

struct Arguments {
  Domain domain;
  Loss loss;
};

struct Restrictions {
  std::string_view call;
  InPlace inPlace;
  Reuse reuse = kNever;
  const Arguments* arguments = nullptr;
};

constexpr Arguments Within(float low, float high, const char* reason) {
  return {{low, high},
          {Fault::kIllegal, "has no valid result in", reason, "bring the arguments into that range first"}};
}
// An argument for which a function has no value gives NaN on the chip too, and Huawei's examples pass such.
constexpr Arguments kHalfRange = Within(-65504, 65504, ", whose arguments are outside [-65504, 65504]");
constexpr Arguments kUpToHalfMax = Within(-FLT_MAX, 65504, ", whose arguments are above 65504");

// A call that is not listed may run in place, unless it refuses all overlap by itself.
// clang-format off
constexpr Restrictions kRestrictions[] = {
    {"Acos", kWrong},
    {"Acosh", kForbidden, kNever, &kUpToHalfMax},
    {"Asin", kWrong},
    {"Asinh", kForbidden, kNever, &kHalfRange},
    {"Atan", kForbidden},
    {"Atanh", kForbidden},
    {"Axpy", kForbidden},
    {"Ceil", kForbidden},
    {"ClampMax", kForbidden},
    {"ClampMin", kForbidden},
    {"Cos", kForbidden, kFloat, &kHalfRange},
    {"Cosh", kForbidden},
    {"DeepNorm", kForbidden, kFloat},
    {"Digamma", kWrongIn32Bits, kFloat},
    {"Erf", kForbidden},
    {"Erfc", kForbidden},
    {"Exp", kForbidden, kFloat},
    {"Floor", kForbidden},
    {"Fmod", kWrongIn32Bits},
    {"Frac", kWrongIn32Bits},
    {"GeGLU", kWrongIn32Bits},
    {"LayerNorm", kForbidden, kFloat},
    {"Lgamma", kForbidden, kFloat},
    {"Log", kForbidden},
    {"Log10", kForbidden},
    {"Log2", kForbidden},
    {"LogSoftMax", kForbidden},
    {"Normalize", kForbidden},
    {"Power", kWrongIn32Bits},
    {"ReGlu", kFirstWrongIn32Bits},
    {"ReduceAll", kForbidden, kAlways},
    {"ReduceAny", kForbidden, kAlways},
    {"ReduceMax", kForbidden, kAlways},
    {"ReduceMean", kForbidden, kAlways},
    {"ReduceMin", kForbidden, kAlways},
    {"ReduceProd", kForbidden, kAlways},
    {"ReduceSum", kForbidden, kAlways},
    {"ReduceXorSum", kForbidden},
    {"Sigmoid", kForbidden},
    {"Sign", kWrong},
    {"Silu", kWrong},
    {"Sin", kForbidden, kFloat, &kHalfRange},
    {"Sinh", kForbidden},
    {"SwiGLU", kWrongIn32Bits},
    {"Swish", kWrong},
    {"Tan", kForbidden, kNever, &kHalfRange},
    {"Tanh", kForbidden},
    {"TopK", kForbidden},
    {"WelfordFinalize", kForbidden},
    {"Xor", kWrong},
};
// clang-format on

constexpr Loss kReusedSource{Fault::kUninitialised, "may overwrite", ", its source, as isReuseSource allows",
                             "leave isReuseSource false, or copy the source first"};

Restrictions Find(const Routine& routine) {
  const std::string_view name = routine.record.name;
  const auto found = std::find_if(std::begin(kRestrictions), std::end(kRestrictions),
                                  [&](const Restrictions& row) { return row.call == name; });
  return found == std::end(kRestrictions) ? Restrictions{name, kAllowed} : *found;
}

}  // namespace

void CheckInPlace(Routine& routine, DType dtype, int which) {
  const InPlace rule = Find(routine).inPlace;
  if (rule == kAllowed) return;
  const bool isWrong =
      rule == kWrong ||
      (Bits(dtype) == 32 && (rule == kWrongIn32Bits || (rule == kFirstWrongIn32Bits && !which)));
  routine.ReportIllegal(
      isWrong ? Severity::kUndefined : Severity::kLatent, "in place",
      isWrong ? "cannot run in place: CANN's writes its destination before it has finished with its source"
              : "runs in place, which CANN's manual forbids, though it seems to work today",
      "give it a destination of its own");
}

void LoseOutsideDomain(const Routine& routine, const Operand& dst, const Operand& src, uint32_t count) {
  if (const Arguments* arguments = Find(routine).arguments)
    LoseOutside(routine, arguments->loss, arguments->domain, dst, src, count);
}

void LoseReusedSource(const Routine& routine, const Operand& src, uint64_t count) {
  const Reuse reuse = Find(routine).reuse;
  if (reuse == kAlways || (reuse == kFloat && src.dtype == DType::kF32))
    Lose(routine, kReusedSource, src, {count * Bytes(src.dtype)});
}

void CheckBasicBlock(Routine& routine, uint64_t rows, uint32_t columns, uint32_t leastColumns) {
  if (rows % 8 == 0 && columns % 64 == 0 && columns >= leastColumns && columns < 2048) return;
  routine.ReportIllegal(Severity::kUndefined, "basic block",
                        Format("with isBasicBlock needs a multiple of 8 rows, each a multiple of 64 elements "
                               "from %u to 1984, not %" PRIu64 " rows of %u",
                               leastColumns, rows, columns),
                        "leave isBasicBlock false");
}

}  // namespace ascendtile::library
