// Lets a policy bring its own way of filling L1: `CopyCubeInA` and `CopyCubeInB`, with their buffers and
// context.
//
// As in CANN, the modules are base classes of one object, and find each other through it.
#pragma once

#include "ascendtile/library/matmul/job.h"
#include "ascendtile/library/matmul/staging.h"

namespace AscendC {

enum class InputTypeTag : uint8_t { A, B, C };

#define ASCENDTILE_TAGGED(name, tag)                           \
  template <typename Type, typename Staged = typename Type::T> \
  struct name : Type {                                         \
    using TRANS_T = Staged;                                    \
    static constexpr InputTypeTag TAG = InputTypeTag::tag;     \
  };
ASCENDTILE_TAGGED(MatmulInputAType, A)
ASCENDTILE_TAGGED(MatmulInputBType, B)
ASCENDTILE_TAGGED(MatmulInputCType, C)
#undef ASCENDTILE_TAGGED

}  // namespace AscendC

#define MATMUL_MODULE(name) this->ascendtileModule##name()
#define MATMUL_USE_MODULE(name) \
  auto ascendtileModule##name() { return static_cast<IMPL*>(this)->Get##name(); }
#define MATMUL_USE_MODULE_ON(name, tag)                                                     \
  auto ascendtileModule##name() {                                                           \
    return static_cast<IMPL*>(this)->template Get##name<::ascendtile::matmul::Side(tag)>(); \
  }

namespace ascendtile::matmul {

// What CANN's own modules tell of one input. A's rows are M, and B's rows are K.
template <typename T, Side side>
struct InputFacts {
  const InputFacts* operator->() const { return this; }

  int32_t GetSingleHeight() const { return side == kA ? Tiling().singleCoreM : Tiling().singleCoreK; }
  int32_t GetSingleWidth() const { return side == kA ? Tiling().singleCoreK : Tiling().singleCoreN; }
  int32_t GetBaseHeight() const { return side == kA ? Tiling().baseM : Tiling().baseK; }
  int32_t GetBaseWidth() const { return side == kA ? Tiling().baseK : Tiling().baseN; }
  int32_t GetOrgHeight() const { return side == kA ? Tiling().M : Tiling().Kb; }
  int32_t GetOrgWidth() const { return side == kA ? Tiling().Ka : Tiling().N; }
  int32_t GetTotalRow() const { return Blocks(GetSingleHeight(), GetBaseHeight()); }
  int32_t GetTotalCol() const { return Blocks(GetSingleWidth(), GetBaseWidth()); }
  int32_t GetBufferSize() const {
    return Padded(GetBaseHeight(), 16) * Padded(GetBaseWidth(), FractalWidth(kBitsOf<T>));
  }

  // The job holds the tensor already.
  template <bool = false>
  void SetGlobalTensor(const AscendC::GlobalTensor<T>&, bool) const {}
  template <bool = false>
  AscendC::GlobalTensor<T> GetGlobalTensor() const {
    AscendC::GlobalTensor<T> tensor;
    tensor.operand = CurrentJob(engine).inputs[side];
    return tensor;
  }
  template <bool = false>
  void CopyTileToCube(const AscendC::LocalTensor<T>& l1, int32_t row, int32_t col, int32_t, int32_t,
                      ASCENDTILE_SITE) const {
    CopyBlock(engine, side, l1.operand, row, col, site);
  }

  const TCubeTiling& Tiling() const { return CurrentJob(engine).tiling; }
  EngineStorage& engine;
};

struct JobFacts {
  const JobFacts* operator->() const { return this; }

  uint64_t GetSelfDefineData() const { return job.userData; }
  uint64_t GetUserDefineInfo() const { return job.userInfo; }
  int32_t GetSingleCoreM() const { return job.tiling.singleCoreM; }
  int32_t GetSingleCoreN() const { return job.tiling.singleCoreN; }
  int32_t GetSingleCoreK() const { return job.tiling.singleCoreK; }
  int32_t GetOrgM() const { return job.tiling.M; }
  int32_t GetOrgN() const { return job.tiling.N; }
  int32_t GetOrgKa() const { return job.tiling.Ka; }
  int32_t GetOrgKb() const { return job.tiling.Kb; }
  bool IsTransposeA() const { return job.transposed[kA]; }
  bool IsTransposeB() const { return job.transposed[kB]; }

