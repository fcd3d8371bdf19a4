// The template arguments of the Matmul object: each matrix's type, the callbacks and the policies.
#pragma once

#include "ascendtile/framework/constants.h"
#include "ascendtile/framework/tensors.h"
#include "ascendtile/library/matmul/config.h"

namespace AscendC {

template <TPosition position, CubeFormat order, typename Element, bool mayTranspose = false,
          LayoutMode batches = LayoutMode::NONE, bool shared = false, TPosition source = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = position, srcPos = source;
  static constexpr CubeFormat format = order;
  static constexpr LayoutMode layout = batches;
  static constexpr bool isTrans = mayTranspose, ibShare = shared;
};

template <TPosition position, TPosition indices, CubeFormat order, typename Element,
          bool mayTranspose = false, LayoutMode batches = LayoutMode::NONE, bool shared = false>
struct SparseMatmulType : MatmulType<position, order, Element, mayTranspose, batches, shared> {
  static constexpr TPosition indexPosition = indices;
};

// An MX matrix, with the type of its scales.
template <TPosition position, TPosition ofScales, CubeFormat order, typename Element,
          bool mayTranspose = false, TPosition source = TPosition::GM, CubeFormat orderOfScales = order,
          bool mayTransposeScales = mayTranspose, TPosition sourceOfScales = source>
struct MatmulTypeWithScale
    : MatmulType<position, order, Element, mayTranspose, LayoutMode::NONE, false, source> {
  static constexpr TPosition scalePosition = ofScales, srcScalePos = sourceOfScales;
  static constexpr CubeFormat scaleFormat = orderOfScales;
  static constexpr bool isScaleTrans = mayTransposeScales;
};

// What a `DataCopyOut` callback is told, in the terms of `FixpipeParams`.
struct DataCopyOutParams {
  uint8_t quantMode = 0;
  uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
  uint32_t dstStride = 0;
  uint16_t oriNSize = 0;
  bool enUnitFlag = false;
  uint64_t quantScalar = 0;
  int curM = 0, curN = 0;
  uint64_t cbufWorkspaceAddr = 0;
};

}  // namespace AscendC

namespace ascendtile::matmul {

template <typename Type, typename = void>
constexpr bool kHasScales = false;
template <typename Type>
constexpr bool kHasScales<Type, decltype(void(Type::scalePosition))> = true;

// The last two arguments of each are the values of `SetUserDefInfo` and `SetSelfDefineData`.
using StoreCallback = void (*)(const void* gm, const AscendC::LocalTensor<int8_t>& l0c, const void* params,
                               uint64_t, uint64_t);
using LoadCallback = void (*)(const AscendC::LocalTensor<int8_t>& l1, const void* gm, int row, int col,
                              int height, int width, uint64_t, uint64_t);

}  // namespace ascendtile::matmul

namespace AscendC {

template <ascendtile::matmul::StoreCallback storeC = nullptr,
          ascendtile::matmul::LoadCallback loadA = nullptr, ascendtile::matmul::LoadCallback loadB = nullptr>
struct MatmulCallBackFunc {
  static constexpr ascendtile::matmul::StoreCallback DataCopyOutPtr = storeC;
  static constexpr ascendtile::matmul::LoadCallback CopyA1Ptr = loadA, CopyB1Ptr = loadB;
};

enum class PolicyType {
  MATMUL_DEFAULT,
  MATMUL_NBUFFER_33,
  MATMUL_UPPER_TRIANGULAR,
  MATMUL_LOWER_TRIANGULAR,
  MATMUL_SPLIT_M,
  MATMUL_SPLIT_N
};

}  // namespace AscendC

namespace ascendtile::matmul {

// Stands for each module that a policy leaves to the runtime.
template <int>
struct BuiltIn {};

template <AscendC::PolicyType type>
struct Policy {
  static constexpr AscendC::PolicyType POLICY_TYPE = type;
  using CopyCubeInA = BuiltIn<0>;
  using CopyCubeInB = BuiltIn<1>;
  using CubeInBufferA = BuiltIn<2>;
  using CubeInBufferB = BuiltIn<3>;
  using Context = BuiltIn<4>;
  using CopyCubeOut = BuiltIn<5>;
  using CubeOutBuffer = BuiltIn<5>;
  using Scheduler = BuiltIn<5>;
};

}  // namespace ascendtile::matmul

namespace AscendC::Impl::Detail {

#define ASCENDTILE_POLICY(name, type)                                      \
  template <const auto&, typename, typename, typename, typename, typename> \
  struct name : ascendtile::matmul::Policy<PolicyType::type> {};
ASCENDTILE_POLICY(MatmulPolicy, MATMUL_DEFAULT)
ASCENDTILE_POLICY(NBuffer33MatmulPolicy, MATMUL_NBUFFER_33)
ASCENDTILE_POLICY(TrianUpperMatmulPolicy, MATMUL_UPPER_TRIANGULAR)
ASCENDTILE_POLICY(TrianLowerMatmulPolicy, MATMUL_LOWER_TRIANGULAR)
ASCENDTILE_POLICY(MatmulWithScalePolicy, MATMUL_DEFAULT)
ASCENDTILE_POLICY(SplitMMatmulPolicy, MATMUL_SPLIT_M)
ASCENDTILE_POLICY(SplitNMatmulPolicy, MATMUL_SPLIT_N)
#undef ASCENDTILE_POLICY

}  // namespace AscendC::Impl::Detail

#define MATMUL_POLICY_TEMPLATE_OF(name)                                    \
  template <const auto&, typename, typename, typename, typename, typename> \
  class name
#define MATMUL_POLICY_DEFAULT_OF(policy) \
  MATMUL_POLICY_TEMPLATE_OF(MATMUL_POLICY) = ::AscendC::Impl::Detail::policy
