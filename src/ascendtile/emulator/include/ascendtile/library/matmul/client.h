// `MatmulClient`: a vector core's Matmul object, which sends its work to the server on the cube core.
#pragma once

#include "ascendtile/library/matmul/object.h"

namespace ascendtile::matmul {

constexpr int kMaxObjects = 8;

// What one object keeps between calls. On the cube core, only `description` and `engine` matter.
struct Client {
  const Description* description;
  Job* job;
  EngineStorage* engine;
  int32_t index = -1;  // Its place in `REGIST_MATMUL_OBJ`.
  uint32_t sentVersion = 0;
  int32_t iterated = 0, fetched = 0;  // Base blocks, or groups of a batch.
  bool isAsync = false, sequential = false, hasNewBias = false;
  Operand workspace = {};
};

// When the vector core learns that its request is done.
enum class Answer : uint8_t {
  kNever,
  kAtOnce,   // The call waits for it.
  kLater,    // `WaitIterateAll` or `WaitIterateBatch` does.
  kByParts,  // Each `GetTensorC` or `GetBatchTensorC` waits for its own part.
};

constexpr Answer AnswerFor(bool sync, bool later, Answer otherwise = Answer::kNever) {
  return sync ? Answer::kAtOnce : later ? Answer::kLater : otherwise;
}

// The rows that `GetTensorC` pads, as `DataCopyPad` takes them.
struct PaddedRows {
  uint32_t height, width, srcGap, dstGap;
};

// On the cube core, it serves the vector cores until each has closed, and returns true.
ASCENDTILE_API bool OpenSession(Client* const* clients, int count, uint8_t* workspace, Site site);
ASCENDTILE_API void CloseSession(Site site);

// Returns where the server will find a local input. One in UB goes through the system workspace.
ASCENDTILE_API Operand Share(Client& client, int role, const Operand& tensor, uint32_t bytes, Site site);
ASCENDTILE_API void RequestHf32(Client& client, bool enabled, int32_t rounding, Site site);
ASCENDTILE_API bool RequestIterate(Client& client, bool sync, bool accumulates, Site site);
// `bytes` is the size of a destination in UB. With `waits`, the vector pipe waits for the copy into it.
ASCENDTILE_API void RequestBlock(Client& client, const Destination& c, uint32_t bytes, const PaddedRows* rows,
                                 bool waits, Site site);
ASCENDTILE_API Operand AwaitBlock(Client& client, Site site);
ASCENDTILE_API void RequestAll(Client& client, const Destination& c, uint32_t bytes, Answer answer, bool fake,
                               Site site);
// With `groups`, the batch is repeated that often, into the workspace.
ASCENDTILE_API void RequestBatch(Client& client, const Batch& batch, uint32_t groups, const Destination& c,
                                 uint32_t bytes, Answer answer, Site site);
// Copies the group into `ub` too, if that is given.
ASCENDTILE_API Operand AwaitGroup(Client& client, uint32_t countA, uint32_t countB, const Operand* ub,
                                  Site site);
ASCENDTILE_API void AwaitAnswer(Client& client, Site site);
ASCENDTILE_API void AwaitCopyToUb(Site site);
ASCENDTILE_API void RequestEnd(Client& client, Site site);

}  // namespace ascendtile::matmul

namespace AscendC {

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM,
          typename Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
class MatmulClient : public ascendtile::matmul::Object<A, B, C, Bias, config, Callbacks, MATMUL_POLICY> {
  using Base = ascendtile::matmul::Object<A, B, C, Bias, config, Callbacks, MATMUL_POLICY>;
  using Result = typename C::T;
  using Answer = ascendtile::matmul::Answer;
  using Base::job_;

 public:
  MatmulClient() = default;
  MatmulClient(const MatmulClient&) = delete;

