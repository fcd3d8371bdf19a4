// `MatmulConfig`, which selects the Matmul object's schedule at compile time, and the functions that make
// one. CANN declares all of these outside any namespace.
#pragma once

#include "ascendtile/library/matmul/cube_tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class DecompressionMode { DECOMP_NONE };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255
};

constexpr uint32_t SHARED_CO1_BUFFER_SIZE = 64 * 1024;

// Kernels initialise this by position too, so the order is CANN's.
struct MatmulConfig {
  bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
  uint32_t basicM = 0, basicN = 0, basicK = 0;
  bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
  uint32_t doMTE2Preload = 0;
  uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
  uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
  bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false;
  bool doIBShareNorm = false, doSpecialMDL = false, enableInit = true;
  BatchMode batchMode = BatchMode::NONE;
  bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  bool enableReuse = true, enableUBReuse = false, enableL1CacheUB = false, intraBlockPartSum = false;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false;
  bool enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false;
  bool enableKdimReorderLoad = false, isCO1Shared = false;
  uint32_t sharedCO1BufferSize = SHARED_CO1_BUFFER_SIZE;
  BatchOutMode bmmOutMode = SINGLE_BATCH;
  bool enableL1BankConflictOptimise = false, enableRelu = false;
  DecompressionMode decompMode = DecompressionMode::DECOMP_NONE;
};

// The groups of settings that `GetMMConfig` takes, in any order.
struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};
struct MatmulQuantParams {
  bool isPerTensor, hasAntiQuantOffset;
};
struct MatmulBatchParams {
  bool isNBatch;
  BatchMode batchMode;
  bool isBiasBatch = true;
  BatchOutMode bmmOutMode = SINGLE_BATCH;
};
struct MatmulFuncParams {
  bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
  uint32_t doMTE2Preload;
  IterateOrder iterateOrder;
  ScheduleType scheduleType;
  bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
  bool isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false;
  bool enableRelu = false;
  DecompressionMode decompMode = DecompressionMode::DECOMP_NONE;
};
struct MatmulBiasParams {
  bool enableSetBias = true;
};

namespace ascendtile::matmul {

constexpr MatmulConfig Schedule(bool MatmulConfig::* kind, bool longStrides, bool manyBatches,
                                bool unitFlag) {
  MatmulConfig config;
  config.*kind = config.enableUBReuse = true;
  config.intrinsicsCheck = longStrides;
  config.isNBatch = manyBatches;
  config.enUnitFlag = unitFlag;
  return config;
}

constexpr void Apply(MatmulConfig& to, const MatmulShapeParams& from) {
  to.singleCoreM = from.singleCoreM, to.singleCoreN = from.singleCoreN, to.singleCoreK = from.singleCoreK;
  to.basicM = from.basicM, to.basicN = from.basicN, to.basicK = from.basicK;
}
constexpr void Apply(MatmulConfig& to, const MatmulQuantParams& from) {
  to.isPerTensor = from.isPerTensor, to.hasAntiQuantOffset = from.hasAntiQuantOffset;
}
constexpr void Apply(MatmulConfig& to, const MatmulBatchParams& from) {
  to.isNBatch = from.isNBatch, to.batchMode = from.batchMode;
  to.isBiasBatch = from.isBiasBatch, to.bmmOutMode = from.bmmOutMode;
}
constexpr void Apply(MatmulConfig& to, const MatmulFuncParams& from) {
  to.intrinsicsCheck = from.intrinsicsCheck, to.enVecND2NZ = from.enVecND2NZ;
  to.enableDoubleCache = from.enableDoubleCache, to.enableL1CacheUB = from.enableL1CacheUB;
  to.doMTE2Preload = from.doMTE2Preload, to.iterateOrder = from.iterateOrder,
  to.scheduleType = from.scheduleType;
  to.enableReuse = from.enableReuse, to.enableUBReuse = from.enableUBReuse;
  to.isPartialOutput = from.isPartialOutput, to.isA2B2Shared = from.isA2B2Shared;
  to.isEnableChannelSplit = from.isEnableChannelSplit, to.enableKdimReorderLoad = from.enableKdimReorderLoad;
  to.enableL1BankConflictOptimise = from.enableL1BankConflictOptimise, to.enableRelu = from.enableRelu;
}
constexpr void Apply(MatmulConfig& to, const MatmulBiasParams& from) {
  to.enableSetBias = from.enableSetBias;
}

}  // namespace ascendtile::matmul

