// Tiling templates on the host, which packs a kernel's template arguments into a tiling key.
// `projects/templates.py` unpacks them.
#pragma once

#include <inttypes.h>

#include <algorithm>
#include <vector>

#include "ascendtile/operators/logging.h"
#include "graph/types.h"

#define ASCENDTILE_C_NAME(name, bits) C_DT_##name,
enum C_DataType { ASCENDTILE_DATA_TYPES(ASCENDTILE_C_NAME) };
#undef ASCENDTILE_C_NAME
#define ASCENDTILE_C_NAME(name) C_FORMAT_##name,
enum C_Format { ASCENDTILE_FORMATS(ASCENDTILE_C_NAME) };
#undef ASCENDTILE_C_NAME

namespace ascendtile::operators {

// A parameter that has `words` is packed as its place among the values that they list.
struct TemplateParameter {
  const char* name;
  uint32_t bits;
  std::vector<uint64_t> words = {};

  // After the form comes a list, or else a count of ranges, the two ends of each, and perhaps a list.
  std::vector<uint64_t> Values() const {
    std::vector<uint64_t> values;
    size_t at = 1;
    if (words[0] != ASCENDC_TPL_UI_LIST) {
      for (at = 2; at < 2 + 2 * words.at(1); at += 2) {
        for (uint64_t value = words.at(at); value <= words.at(at + 1); ++value) values.push_back(value);
      }
    }
    values.insert(values.end(), words.begin() + at, words.end());
    return values;
  }
};

// As in CANN, values that are left out at the end are packed as 0.
inline uint64_t PackKey(const std::vector<TemplateParameter>& declared, const std::vector<uint64_t>& values,
                        ASCENDTILE_SITE) {
  uint64_t key = 0, shift = 0;
  for (size_t at = 0; at < values.size() && at < declared.size(); shift += declared[at++].bits) {
    const TemplateParameter& parameter = declared[at];
    uint64_t packed = values[at];
    bool isAllowed = true;
    if (!parameter.words.empty()) {
      const std::vector<uint64_t> listed = parameter.Values();
      packed = std::find(listed.begin(), listed.end(), values[at]) - listed.begin();
      isAllowed = packed < listed.size();
    }
    if (!isAllowed || (parameter.bits < 64 && packed >> parameter.bits)) {
      Log(kLogError, site, "", "ASCENDC_TPL_ARGS_DECL does not allow %s = %" PRIu64, parameter.name,
          values[at]);
      return INVALID_TILING_KEY;
    }
    if (shift + parameter.bits > 64) {
      Log(kLogError, site, "", "the template's parameters need more than 64 bits");
      return INVALID_TILING_KEY;
    }
    key |= packed << shift;
  }
  return key;
}

}  // namespace ascendtile::operators

#define ASCENDC_TPL_DTYPE_DECL(name, ...) {#name, 8}
#define ASCENDC_TPL_FORMAT_DECL(name, ...) {#name, 8}
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) {#name, 8}
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) {#name, 8}
#define ASCENDC_TPL_BOOL_DECL(name, ...) {#name, 1}
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
  {                                            \
    #name, bits, { __VA_ARGS__ }               \
  }
#define ASCENDC_TPL_ARGS_DECL(type, ...) \
  static const std::vector<::ascendtile::operators::TemplateParameter> ascendtile_declared { __VA_ARGS__ }
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...) ::ascendtile::operators::PackKey(ascendtile_declared, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