  void Init(const TCubeTiling* tiling, TPipe* = nullptr, ASCENDTILE_SITE) { Register(tiling, site); }
  // For `REGIST_MATMUL_OBJ`.
  ascendtile::matmul::Client* Register(const void* tiling, ascendtile::Site site) {
    this->Start(tiling, site);
    return &client_;
  }

  using Base::SetTensorA;
  using Base::SetTensorB;
  using Base::SetTensorScaleA;
  using Base::SetTensorScaleB;
  void SetTensorScaleA(const LocalTensor<ascendtile::matmul::MxScale>& scales, bool transposed = false,
                       ASCENDTILE_SITE) {
    this->SetScales(ascendtile::matmul::kA, Share(client_, 3, scales.operand, scales.GetLength(), site),
                    transposed);
  }
  void SetTensorScaleB(const LocalTensor<ascendtile::matmul::MxScale>& scales, bool transposed = true,
                       ASCENDTILE_SITE) {
    this->SetScales(ascendtile::matmul::kB, Share(client_, 4, scales.operand, scales.GetLength(), site),
                    transposed);
  }
  void SetTensorA(const LocalTensor<typename A::T>& a, bool transposed = false, ASCENDTILE_SITE) {
    this->SetInput(ascendtile::matmul::kA, Share(client_, 0, a.operand, a.GetLength(), site), transposed);
  }
  void SetTensorB(const LocalTensor<typename B::T>& b, bool transposed = false, ASCENDTILE_SITE) {
    this->SetInput(ascendtile::matmul::kB, Share(client_, 1, b.operand, b.GetLength(), site), transposed);
  }
  void SetBias(const GlobalTensor<typename Bias::T>& bias) { SetNewBias(bias.operand); }
  void SetBias(const LocalTensor<typename Bias::T>& bias, ASCENDTILE_SITE) {
    SetNewBias(Share(client_, 2, bias.operand, bias.GetLength(), site));
  }
  void SetHF32(bool enabled = false, int32_t rounding = 0, ASCENDTILE_SITE) {
    RequestHf32(client_, enabled, rounding, site);
  }

  template <typename T>
  void SetWorkspace(const GlobalTensor<T>& workspace) {
    client_.workspace = workspace.operand;
    client_.workspace.dtype = ascendtile::kDTypeOf<Result>;
  }
  template <typename T>
  void SetWorkspace(const T* workspace, int) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(const_cast<T*>(workspace));
    SetWorkspace(tensor);
  }

  template <bool sync = true>
  bool Iterate(bool enPartialSum = false, ASCENDTILE_SITE) {
    return RequestIterate(client_, sync, enPartialSum, site);
  }

  template <bool sync = true>
  void GetTensorC(const GlobalTensor<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  ASCENDTILE_SITE) {
    RequestBlock(client_, {c.operand, enAtomic, enSequentialWrite}, 0, nullptr, sync, site);
  }
  template <bool sync = true, bool doPad = false>
  void GetTensorC(const LocalTensor<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  uint32_t height = 0, uint32_t width = 0, uint32_t srcGap = 0, uint32_t dstGap = 0,
                  ASCENDTILE_SITE) {
    const ascendtile::matmul::PaddedRows rows{height, width, srcGap, dstGap};
    RequestBlock(client_, {c.operand, enAtomic, enSequentialWrite}, c.GetLength(), doPad ? &rows : nullptr,
                 true, site);
  }
  template <bool sync = true>
  void GetTensorC(const GlobalTensor<Result>& c, const LocalTensor<Result>& copy, uint8_t enAtomic = 0,
                  bool enSequentialWrite = false, ASCENDTILE_SITE) {
    GetTensorC<sync>(c, enAtomic, enSequentialWrite, site);
    DataCopy(copy, c, copy.GetSize(), site);
    WaitGetTensorC(site);
  }
  template <bool sync = true>
  GlobalTensor<Result> GetTensorC(uint8_t = 0, bool = false, ASCENDTILE_SITE) {
    return InGm(AwaitBlock(client_, site), job_.tiling.baseM * job_.tiling.baseN);
  }
  void AsyncGetTensorC(const LocalTensor<Result>& c, ASCENDTILE_SITE) {
    RequestBlock(client_, {c.operand, 0, true}, c.GetLength(), nullptr, false, site);
  }
  void WaitGetTensorC(ASCENDTILE_SITE) { ascendtile::matmul::AwaitCopyToUb(site); }

