// The enums and structs in which the host describes a matrix product.
#pragma once

#include <map>

#include "ascendtile/library/matmul/cube_tiling.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

#define ASCENDTILE_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name);
BEGIN_TILING_DATA_DEF(TCubeTiling)
ASCENDTILE_CUBE_TILING(ASCENDTILE_FIELD)
END_TILING_DATA_DEF
#undef ASCENDTILE_FIELD

}  // namespace optiling

namespace matmul_tiling {

constexpr int32_t UINT8_BYTES = 1, INT8_BYTES = 1, FP16_BYTES = 2, FP32_BYTES = 4;
constexpr int32_t C0_SIZE = 16, C0_BYTE_SIZE = 32, BITS_PER_BYTE = 8;

// Up to `DT_UINT2`, the values are those of `ge::DataType`.
enum class DataType : int32_t {
  DT_FLOAT,
  DT_FLOAT16,
  DT_INT8,
  DT_INT32,
  DT_UINT8,
  DT_INT16 = 6,
  DT_UINT16,
  DT_UINT32,
  DT_INT64,
  DT_UINT64,
  DT_DOUBLE,
  DT_BOOL,
  DT_STRING,
  DT_DUAL_SUB_INT8,
  DT_DUAL_SUB_UINT8,
  DT_COMPLEX64,
  DT_COMPLEX128,
  DT_QINT8,
  DT_QINT16,
  DT_QINT32,
  DT_QUINT8,
  DT_QUINT16,
  DT_RESOURCE,
  DT_STRING_REF,
  DT_DUAL,
  DT_VARIANT,
  DT_BF16,
  DT_UNDEFINED,
  DT_INT4,
  DT_UINT1,
  DT_INT2,
  DT_UINT2,
  DT_BFLOAT16,
  DT_HIFLOAT8,
  DT_FLOAT8_E4M3FN,
  DT_FLOAT8_E5M2,
  DT_FLOAT4_E2M1,
  DT_FLOAT8_E8M0,
  DT_FLOAT4_E1M2,
  DT_MAX
};

enum class TPosition : int32_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  SHM = SPM,
  TSCM,
  MAX
};
enum class CubeFormat : int32_t {
  ND,
  NZ,
  ZN,
  ZZ,
  NN,
  ND_ALIGN,
  SCALAR,
  VECTOR,
  COLUMN_MAJOR,
  ROW_MAJOR = ND
};
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32, MXMODE };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct SysTilingTempBufSize {
  int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion;
  uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct MatmulConfigParams {
  MatmulConfigParams(int32_t type = 1, bool cachesUb = false,
                     ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                     MatrixTraverse order = MatrixTraverse::NOSET, bool vectorNd2Nz = false)
      : mmConfigType(type),
        enableL1CacheUB(cachesUb),
        scheduleType(schedule),
        traverse(order),
        enVecND2NZ(vectorNd2Nz) {}

  int32_t mmConfigType;  // 0 for Norm, and 1 for MDL.
  bool enableL1CacheUB;
  ScheduleType scheduleType;
  MatrixTraverse traverse;
  bool enVecND2NZ;
};

}  // namespace matmul_tiling

namespace ascendtile::matmul {

constexpr int32_t BitsOf(matmul_tiling::DataType type) {
  using Type = matmul_tiling::DataType;
  switch (type) {
    case Type::DT_INT4:
    case Type::DT_FLOAT4_E2M1:
    case Type::DT_FLOAT4_E1M2:
      return 4;
    case Type::DT_FLOAT16:
    case Type::DT_BF16:
    case Type::DT_BFLOAT16:
    case Type::DT_INT16:
    case Type::DT_UINT16:
      return 16;
    case Type::DT_FLOAT:
    case Type::DT_INT32:
    case Type::DT_UINT32:
      return 32;
    case Type::DT_INT64:
    case Type::DT_UINT64:
    case Type::DT_DOUBLE:
      return 64;
    default:
      return 8;
  }
}

// The size of each type, in units of `bits`.
inline std::map<matmul_tiling::DataType, uint32_t> SizesOfTypes(int32_t bits) {
  std::map<matmul_tiling::DataType, uint32_t> sizes;
  for (int32_t code = 0; code < int32_t(matmul_tiling::DataType::DT_MAX); ++code)
    sizes[matmul_tiling::DataType(code)] = (BitsOf(matmul_tiling::DataType(code)) + bits - 1) / bits;
  return sizes;
}

}  // namespace ascendtile::matmul

namespace matmul_tiling {

inline const auto DTYPE_BIT_TAB = ascendtile::matmul::SizesOfTypes(1);
inline const auto DTYPE_BYTE_TAB = ascendtile::matmul::SizesOfTypes(8);

}  // namespace matmul_tiling
