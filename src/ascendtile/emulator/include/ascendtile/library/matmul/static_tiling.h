// Tiling at compile time.
#pragma once

#include "ascendtile/library/matmul/staging.h"
#include "ascendtile/library/matmul/types.h"

namespace ascendtile::matmul {

// The bytes of one base block in L0, with or without the transpose that the type allows.
template <typename Type>
constexpr int64_t BlockBytes(int64_t outer, int64_t k, bool kIsRowsIfTransposed) {
  return StagedBytes(outer, k, kBitsOf<typename Type::T>, Type::isTrans == kIsRowsIfTransposed);
}

template <typename A, typename B>
constexpr MatmulApiStaticTiling WithBase(const MatmulConfig& config, int32_t m, int32_t n, int32_t k) {
  MatmulApiStaticTiling tiling;
  tiling.cfg = config;
  if (!m || !n || !k) return tiling;
  tiling.baseM = m, tiling.baseN = n, tiling.baseK = k;
  tiling.dbL0A = 2 * BlockBytes<A>(m, k, true) <= AscendC::TOTAL_L0A_SIZE ? 2 : 1;
  tiling.dbL0B = 2 * BlockBytes<B>(n, k, false) <= AscendC::TOTAL_L0B_SIZE ? 2 : 1;
  tiling.isBias = config.enableSetBias;
  return tiling;
}

// Without `staging`, it is planned for `l1Bytes`.
template <typename A, typename B, typename Bias>
constexpr void SetShape(MatmulApiStaticTiling& tiling, int32_t m, int32_t n, int32_t k, int32_t l1Bytes,
                        const Staging* staging = nullptr) {
  tiling.M = tiling.singleCoreM = m, tiling.N = tiling.singleCoreN = n;
  tiling.Ka = tiling.Kb = tiling.singleCoreK = k;
  const StagedInput a{m, tiling.baseM, kBitsOf<typename A::T>, A::isTrans, SpaceOf(A::pos) == Space::kL1};
  const StagedInput b{n, tiling.baseN, kBitsOf<typename B::T>, !B::isTrans, SpaceOf(B::pos) == Space::kL1};
  const int32_t side = tiling.baseN * (tiling.isBias * sizeof(typename Bias::T) +
                                       tiling.cfg.enableQuantVector * sizeof(uint64_t));
  SetStaging(
      tiling,
      staging ? *staging
              : StagingPlanner(a, b, k, tiling.baseK, RoomForMatrices(l1Bytes - side, kHasScales<A>)).Plan());
  tiling.dbL0C = 1;
  tiling.transLength = tiling.shareMode = tiling.shareUbSize = 0;
  tiling.shareL1Size =
      tiling.depthA1 * a.BlockBytes(tiling.baseK) + tiling.depthB1 * b.BlockBytes(tiling.baseK) + side;
  if (kHasScales<A>) tiling.shareL1Size += ScaleBytes(tiling.shareL1Size - side);
  tiling.shareL0CSize = tiling.baseM * tiling.baseN * 4;
}

// An element of a tuple of constants. A shape may leave out its last, B's K, which is then A's.
template <size_t index, typename Shape>
constexpr int32_t kExtent =
    AscendC::Std::tuple_element<(index < AscendC::Std::tuple_size<Shape>::value ? index : index - 1),
                                Shape>::type::value;

// The tiling that a kernel runs with: the fields of compile time, and the rest from `given`, which may be
// null.
inline TCubeTiling Merged(const MatmulConfig& config, const void* given) {
  TCubeTiling tiling;
  if (given) __builtin_memcpy(&tiling, given, sizeof(tiling));
  if (config.singleCoreM && config.basicM && (!config.enableSetTail || !given)) {
    tiling.singleCoreM = config.singleCoreM, tiling.singleCoreN = config.singleCoreN,
    tiling.singleCoreK = config.singleCoreK;
    tiling.baseM = config.basicM, tiling.baseN = config.basicN, tiling.baseK = config.basicK;
  }
  return tiling;
}

inline TCubeTiling Merged(const MatmulApiStaticTiling& fixed, const void* given) {
  TCubeTiling tiling = Merged(fixed.cfg, given);
#define ASCENDTILE_FIELD(name) \
  if (fixed.name != -1) tiling.name = fixed.name;
  ASCENDTILE_CUBE_TILING_HEAD(ASCENDTILE_FIELD)
  ASCENDTILE_CUBE_TILING_TAIL(ASCENDTILE_FIELD)
#undef ASCENDTILE_FIELD
  return tiling;
}

}  // namespace ascendtile::matmul

namespace AscendC {

template <typename A, typename B, typename C, typename Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = 512 * 1024) {
  auto tiling = ascendtile::matmul::WithBase<A, B>(config, config.basicM, config.basicN, config.basicK);
  if (config.singleCoreM && config.singleCoreN && config.singleCoreK && tiling.baseM > 0)
    ascendtile::matmul::SetShape<A, B, Bias>(tiling, config.singleCoreM, config.singleCoreN,
                                             config.singleCoreK, l1Size);
  return tiling;
}

// Each shape is a tuple of constants: a core's part, one load into L1, and the base block.
template <typename A, typename B, typename C, typename Bias, typename Single, typename L1, typename Base>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = 512 * 1024) {
  using namespace ascendtile::matmul;
  if (!kExtent<0, L1> || !kExtent<1, L1> || !kExtent<2, L1>)
    return GetMatmulApiTiling<A, B, C, Bias>(config, l1Size);
  auto tiling = WithBase<A, B>(config, kExtent<0, Base>, kExtent<1, Base>, kExtent<2, Base>);
  const Steps a{int32_t(Blocks(kExtent<0, L1>, tiling.baseM)), int32_t(Blocks(kExtent<2, L1>, tiling.baseK)),
                2};
  const Steps b{int32_t(Blocks(kExtent<1, L1>, tiling.baseN)), int32_t(Blocks(kExtent<3, L1>, tiling.baseK)),
                2};
  const Staging staging{{a, b}};
  SetShape<A, B, Bias>(tiling, kExtent<0, Single>, kExtent<1, Single>, kExtent<2, Single>, l1Size, &staging);
  tiling.Kb = kExtent<3, Single>;
  return tiling;
}

}  // namespace AscendC
