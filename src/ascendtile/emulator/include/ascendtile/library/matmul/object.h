// `MatmulImpl`, which runs on the cube core, and the `Set` calls that it shares with the vector cores'
// `Matmul`.
#pragma once

#include "ascendtile/cube/mmad.h"
#include "ascendtile/framework/memory.h"
#include "ascendtile/library/matmul/helpers.h"
#include "ascendtile/library/matmul/modules.h"
#include "ascendtile/library/matmul/static_tiling.h"

namespace ascendtile::matmul {

using MxScale = Minifloat<DType::kF8E8M0>;

// CANN's build option for passing messages through SSBuf, and results through no GM.
#if ENABLE_CV_COMM_VIA_SSBUF && ASCENDTILE_ARCH == 3510
constexpr bool kReachesUb = true;
#else
constexpr bool kReachesUb = false;
#endif

// The `Set` calls that do not depend on the matrices' types. They only fill in the job.
class JobSetter {
 public:
  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int pitchOfC = 0) {
    job_.tiling.M = m, job_.tiling.N = n, job_.tiling.Ka = ka, job_.tiling.Kb = kb;
    job_.pitchOfC = pitchOfC;
  }
  void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    if (m != -1) job_.tiling.singleCoreM = m;
    if (n != -1) job_.tiling.singleCoreN = n;
    if (k != -1) job_.tiling.singleCoreK = k;
  }

  void DisableBias() { job_.hasBias = false; }
  void ClearBias() { DisableBias(); }
  void SetSparseIndex(const AscendC::GlobalTensor<uint8_t>& indices) { job_.sparseIndex = indices.operand; }
  void SetQuantScalar(uint64_t scale) { job_.scaling = Scaling::kScalar, job_.scale = scale; }
  template <template <typename> class Tensor>
  void SetQuantVector(const Tensor<uint64_t>& scales) {
    job_.scaling = Scaling::kVector, job_.scales = scales.operand;
  }

  void SetUserDefInfo(uint64_t info) { job_.userInfo = info; }
  template <typename T>
  void SetSelfDefineData(T data) {
    job_.userData = uint64_t(data);
  }
  // Only the 310P's Matmul needs space in UB.
  void SetLocalWorkspace(const AscendC::LocalTensor<uint8_t>& space) { job_.workspace = space.operand; }

 protected:
  void SetTiling(const TCubeTiling& tiling) {
    job_.tiling = tiling;
    job_.pitchOfC = 0;
    job_.plannedM = tiling.singleCoreM, job_.plannedN = tiling.singleCoreN,
    job_.plannedK = tiling.singleCoreK;
  }
  void SetInput(Side side, const Operand& matrix, bool transposed) {
    job_.inputs[side] = matrix, job_.transposed[side] = transposed, job_.isSet[side] = true;
    ++job_.version;
  }
  void SetScales(Side side, const Operand& scales, bool transposed) {
    job_.mxScales[side] = scales, job_.scalesTransposed[side] = transposed;
    ++job_.version;
  }
  void SetBiasTo(const Operand& bias) {
    job_.bias = bias, job_.hasBias = true;
    ++job_.version;
  }

  Job job_;
};

template <typename A, typename B, typename C, typename Bias, const auto& config, typename Callbacks,
          MATMUL_POLICY_TEMPLATE_OF(Chosen)>
class Object : public JobSetter {
 public:
  using AType = A;
  using BType = B;
  using CType = C;
  using BiasType = Bias;
  using CallBack = Callbacks;

  void SetTensorA(const AscendC::GlobalTensor<typename A::T>& a, bool transposed = false) {
    SetInput(kA, a.operand, transposed);
  }
  void SetTensorB(const AscendC::GlobalTensor<typename B::T>& b, bool transposed = false) {
    SetInput(kB, b.operand, transposed);
  }
  void SetBias(const AscendC::GlobalTensor<typename Bias::T>& bias) { SetBiasTo(bias.operand); }
  void SetTensorScaleA(const AscendC::GlobalTensor<MxScale>& scales, bool transposed = false) {
    SetScales(kA, scales.operand, transposed);
  }
  void SetTensorScaleB(const AscendC::GlobalTensor<MxScale>& scales, bool transposed = true) {
    SetScales(kB, scales.operand, transposed);
  }
  void SetTensorA(typename A::T scalar) {
    job_.scalarA = BitsOf(scalar);
    SetInput(kA, {}, false);
  }

  void SetAntiQuantScalar(typename A::T offset, typename A::T scale, ASCENDTILE_SITE) {
    if (ASCENDTILE_ARCH != 2002) RefuseCall("SetAntiQuantScalar", site);
    job_.antiQuant = {Scaling::kScalar, {BitsOf(offset), BitsOf(scale)}};
  }
  void SetAntiQuantVector(const AscendC::LocalTensor<typename A::T>& offsets,
                          const AscendC::LocalTensor<typename A::T>& scales, ASCENDTILE_SITE) {
    if (ASCENDTILE_ARCH != 2002) RefuseCall("SetAntiQuantVector", site);
    job_.antiQuant = {Scaling::kVector, {}, {offsets.operand, scales.operand}};
  }

 protected:
  using Parts = Modules<A, B, C, Bias, config, Chosen>;

  static constexpr Description kDescription{{kMatrixType<A>, kMatrixType<B>},
                                            kMatrixType<C>,
                                            kMatrixType<Bias>,
                                            AscendC::ToMatmulConfig(config),
                                            Parts::kType,
                                            kIsSparse<B>,
                                            Callbacks::DataCopyOutPtr,
                                            {Callbacks::CopyA1Ptr, Callbacks::CopyB1Ptr},
                                            {Parts::template Table<kA>(), Parts::template Table<kB>()},
                                            kReachesUb};

