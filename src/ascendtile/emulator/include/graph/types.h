// The graph engine's dtypes, formats and statuses. `projects/codes.py` has the same numbers.
#pragma once

#include <stdint.h>

#include <string>
#include <vector>

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
using float64_t = double;

constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xffffffff, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_NOT_CHANGED = 1343242304, GRAPH_NODE_WITHOUT_CONST_INPUT = 50331648,
                      GRAPH_NODE_NEED_REPASS = 50331647, GRAPH_PARAM_OUT_OF_RANGE = 50331644,
                      GRAPH_NULL_PTR = 50331538, GRAPH_ADD_OVERFLOW = 50331428, GRAPH_MUL_OVERFLOW = 50331427;
constexpr Status SUCCESS = 0, FAILED = 0xffffffff;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
static const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};

// clang-format off
#define ASCENDTILE_DATA_TYPES(X) \
  X(FLOAT, 32) X(FLOAT16, 16) X(INT8, 8) X(INT32, 32) X(UINT8, 8) X(UNUSED, 0) X(INT16, 16) X(UINT16, 16) \
  X(UINT32, 32) X(INT64, 64) X(UINT64, 64) X(DOUBLE, 64) X(BOOL, 8) X(STRING, 0) X(DUAL_SUB_INT8, 8) \
  X(DUAL_SUB_UINT8, 8) X(COMPLEX64, 64) X(COMPLEX128, 128) X(QINT8, 8) X(QINT16, 16) X(QINT32, 32) \
  X(QUINT8, 8) X(QUINT16, 16) X(RESOURCE, 64) X(STRING_REF, 0) X(DUAL, 40) X(VARIANT, 64) X(BF16, 16) \
  X(UNDEFINED, 0) X(INT4, 4) X(UINT1, 1) X(INT2, 2) X(UINT2, 2) X(COMPLEX32, 32) X(HIFLOAT8, 8) \
  X(FLOAT8_E5M2, 8) X(FLOAT8_E4M3FN, 8) X(FLOAT8_E8M0, 8) X(FLOAT6_E3M2, 6) X(FLOAT6_E2M3, 6) \
  X(FLOAT4_E2M1, 4) X(FLOAT4_E1M2, 4) X(HIFLOAT4, 4)

#define ASCENDTILE_FORMATS(X) \
  X(NCHW) X(NHWC) X(ND) X(NC1HWC0) X(FRACTAL_Z) X(NC1C0HWPAD) X(NHWC1C0) X(FSR_NCHW) X(FRACTAL_DECONV) \
  X(C1HWNC0) X(FRACTAL_DECONV_TRANSPOSE) X(FRACTAL_DECONV_SP_STRIDE_TRANS) X(NC1HWC0_C04) X(FRACTAL_Z_C04) \
  X(CHWN) X(FRACTAL_DECONV_SP_STRIDE8_TRANS) X(HWCN) X(NC1KHKWHWC0) X(BN_WEIGHT) X(FILTER_HWCK) \
  X(HASHTABLE_LOOKUP_LOOKUPS) X(HASHTABLE_LOOKUP_KEYS) X(HASHTABLE_LOOKUP_VALUE) X(HASHTABLE_LOOKUP_OUTPUT) \
  X(HASHTABLE_LOOKUP_HITS) X(C1HWNCoC0) X(MD) X(NDHWC) X(FRACTAL_ZZ) X(FRACTAL_NZ) X(NCDHW) X(DHWCN) \
  X(NDC1HWC0) X(FRACTAL_Z_3D) X(CN) X(NC) X(DHWNC) X(FRACTAL_Z_3D_TRANSPOSE) X(FRACTAL_ZN_LSTM) \
  X(FRACTAL_Z_G) X(RESERVED) X(ALL) X(NULL) X(ND_RNN_BIAS) X(FRACTAL_ZN_RNN) X(NYUV) X(NYUV_A) X(NCL) \
  X(FRACTAL_Z_WINO) X(C1HWC0) X(FRACTAL_NZ_C0_16) X(FRACTAL_NZ_C0_32) X(FRACTAL_NZ_C0_2) \
  X(FRACTAL_NZ_C0_4) X(FRACTAL_NZ_C0_8)