  template <bool sync = true>
  void IterateAll(const GlobalTensor<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  bool waitIterateAll = false, bool fakeMsg = false, ASCENDTILE_SITE) {
    RequestAll(client_, {c.operand, enAtomic, enSequentialWrite}, 0,
               ascendtile::matmul::AnswerFor(sync, waitIterateAll), fakeMsg, site);
  }
  template <bool sync = true>
  void IterateAll(const LocalTensor<Result>& c, uint8_t enAtomic = 0, ASCENDTILE_SITE) {
    RequestAll(client_, {c.operand, enAtomic}, c.GetLength(), ascendtile::matmul::AnswerFor(sync, false),
               false, site);
  }
  void WaitIterateAll(ASCENDTILE_SITE) { AwaitAnswer(client_, site); }

  template <bool sync = true, bool waitIterateBatch = false, template <typename> class Tensor>
  void IterateBatch(const Tensor<Result>& c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                    uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0,
                    bool enPartialSum = false, uint8_t enAtomic = 0, ASCENDTILE_SITE) {
    RequestBatch(client_, {{int32_t(batchA), int32_t(batchB)}, {strideA, strideB}, enPartialSum}, 0,
                 {c.operand, enAtomic, enSequentialWrite}, c.GetSize() * sizeof(Result),
                 ascendtile::matmul::AnswerFor(sync, waitIterateBatch), site);
  }
  template <bool sync = true, bool waitIterateBatch = false>
  void IterateNBatch(uint32_t batchLoop, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                     uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0,
                     bool enPartialSum = false, uint8_t enAtomic = 0, ASCENDTILE_SITE) {
    RequestBatch(client_, {{int32_t(batchA), int32_t(batchB)}, {strideA, strideB}, enPartialSum}, batchLoop,
                 {client_.workspace, enAtomic, enSequentialWrite}, 0,
                 ascendtile::matmul::AnswerFor(sync, waitIterateBatch, Answer::kByParts), site);
  }
  void WaitIterateBatch(ASCENDTILE_SITE) { AwaitAnswer(client_, site); }

  template <bool sync = true>
  GlobalTensor<Result> GetBatchTensorC(uint32_t batchA, uint32_t batchB, bool = false, ASCENDTILE_SITE) {
    const uint64_t count = uint64_t(batchA > batchB ? batchA : batchB) * job_.plannedM * job_.plannedN;
    return InGm(AwaitGroup(client_, batchA, batchB, nullptr, site), count);
  }
  template <bool sync = true>
  void GetBatchTensorC(const LocalTensor<Result>& c, uint32_t batchA, uint32_t batchB, bool = false,
                       ASCENDTILE_SITE) {
    AwaitGroup(client_, batchA, batchB, &c.operand, site);
  }
  // The older name of `GetBatchTensorC`.
  template <bool sync = true, typename... Args>
  auto GetBatchC(const Args&... args) {
    return GetBatchTensorC<sync>(args...);
  }

  void End(ASCENDTILE_SITE) { RequestEnd(client_, site); }

 private:
  static GlobalTensor<Result> InGm(const ascendtile::Operand& place, uint64_t count) {
    GlobalTensor<Result> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<Result*>(place.address), count);
    tensor.operand = place;
    return tensor;
  }

  void SetNewBias(const ascendtile::Operand& bias) {
    this->SetBiasTo(bias);
    client_.hasNewBias = true;
  }

  ascendtile::matmul::Client client_{&Base::kDescription, &job_, &this->parts_.engine};
};

}  // namespace AscendC