constexpr MatmulConfig GetNormalConfig(
    bool intrinsicsLimit = false, bool batchLoop = false, bool isVecND2NZ = false,
    BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1, bool isMsgReuse = true,
    IterateOrder iterateOrder = IterateOrder::UNDEF, ScheduleType scheduleType = ScheduleType::INNER_PRODUCT,
    bool enUnitFlag = true, bool enableMixDualMaster = false, BatchOutMode bmmOutMode = SINGLE_BATCH) {
  auto config = ascendtile::matmul::Schedule(&MatmulConfig::doNorm, intrinsicsLimit, batchLoop, enUnitFlag);
  config.enVecND2NZ = isVecND2NZ, config.batchMode = bmmMode, config.enableReuse = isMsgReuse;
  config.iterateOrder = iterateOrder, config.scheduleType = scheduleType;
  config.enableMixDualMaster = enableMixDualMaster, config.bmmOutMode = bmmOutMode;
  return config;
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                    uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                    bool isPerTensor = false, bool hasAntiQuantOffset = false,
                                    bool enUnitFlag = false, bool isMsgReuse = true,
                                    bool enableUBReuse = true, bool enableL1CacheUB = false,
                                    bool enableMixDualMaster = false, bool enableKdimReorderLoad = false,
                                    bool enableL1BankConflictOptimise = false) {
  auto config =
      ascendtile::matmul::Schedule(&MatmulConfig::doMultiDataLoad, intrinsicsLimit, batchLoop, enUnitFlag);
  config.doMTE2Preload = doMTE2Preload, config.enVecND2NZ = isVecND2NZ, config.enableReuse = isMsgReuse;
  config.isPerTensor = isPerTensor, config.hasAntiQuantOffset = hasAntiQuantOffset;
  config.enableUBReuse = enableUBReuse, config.enableL1CacheUB = enableL1CacheUB;
  config.enableMixDualMaster = enableMixDualMaster, config.enableKdimReorderLoad = enableKdimReorderLoad;
  config.enableL1BankConflictOptimise = enableL1BankConflictOptimise;
  return config;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                           uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                           bool isPerTensor = false, bool hasAntiQuantOffset = false) {
  auto config =
      GetMDLConfig(intrinsicsLimit, batchLoop, doMTE2Preload, isVecND2NZ, isPerTensor, hasAntiQuantOffset);
  config.doMultiDataLoad = false, config.doSpecialMDL = true;
  return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK,
                                      bool intrinsicsLimit = false, bool batchLoop = false,
                                      BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1) {
  auto config = ascendtile::matmul::Schedule(&MatmulConfig::doBasicBlock, intrinsicsLimit, batchLoop, false);
  config.basicM = basicM, config.basicN = basicN, config.basicK = basicK, config.batchMode = bmmMode;
  return config;
}

constexpr MatmulConfig GetSpecialBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK,
                                             uint32_t singleCoreM, uint32_t singleCoreN, uint32_t singleCoreK,
                                             uint32_t stepM, uint32_t stepN, bool intrinsicsLimit = false,
                                             bool batchLoop = false,
                                             BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1) {
  auto config = GetBasicConfig(basicM, basicN, basicK, intrinsicsLimit, batchLoop, bmmMode);
  config.doBasicBlock = false, config.doSpecialBasicBlock = true;
  config.singleCoreM = singleCoreM, config.singleCoreN = singleCoreN, config.singleCoreK = singleCoreK;
  config.stepM = stepM, config.stepN = stepN;
  config.baseMN = basicM * basicN, config.singleCoreMN = singleCoreM * singleCoreN;
  return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                            bool isVecND2NZ = false,
                                            BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool isDoubleCache = false, bool enUnitFlag = true) {
  auto config =
      ascendtile::matmul::Schedule(&MatmulConfig::doIBShareNorm, intrinsicsLimit, batchLoop, enUnitFlag);
  config.enVecND2NZ = isVecND2NZ, config.batchMode = bmmMode, config.enableDoubleCache = isDoubleCache;
  return config;
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();
constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, typename... Groups>
constexpr MatmulConfig GetMMConfig(const Groups&... groups) {
  constexpr MatmulConfig kDefaults[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = kDefaults[int(mode)];
  (ascendtile::matmul::Apply(config, groups), ...);
  return config;
}

// A tiling of compile time. A field that is -1 comes from the `TCubeTiling` at run time.
struct MatmulApiStaticTiling {
#define ASCENDTILE_FIELD(name) int32_t name = -1;
  ASCENDTILE_CUBE_TILING_HEAD(ASCENDTILE_FIELD)
  ASCENDTILE_CUBE_TILING_TAIL(ASCENDTILE_FIELD)
#undef ASCENDTILE_FIELD
  MatmulConfig cfg = CFG_NORM;
};