  void Start(const void* tiling, Site site) {
    SetTiling(Merged(config, tiling));
    parts_.Start(kDescription, job_, site);
  }

  Parts parts_;
};

inline void SetHf32(bool enabled, int32_t rounding, Site site) {
  AscendC::SetHF32Mode(enabled, site);
  AscendC::SetHF32TransMode(rounding == 1);
}

}  // namespace ascendtile::matmul

namespace AscendC {

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM,
          typename Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
class MatmulImpl : public ascendtile::matmul::Object<A, B, C, Bias, config, Callbacks, MATMUL_POLICY> {
  using Base = ascendtile::matmul::Object<A, B, C, Bias, config, Callbacks, MATMUL_POLICY>;
  using Result = typename C::T;
  using Base::job_;
  using Base::parts_;

 public:
  // CANN too ignores the pipe, and takes the one that is running.
  void Init(const TCubeTiling* tiling, TPipe* = nullptr, ASCENDTILE_SITE) {
    this->Start(tiling, site);
    const bool countsByLayout = ToMatmulConfig(config).batchMode != BatchMode::BATCH_LESS_THAN_L1;
    SetBatchNum(countsByLayout ? job_.tiling.ALayoutInfoB : job_.tiling.BatchNum,
                countsByLayout ? job_.tiling.BLayoutInfoB : job_.tiling.BatchNum);
  }

  using Base::SetBias;
  using Base::SetTensorA;
  using Base::SetTensorB;
  using Base::SetTensorScaleA;
  using Base::SetTensorScaleB;
  void SetTensorScaleA(const LocalTensor<ascendtile::matmul::MxScale>& scales, bool transposed = false) {
    this->SetScales(ascendtile::matmul::kA, scales.operand, transposed);
  }
  void SetTensorScaleB(const LocalTensor<ascendtile::matmul::MxScale>& scales, bool transposed = true) {
    this->SetScales(ascendtile::matmul::kB, scales.operand, transposed);
  }
  void SetTensorA(const LocalTensor<typename A::T>& a, bool transposed = false) {
    this->SetInput(ascendtile::matmul::kA, a.operand, transposed);
  }
  void SetTensorB(const LocalTensor<typename B::T>& b, bool transposed = false) {
    this->SetInput(ascendtile::matmul::kB, b.operand, transposed);
  }
  void SetBias(const LocalTensor<typename Bias::T>& bias) { this->SetBiasTo(bias.operand); }

  void SetHF32(bool enabled = false, int32_t rounding = 0, ASCENDTILE_SITE) {
    ascendtile::matmul::SetHf32(enabled, rounding, site);
  }
  void SetBatchNum(int32_t ofA, int32_t ofB) { counts_[0] = ofA, counts_[1] = ofB; }
  // How many products go out in one copy changes no result.
  void SetNBatchOutNum(int32_t) {}
  void SetSubBlockIdx(uint8_t index) { subBlock_ = index; }
  uint8_t GetSubBlockIdx() { return subBlock_; }
  // Only a vector core's asynchronous calls need a workspace.
  template <typename T>
  void SetWorkspace(const T*, int) {}
  template <typename T>
  void SetWorkspace(const GlobalTensor<T>&) {}

  template <bool sync = true>
  bool Iterate(bool enPartialSum = false, ASCENDTILE_SITE) {
    return ascendtile::matmul::Iterate(parts_.engine, job_, enPartialSum, nullptr, site);
  }
  template <bool sync = true, typename T>
  bool Iterate(bool enPartialSum, const LocalTensor<T>& c, ASCENDTILE_SITE) {
    return ascendtile::matmul::Iterate(parts_.engine, job_, enPartialSum,
                                       PhyPosIsL0C(C::pos) ? &c.operand : nullptr, site);
  }

  template <bool sync = true, template <typename> class Tensor>
  void GetTensorC(const Tensor<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  ASCENDTILE_SITE) {
    ascendtile::matmul::StoreBlock(parts_.engine, job_, {c.operand, enAtomic, enSequentialWrite, subBlock_},
                                   site);
  }

  // Stores the block both to GM and to UB.
  template <bool sync = true>
  void GetTensorC(const GlobalTensor<Result>& c, const LocalTensor<Result>& copy, uint8_t enAtomic = 0,
                  bool enSequentialWrite = false, ASCENDTILE_SITE) {
    GetTensorC(copy, 0, enSequentialWrite, site);
    GetTensorC(c, enAtomic, enSequentialWrite, site);
  }
  // On the cube core CANN ignores `enSequentialWrite` here.
  template <bool sync = true, template <typename> class Tensor>
  void IterateAll(const Tensor<Result>& c, uint8_t enAtomic = 0, bool /*enSequentialWrite*/ = false,
                  bool /*waitIterateAll*/ = false, bool /*fakeMsg*/ = false, ASCENDTILE_SITE) {
    ascendtile::matmul::IterateAll(parts_.engine, job_, {c.operand, enAtomic, false, subBlock_}, site);
  }

  template <template <typename> class Tensor>
  void IterateBatch(const Tensor<Result>& c, bool enPartialSum, uint8_t enAtomic, bool enSequentialWrite,
                    uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0, ASCENDTILE_SITE) {
    ascendtile::matmul::IterateBatch(parts_.engine, job_,
                                     {{counts_[0], counts_[1]}, {strideA, strideB}, enPartialSum},
                                     {c.operand, enAtomic, enSequentialWrite, subBlock_}, site);
  }

  void End(ASCENDTILE_SITE) { ascendtile::matmul::End(parts_.engine, site); }

 private:
  int32_t counts_[2] = {};
  uint8_t subBlock_ = 0;
};

}  // namespace AscendC
