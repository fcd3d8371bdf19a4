// Tiling templates on the host. A kernel's template arguments are packed into a tiling key and remembered, so
// that the key tells which instance to build.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ascendtile/operand.h"
#include "graph/types.h"

#define ASCENDTILE_C_NAME(name, bits) C_DT_##name,
enum C_DataType { ASCENDTILE_DATA_TYPES(ASCENDTILE_C_NAME) };
#undef ASCENDTILE_C_NAME
#define ASCENDTILE_C_NAME(name) C_FORMAT_##name,
enum C_Format { ASCENDTILE_FORMATS(ASCENDTILE_C_NAME) };
#undef ASCENDTILE_C_NAME

namespace ascendtile::operators {

// A parameter with the values that it may take. Its kind is `number`, `index` (packed as its place among
// the declared values), `dtype`, `kernel_type` or `none`.
struct Choice {
  std::string name, kind;
  uint32_t bits;
  std::vector<uint64_t> values;
};
using Choices = std::vector<Choice>;

struct Instance {
  std::vector<std::pair<std::string, uint64_t>> arguments;  // Each kind and value.
  int64_t kernelType = -1;
  std::string refusal;
  Site site;
};

inline std::map<uint64_t, Instance>& Instances() {
  static std::map<uint64_t, Instance> instances;
  return instances;
}

// The values are either a list, or a count of ranges, the first and last value of each range, and perhaps a
// list.
inline std::vector<uint64_t> Expand(uint64_t form, const std::vector<uint64_t>& words) {
  if (form == ASCENDC_TPL_UI_LIST) return words;
  std::vector<uint64_t> values;
  size_t at = 1;
  for (; at < 2 * words.at(0); at += 2) {
    for (uint64_t value = words.at(at); value <= words.at(at + 1); ++value) values.push_back(value);
  }
  values.insert(values.end(), words.begin() + at, words.end());
  return values;
}

inline size_t PlaceOf(uint64_t value, const Choice& choice) {
  return std::find(choice.values.begin(), choice.values.end(), value) - choice.values.begin();
}

inline bool Selects(const Choices& selection, const Choices& declared, const std::vector<uint64_t>& values) {
  for (const Choice& choice : selection) {
    for (size_t at = 0; at < declared.size(); ++at) {
      if (declared[at].name == choice.name && PlaceOf(values[at], choice) == choice.values.size())
        return false;
    }
  }
  return true;
}

inline uint64_t PackKey(const Choices& declared, const std::vector<Choices>& selections,
                        const std::vector<uint64_t>& values, ASCENDTILE_SITE) {
  const auto refuse = [&](const std::string& cause) {
    Instances()[INVALID_TILING_KEY] = {{}, -1, cause, site};
    return INVALID_TILING_KEY;
  };
  if (values.size() != declared.size()) {
    return refuse("ASCENDC_TPL_ARGS_DECL has " + std::to_string(declared.size()) + " parameters, but " +
                  std::to_string(values.size()) + " values are given");
  }
  Instance instance{{}, -1, "", site};
  std::string listed;
  uint64_t key = 0, shift = 0;
  for (size_t at = 0; at < values.size(); shift += declared[at++].bits) {
    const Choice& choice = declared[at];
    const std::string setting = choice.name + " = " + std::to_string(values[at]);
    const uint64_t packed = choice.kind == "index" ? PlaceOf(values[at], choice) : values[at];
    if (choice.kind == "index" && packed == choice.values.size())
      return refuse("ASCENDC_TPL_ARGS_DECL does not allow " + setting);
    if (shift + choice.bits > 64) return refuse("the template's parameters need more than 64 bits");
    if (choice.bits < 64 && packed >> choice.bits)
      return refuse(setting + " does not fit its bits of the key");
    if (choice.kind == "kernel_type") instance.kernelType = values[at];
    key |= packed << shift;
    listed += (at ? ", " : "") + setting;
    instance.arguments.emplace_back(choice.kind, values[at]);
  }
  const auto selection = std::find_if(selections.begin(), selections.end(),
                                      [&](const Choices& one) { return Selects(one, declared, values); });
  if (selection == selections.end()) return refuse("ASCENDC_TPL_SEL selects no instance with " + listed);
  for (const Choice& choice : *selection) {
    if (choice.name.empty() && choice.kind == "kernel_type") instance.kernelType = choice.values.at(0);
  }
  Instances()[key] = instance;
  return key;
}

}  // namespace ascendtile::operators

#define ASCENDTILE_CHOICE(name, kind, bits, ...)            \
  ::ascendtile::operators::Choice {                         \
    name, kind, bits, std::vector<uint64_t> { __VA_ARGS__ } \
  }
#define ASCENDTILE_INDEXED(name, bits, form, ...)                                                  \
  ::ascendtile::operators::Choice {                                                                \
    name, "index", bits, ::ascendtile::operators::Expand(form, std::vector<uint64_t>{__VA_ARGS__}) \
  }

#define ASCENDC_TPL_DTYPE_DECL(name, ...) ASCENDTILE_CHOICE(#name, "number", 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) ASCENDTILE_CHOICE(#name, "number", 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) ASCENDTILE_CHOICE(#name, "dtype", 8, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) ASCENDTILE_CHOICE(#name, "number", 1, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) ASCENDTILE_CHOICE(#name, "kernel_type", 8, __VA_ARGS__)
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ASCENDTILE_INDEXED(#name, bits, __VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(type, ...) \
  static const ::ascendtile::operators::Choices ascendtile_declared { __VA_ARGS__ }

#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_FORMAT_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DATATYPE_DECL
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_KERNEL_TYPE_DECL
#define ASCENDC_TPL_UINT_SEL(name, ...) ASCENDTILE_INDEXED(#name, 0, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) ASCENDTILE_CHOICE("", "kernel_type", 0, type)
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) ASCENDTILE_CHOICE("", "none", 0, 0)
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) ASCENDTILE_CHOICE("", "none", 0, 0)
#define ASCENDC_TPL_ARGS_SEL(...) \
  ::ascendtile::operators::Choices { __VA_ARGS__ }
#define ASCENDC_TPL_SEL(...) \
  static const std::vector<::ascendtile::operators::Choices> ascendtile_selected { __VA_ARGS__ }

#define GET_TPL_TILING_KEY(...)                                              \
  ::ascendtile::operators::PackKey(ascendtile_declared, ascendtile_selected, \
                                   std::vector<uint64_t>{__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