#define ASCENDTILE_ENUMERATOR(name, bits) DT_##name,
enum DataType { ASCENDTILE_DATA_TYPES(ASCENDTILE_ENUMERATOR) DT_MAX };
#undef ASCENDTILE_ENUMERATOR
#define ASCENDTILE_ENUMERATOR(name) FORMAT_##name,
enum Format { ASCENDTILE_FORMATS(ASCENDTILE_ENUMERATOR) FORMAT_END, FORMAT_MAX = 0xff };
#undef ASCENDTILE_ENUMERATOR
// clang-format on

constexpr int kDataTypeSizeBitOffset = 1000;

// In bytes; for a type that is not whole bytes, its bits plus `kDataTypeSizeBitOffset`; -1 if it has none.
inline int GetSizeByDataType(DataType type) {
#define ASCENDTILE_BITS(name, bits) bits,
  constexpr int kBits[] = {ASCENDTILE_DATA_TYPES(ASCENDTILE_BITS)};
#undef ASCENDTILE_BITS
  if (type >= DT_MAX || !kBits[type]) return -1;
  return kBits[type] % 8 ? kDataTypeSizeBitOffset + kBits[type] : kBits[type] / 8;
}

inline int64_t GetSizeInBytes(int64_t count, DataType type) {
  const int size = GetSizeByDataType(type);
  if (size < 0 || count < 0) return -1;
  return size > kDataTypeSizeBitOffset ? (count * (size - kDataTypeSizeBitOffset) + 7) / 8 : count * size;
}

// A format's number may carry a subformat, such as a count of groups, and a code for the size of C0.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xffff; }
inline int32_t GetC0Format(int32_t format) { return format >> 24 & 0xf; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format); }
inline bool HasC0Format(int32_t format) { return GetC0Format(format); }
inline int64_t GetC0Value(int32_t format) {
  return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1;
}
inline int32_t GetFormatFromSub(int32_t primary, int32_t sub) {
  return (primary & 0xff) | (sub & 0xffff) << 8;
}
inline int32_t GetFormatFromC0(int32_t format, int32_t c0) { return (format & 0xffffff) | (c0 & 0xf) << 24; }

inline const char* GetFormatName(Format format) {
#define ASCENDTILE_NAME(name) #name,
  constexpr const char* kNames[] = {ASCENDTILE_FORMATS(ASCENDTILE_NAME)};
#undef ASCENDTILE_NAME
  return GetPrimaryFormat(format) < FORMAT_END ? kNames[GetPrimaryFormat(format)] : "RESERVED";
}

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text ? text : "") {}
  AscendString(const char* text, size_t length) : text_(text, length) {}
  const char* GetString() const { return text_.c_str(); }
  size_t GetLength() const { return text_.size(); }
  size_t Find(const AscendString& part) const { return text_.find(part.text_); }
  size_t Hash() const { return std::hash<std::string>()(text_); }
  bool operator==(const AscendString& other) const { return text_ == other.text_; }
  bool operator!=(const AscendString& other) const { return text_ != other.text_; }
  bool operator<(const AscendString& other) const { return text_ < other.text_; }

 private:
  std::string text_;
};

struct TypeUtils {
  static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
    const int size = GetSizeByDataType(type);
    if (size > 0) bytes = size;
    return size > 0;
  }

  static std::string DataTypeToSerialString(DataType type) {
#define ASCENDTILE_NAME(name, bits) "DT_" #name,
    constexpr const char* kNames[] = {ASCENDTILE_DATA_TYPES(ASCENDTILE_NAME)};
#undef ASCENDTILE_NAME
    return type < DT_MAX ? kNames[type] : "UNDEFINED";
  }

  static std::string FormatToSerialString(Format format) { return GetFormatName(format); }

  static DataType SerialStringToDataType(const std::string& name) {
    for (int type = 0; type < DT_MAX; ++type) {
      if (name == DataTypeToSerialString(DataType(type))) return DataType(type);
    }
    return DT_UNDEFINED;
  }

  static Format SerialStringToFormat(const std::string& name) {
    for (int format = 0; format < FORMAT_END; ++format) {
      if (name == GetFormatName(Format(format))) return Format(format);
    }
    return FORMAT_RESERVED;
  }

  static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }
  static DataType AscendStringToDataType(const AscendString& name) {
    return SerialStringToDataType(name.GetString());
  }
  static Format AscendStringToFormat(const AscendString& name) {
    return SerialStringToFormat(name.GetString());
  }
  static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
  static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
};

}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
  size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};