  const Job& job;
};

template <typename A, typename B, typename C, typename Bias, const auto& config,
          MATMUL_POLICY_TEMPLATE_OF(Chosen)>
class Modules;

template <typename A, typename B, typename C, typename Bias, const auto& config,
          MATMUL_POLICY_TEMPLATE_OF(Chosen)>
using PolicyOf = Chosen<config, Modules<A, B, C, Bias, config, Chosen>, A, B, C, Bias>;

template <typename P>
struct ModulesOf : P::Context, P::CopyCubeInA, P::CopyCubeInB, P::CubeInBufferA, P::CubeInBufferB {};

template <typename A, typename B, typename C, typename Bias, const auto& config,
          MATMUL_POLICY_TEMPLATE_OF(Chosen)>
class Modules : public ModulesOf<PolicyOf<A, B, C, Bias, config, Chosen>> {
  using P = PolicyOf<A, B, C, Bias, config, Chosen>;
  template <Side side, typename OfA, typename OfB>
  using Pick = AscendC::Std::conditional_t<side == kA, OfA, OfB>;
  template <Side side>
  using Element = typename Pick<side, A, B>::T;
  template <Side side>
  using Copier = Pick<side, typename P::CopyCubeInA, typename P::CopyCubeInB>;
  template <typename Module, int index>
  static constexpr bool kIsBuiltIn = AscendC::IsSameType<Module, BuiltIn<index>>::value;

  static_assert(kIsBuiltIn<typename P::CopyCubeOut, 5> && kIsBuiltIn<typename P::CubeOutBuffer, 5> &&
                    kIsBuiltIn<typename P::Scheduler, 5>,
                "the emulator lets a Matmul policy replace only CopyCubeIn, CubeInBuffer and Context");

 public:
  static constexpr AscendC::PolicyType kType = P::POLICY_TYPE;

  template <Side side>
  static constexpr const InputModule* Table() {
    if constexpr (kIsBuiltIn<Copier<side>, side>)
      return nullptr;
    else
      return &kTable<side>;
  }

  void Start(const Description& description, const Job& job, Site site) {
    StartEngine(engine, description, this, job, site);
    if constexpr (!kIsBuiltIn<Copier<kA>, kA>) CopierIn<kA>(this).Init();
    if constexpr (!kIsBuiltIn<Copier<kB>, kB>) CopierIn<kB>(this).Init();
  }

  auto* GetContext() { return static_cast<typename P::Context*>(this); }
  JobFacts GetMatmulShapeInfo() { return {CurrentJob(engine)}; }
  JobFacts GetMatmulUserDefineInfo() { return {CurrentJob(engine)}; }
  template <Side side>
  auto* GetCubeInBuffer() {
    return static_cast<Pick<side, typename P::CubeInBufferA, typename P::CubeInBufferB>*>(this);
  }
  template <Side side>
  InputFacts<Element<side>, side> GetCopyCubeInParams() {
    return {engine};
  }
  template <Side side>
  auto GetMatmulTensorInfo() {
    return GetCopyCubeInParams<side>();
  }
  template <Side side>
  auto GetDataCopyUtils() {
    return GetCopyCubeInParams<side>();
  }

  EngineStorage engine{};

 private:
  template <Side side>
  static Copier<side>& CopierIn(void* self) {
    return *static_cast<Modules*>(self);
  }

  template <Side side>
  static void SetInput(void* self, bool transposed) {
    CopierIn<side>(self).SetInput(static_cast<Modules*>(self)->GetCopyCubeInParams<side>().GetGlobalTensor(),
                                  transposed);
  }
  template <Side side>
  static Operand Load(void* self, int32_t row, int32_t col, int32_t height, int32_t width) {
    auto& loaded = static_cast<Modules*>(self)->Loaded<side>();
    loaded = CopierIn<side>(self).LoadData(row, col, height, width);
    return loaded.operand;
  }
  template <Side side>
  static void Release(void* self, int32_t row, int32_t col) {
    CopierIn<side>(self).ClearLoadData(static_cast<Modules*>(self)->Loaded<side>(), row, col);
  }
  template <Side side>
  static void Destroy(void* self) {
    CopierIn<side>(self).Destroy();
  }

  template <Side side>
  static constexpr InputModule kTable{SetInput<side>, Load<side>, Release<side>, Destroy<side>};

  template <Side side>
  auto& Loaded() {
    if constexpr (side == kA)
      return loadedA_;
    else
      return loadedB_;
  }

  AscendC::LocalTensor<typename A::T> loadedA_;
  AscendC::LocalTensor<typename B::T> loadedB_;
};

}  // namespace ascendtile::matmul
