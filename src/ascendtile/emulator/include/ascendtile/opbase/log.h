// The logging and checking macros of CANN's operator repositories.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>
#include <sstream>

#include "ascendtile/operators/system_log.h"
#include "ascendtile/operators/tensors.h"

// Host code relies on CANN's headers for these two.
#define OPBASE_API
namespace AscendC {}

namespace ascendtile::operators {

// A macro's argument, which may be either kind of string. A context stands for the operator itself.
struct Text {
  Text(const char* text) : text(text ? text : "") {}
  Text(const std::string& text) : text(text.c_str()) {}
  Text(const void* /*context*/) : text("") {}
  Text(std::nullptr_t) : text("") {}
  const char* text;
};

inline void LogTexts(Site site, Text subject, const char* format, Text first, Text second = "",
                     Text third = "", Text fourth = "") {
  Log(kLogError, site, subject.text, format, first.text, second.text, third.text, fourth.text);
}

}  // namespace ascendtile::operators

constexpr int32_t OP_MODULE_ID = OP;

namespace Ops::Base {

inline uint64_t GetTid() { return syscall(SYS_gettid); }

inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

inline const char* GetOpInfo(const char* name) { return name ? name : "nil"; }
inline const std::string& GetOpInfo(const std::string& name) { return name; }
template <typename Context>
auto GetOpInfo(const Context& context) -> decltype(std::string(context->GetNodeName())) {
  return context ? context->GetNodeName() : "nil";
}

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

inline std::string ToString(const gert::Shape& shape) {
  std::string text = "[";
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis)
    text.append(axis ? ", " : "").append(std::to_string(shape.GetDim(axis)));
  return text + "]";
}

inline std::string ToString(const std::vector<const gert::Shape*>& shapes) {
  std::string text;
  for (const gert::Shape* shape : shapes) text.append(text.empty() ? "" : ", ").append(ToString(*shape));
  return "[" + text + "]";
}

}  // namespace Ops::Base

#ifndef OP_SUBMOD_NAME
#define OP_SUBMOD_NAME "OPS_BASE"
#endif

#define ASCENDTILE_OP_LOG(level, op, ...) \
  ASCENDTILE_LOG(level, ::ascendtile::operators::Text(op).text, __VA_ARGS__)
#define OP_LOGE_LIBOPAPI_REPORT(...) ASCENDTILE_OP_LOG(DLOG_ERROR, __VA_ARGS__)

// Code of the `op_api` layer has macros of its own by these names.
#ifndef OP_LOG_LIBOPAPI_ONLY

#define OpLogSub(module, ...) ASCENDTILE_OP_LOG(__VA_ARGS__)
#define OpLogErrSub(module, ...) ASCENDTILE_OP_LOG(__VA_ARGS__)
#define D_OP_LOGD(...) ASCENDTILE_OP_LOG(DLOG_DEBUG, __VA_ARGS__)
#define D_OP_LOGI(...) ASCENDTILE_OP_LOG(DLOG_INFO, __VA_ARGS__)
#define D_OP_LOGW(...) ASCENDTILE_OP_LOG(DLOG_WARN, __VA_ARGS__)
#define D_OP_LOGE(...) ASCENDTILE_OP_LOG(DLOG_ERROR, __VA_ARGS__)
#define OP_LOGD(...) ASCENDTILE_OP_LOG(DLOG_DEBUG, __VA_ARGS__)
#define OP_LOGI(...) ASCENDTILE_OP_LOG(DLOG_INFO, __VA_ARGS__)
#define OP_LOGW(...) ASCENDTILE_OP_LOG(DLOG_WARN, __VA_ARGS__)
#define OP_LOGE(...) ASCENDTILE_OP_LOG(DLOG_ERROR, __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(...) ASCENDTILE_OP_LOG(DLOG_ERROR, __VA_ARGS__)

#undef likely
#undef unlikely
#define likely(condition) __builtin_expect(bool(condition), true)
#define unlikely(condition) __builtin_expect(bool(condition), false)

#define OP_CHECK_IF(failed, log, leave) \
  do {                                  \
    if (failed) {                       \
      log;                              \
      leave;                            \
    }                                   \
  } while (0)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                                     \
  do {                                                                                   \
    if ((pointer) == nullptr) {                                                          \
      ::ascendtile::Log(DLOG_ERROR, {__FILE__, __LINE__}, "", "`%s` is null", #pointer); \
      return ::ge::GRAPH_FAILED;                                                         \
    }                                                                                    \
  } while (0)

#endif

// The reports of a bad argument. Each takes the operator, and then the texts that its format lists.
#define ASCENDTILE_REPORT(format, op, ...) \
  ::ascendtile::operators::LogTexts({__FILE__, __LINE__}, op, format, __VA_ARGS__)
#define ASCENDTILE_EXPECTED(what, ...) ASCENDTILE_REPORT("%s has the " what " %s, but needs %s", __VA_ARGS__)
#define ASCENDTILE_BECAUSE(what, ...) ASCENDTILE_REPORT("%s cannot have the " what " %s: %s", __VA_ARGS__)

#define OP_LOGE_FOR_INVALID_SHAPE(...) ASCENDTILE_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) ASCENDTILE_EXPECTED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) ASCENDTILE_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) ASCENDTILE_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) ASCENDTILE_EXPECTED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) ASCENDTILE_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) ASCENDTILE_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) ASCENDTILE_EXPECTED("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(op, name, count, wanted) \
  ASCENDTILE_EXPECTED("count of tensors", op, name, std::to_string(int64_t(count)), wanted)
#define OP_LOGE_WITH_INVALID_ATTR(...) ASCENDTILE_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) ASCENDTILE_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) ASCENDTILE_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) ASCENDTILE_EXPECTED("dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(op, index, ...) \
  ASCENDTILE_EXPECTED("shape", op, "input " + std::to_string(index), __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(op, index, ...) \
  ASCENDTILE_EXPECTED("size", op, "input " + std::to_string(index), __VA_ARGS__)

#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) ASCENDTILE_BECAUSE("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) ASCENDTILE_BECAUSE("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) ASCENDTILE_BECAUSE("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) ASCENDTILE_BECAUSE("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) ASCENDTILE_BECAUSE("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) ASCENDTILE_BECAUSE("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) ASCENDTILE_BECAUSE("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) ASCENDTILE_BECAUSE("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) ASCENDTILE_BECAUSE("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) ASCENDTILE_BECAUSE("dtypes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) ASCENDTILE_BECAUSE("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) ASCENDTILE_BECAUSE("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) ASCENDTILE_BECAUSE("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) ASCENDTILE_BECAUSE("counts of tensors", __VA_ARGS__)

#define OP_LOGE_WITH_INVALID_INPUT(...) ASCENDTILE_REPORT("%s is missing", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(...) ASCENDTILE_REPORT("%s is refused: %s", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_GRAPH_NODE(...) ASCENDTILE_REPORT("the node is refused: %s", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_PATH(...) ASCENDTILE_REPORT("cannot use the path %s: %s", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_OPEN(...) ASCENDTILE_REPORT("cannot open %s: %s", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_PARSE(...) ASCENDTILE_REPORT("cannot parse %s: %s", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG(...) ASCENDTILE_REPORT("%s sets %s to %s, but needs %s", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(...) \
  ASCENDTILE_REPORT("%s cannot set %s to %s: %s", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON
