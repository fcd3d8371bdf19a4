// CANN's system log and its error reports, on which repositories build logging macros of their own.
#pragma once

#include <string>
#include <vector>

#include "ascendtile/operators/logging.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_NULL 4

// The modules that operators log as.
enum { FE = 39, GE = 45, ASCENDCKERNEL = 57, OP = 63 };

extern "C" {

inline int32_t CheckLogLevel(int32_t /*module*/, int32_t level) { return ascendtile::WantsLog(level); }

inline int32_t AlogCheckDebugLevel(uint32_t module, int32_t level) { return CheckLogLevel(module, level); }

inline void DlogRecord(int32_t /*module*/, int32_t level, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  ascendtile::LogList(level, {}, "", format, arguments);
  va_end(arguments);
}

}  // extern "C"

namespace ascendtile::operators {

// CANN fills these values into the text that belongs to the code. Here they are listed by name.
template <typename Text>
int32_t ReportFields(Site site, const std::string& code, const std::vector<Text>& names,
                     const std::vector<Text>& values) {
  std::string fields;
  for (size_t at = 0; at < names.size() && at < values.size(); ++at)
    fields.append(at ? ", " : "").append(names[at]).append(" = ").append(values[at]);
  Log(kLogError, site, code.c_str(), "%s", fields.c_str());
  return 0;
}

}  // namespace ascendtile::operators

#define dlog_debug(module, ...) ASCENDTILE_LOG(DLOG_DEBUG, "", __VA_ARGS__)
#define dlog_info(module, ...) ASCENDTILE_LOG(DLOG_INFO, "", __VA_ARGS__)
#define dlog_warn(module, ...) ASCENDTILE_LOG(DLOG_WARN, "", __VA_ARGS__)
#define dlog_error(module, ...) ASCENDTILE_LOG(DLOG_ERROR, "", __VA_ARGS__)
#define DlogSub(module, part, level, ...) ASCENDTILE_LOG(level, "", __VA_ARGS__)
#define AlogRecord(module, type, level, ...) ASCENDTILE_LOG(level, "", __VA_ARGS__)

#define REPORT_INNER_ERR_MSG(code, ...) \
  ::ascendtile::Log(::ascendtile::kLogError, {__FILE__, __LINE__}, "", __VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
#define REPORT_PREDEFINED_ERR_MSG(...) \
  ::ascendtile::operators::ReportFields<const char*>({__FILE__, __LINE__}, __VA_ARGS__)
#define REPORT_INPUT_ERROR(...) \
  ::ascendtile::operators::ReportFields<std::string>({__FILE__, __LINE__}, __VA_ARGS__)
#define REPORT_ENV_ERROR REPORT_INPUT_ERROR
