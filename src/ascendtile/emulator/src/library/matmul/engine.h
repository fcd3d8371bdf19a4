// The Matmul object on the cube core. It walks over the base blocks of C, and sums each along K in L0C.
//
// All objects of a core use the same L1 and L0C, as in CANN, so one that follows another waits for it.
#pragma once

#include "library/matmul/input.h"
#include "library/matmul/output.h"
#include "library/matmul/scales.h"

namespace ascendtile::matmul {

class Engine {
 public:
  Engine(const Description& description, void* modules);
  // Whether `StartEngine` has seen the storage. `In` refuses it if not.
  static bool IsIn(const EngineStorage& storage) {
    return reinterpret_cast<const Engine&>(storage).description_;
  }
  static Engine& In(EngineStorage& storage, Site site);

  // Every call begins with this.
  Engine& Take(const Job& job);
  void SetRequester(int32_t subBlock) { inputs_[kA].requester = inputs_[kB].requester = subBlock; }

  bool Iterate(bool accumulates, const Operand* l0c, Site site);
  void Store(const Destination& c, Site site);
  // Each block of a sequential destination starts `baseM * baseN` elements after the one before.
  void IterateAll(Destination c, Site site);
  void IterateBatch(const Batch& batch, const Destination& c, Site site);
  void End(Site site);

  bool HasMoreBlocks() const { return next_ < Iterations(*description_, job_); }
  const Job& job() const { return job_; }
  const Input& input(Side side) const { return inputs_[side]; }

  // How often `Iterate` returns true.
  static int64_t Iterations(const Description& description, const Job& job);

 private:
  // The block that a half of L0A or L0B holds.
  struct Loaded {
    int32_t outer = -1, k = -1;
  };

  bool Works() const { return Core::Current().Has(PIPE_M); }
  bool IsMx() const { return description_->inputs[kA].hasScales; }
  void Claim(Site site);
  void Quiesce(Site site);
  void Begin(const Matrices (&batch)[2], Site site);
  void MoveTo(int64_t block);
  bool IsSkipped() const;
  bool Advance(bool accumulates, const Operand* l0c, Site site);
  void TakeResultBuffer(bool accumulates, const Operand* l0c, Site site);
  void Sum(int32_t firstK, int32_t count, bool accumulates, Site site);
  void Multiply(bool isFirst, bool isLast, bool accumulates, Site site);
  bool StageBias(Site site);
  void LoadBias(Site site);
  void LoadToL0(Side side, int half, Site site);

  const Description* description_;
  void* modules_;
  Job job_;
  Input inputs_[2];
  ScaleInput scales_[2];
  uint32_t begunVersion_ = 0;
  bool hasBegun_ = false;

  int64_t next_ = 0;
  Position at_{};
  ResultBlock block_{};
  bool hasBlock_ = false, doublesL0_ = false;
  int resultBuffer_ = 0;
  uint32_t biasAddress_ = 0, scalesAddress_ = 0;
  Loaded loaded_[2][2];
};

}  // namespace ascendtile::matmul
