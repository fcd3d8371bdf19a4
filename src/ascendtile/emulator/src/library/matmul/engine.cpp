#include "library/matmul/engine.h"

#include <new>
#include "instructions/minifloats.h"

#include "ascendtile/cube.h"
#include "ascendtile/framework/memory.h"
#include "library/matmul/through_ub.h"

namespace ascendtile::matmul {
namespace {

using AscendC::PolicyType;

// A cube core's `TPipe` sets three flags of this event for Matmul: one for each half of L0, and one for the
// bias.
constexpr Event kL0Free{PIPE_M, PIPE_MTE1};
constexpr int kBiasFlag = 2;
// Smaller products can overtake each other in the matrix unit.
constexpr int kFractalsThatKeepOrder = 10;

// The 310P's `TPipe` sets none, so there each half of L0 has a guard.
void SetFree(int id, Site site) {
  if (!HasFixpipe()) return Release(kL0Guard + id, kL0Free, site);
  IssueFlag("Matmul", Kind::kSetFlag, kL0Free, id, site, kLibrarySync);
}

void AwaitFree(int id, Site site) {
  if (!HasFixpipe()) return Await(kL0Guard + id, site);
  IssueFlag("Matmul", Kind::kWaitFlag, kL0Free, id, site, kLibrarySync);
}

DType SumType(DType input) { return Bits(input) > 8 || IsMinifloat(input) ? DType::kF32 : DType::kI32; }

// The first object to start places the memory that all share. Later buffers of the pipe come after it.
void ReserveMemory(const Description& description, const TCubeTiling& tiling, Site site) {
  if (!RunningPipe())
    Refuse(site, "takes its memory from the TPipe, and the kernel has none", "declare a TPipe first");
  MatmulRegisters& shared = Shared();
  if (std::exchange(shared.isPlaced, true)) return;
  uint32_t* const next = RunningPipe()->GetArena().next;
  shared.l1 = next[int(Space::kL1)], shared.l0c = next[int(Space::kL0C)];
  next[int(Space::kL1)] += Padded(std::max(tiling.shareL1Size, 0), kBlockBytes);
  if (description.c.space != Space::kL0C) next[int(Space::kL0C)] += std::max(tiling.shareL0CSize, 0);
}

void CheckTypes(const Description& description, Site site) {
  const MatrixType &a = description.inputs[kA], &b = description.inputs[kB];
  Call call("Matmul", PIPE_S, site, Kind::kWork, Level::kHigh);
  for (const CubeFormat format : {a.format, b.format, description.c.format}) {
    using F = CubeFormat;
    if (format == F::ZN || format == F::ZZ || format == F::NN || (format == F::COLUMN_MAJOR && !HasNzL0A()))
      call.Refuse(HasNzL0A() ? "takes no ZN, ZZ or NN matrix"
                             : "takes no ZN, ZZ, NN or COLUMN_MAJOR matrix on this chip");
  }
  call.RequireTypes({a.dtype, b.dtype, description.c.dtype});
  if (a.format == CubeFormat::SCALAR) call.RequireForm("Fill of L0");
  if (description.sparse) call.RequireForm("MmadWithSparse");
  if (SplitsResult(description)) {
    call.RequireForm("Fixpipe with FixpipeParamsArch3510");
    if (description.c.space != Space::kUb)
      call.Refuse("can share its results between the vector cores only in UB");
  }
  if (a.hasScales != b.hasScales || (!a.hasScales && IsMinifloat(a.dtype) && IsHalfByte(a.dtype)))
    call.Refuse("needs scales for both inputs", "describe A and B with MatmulTypeWithScale");
  if (!a.hasScales) return;
  if (!call.TakesInForm("MmadMx", {a.dtype, b.dtype, DType::kF32}))
    call.Refuse(Format("has no MX product of %s by %s on this chip", Name(a.dtype), Name(b.dtype)));
}

// Clears the unit flags of a block that was never stored, for which the next `Mmad` would wait forever.
void DropUnitFlags(Site site) {
  if (!std::exchange(Shared().unitFlagsAreSet, false)) return;
  Handshake(PIPE_M, PIPE_FIX, site);
  SelectScales(RawOperand(Space::kFb, 0, DType::kU64), true, site);
  Handshake(PIPE_FIX, PIPE_M, site);
}

}  // namespace

Engine::Engine(const Description& description, void* modules)
    : description_(&description),
      modules_(modules),
      inputs_{{kA, description}, {kB, description}},
      scales_{{kA, description}, {kB, description}} {
  inputs_[kA].modules = inputs_[kB].modules = modules;
}

Engine& Engine::In(EngineStorage& storage, Site site) {
  static_assert(sizeof(Engine) <= sizeof(storage) && std::is_trivially_destructible_v<Engine>);
  if (!IsIn(storage)) Refuse(site, "has no tiling", "call Init first, or pass it to REGIST_MATMUL_OBJ");
  return reinterpret_cast<Engine&>(storage);
}

Engine& Engine::Take(const Job& job) {
  job_ = job;
  const MatmulConfig& config = description_->config;
  if (config.iterateOrder != IterateOrder::UNDEF) job_.tiling.iterateOrder = int32_t(config.iterateOrder);
  if (description_->policy == PolicyType::MATMUL_NBUFFER_33) job_.tiling.iterateOrder = 0;
  job_.tiling.iterateOrder = job_.tiling.iterateOrder != 0;
  job_.hasBias &= config.enableSetBias;
  return *this;
}

int64_t Engine::Iterations(const Description& description, const Job& job) {
  const TCubeTiling& tiling = job.tiling;
  if (tiling.singleCoreM <= 0 || tiling.singleCoreN <= 0 || tiling.singleCoreK <= 0) return 0;
  return Blocks(tiling.singleCoreM, tiling.baseM) * Blocks(tiling.singleCoreN, tiling.baseN) *
         (description.config.isPartialOutput ? Blocks(tiling.singleCoreK, tiling.baseK) : 1);
}

// Waits until no pipe reads the shared memory any more.
void Engine::Quiesce(Site site) {
  for (int guard = 0; guard < kMessageGuard; ++guard) Await(guard, site);
  if (!std::exchange(Shared().isBusy, false)) return;
  Handshake(PIPE_MTE1, PIPE_MTE2, site);
  Handshake(ResultPipe(), PIPE_M, site);
  for (const int half : {0, 1}) Await(kL0Guard + half, site);
}

void Engine::Claim(Site site) {
  if (Shared().user != this) {
    ReserveMemory(*description_, job_.tiling, site);
    Quiesce(site);
    for (Input& input : inputs_) input.Forget();
    for (ScaleInput& scales : scales_) scales.Forget();
    std::fill_n(&loaded_[0][0], 4, Loaded{});
    Shared().user = this;
  }
}

void Engine::Begin(const Matrices (&batch)[2], Site site) {
  const TCubeTiling& tiling = job_.tiling;
  if (tiling.baseM <= 0 || tiling.baseN <= 0 || tiling.baseK <= 0) {
    Refuse(site, Format("has a base block of %d by %d by %d", tiling.baseM, tiling.baseN, tiling.baseK),
           "pass the TCubeTiling that the host filled in, and check that GetTiling did not return -1");
  }
  hasBegun_ = true, begunVersion_ = job_.version, next_ = 0;
  if (!Works() || !HasMoreBlocks()) return;
  NoteChore(Chore::kStartProduct, *description_, site);
  Claim(site);
  bool moves = false;
  uint32_t address = Shared().l1;
  for (const Side side : {kA, kB}) {
    inputs_[side].ReleaseAll(site);
    moves |= inputs_[side].Begin(job_, address, batch[side], site);
    address = inputs_[side].layout().End();
  }
  for (int side = 0; IsMx() && side < 2; ++side) {
    moves |= scales_[side].Begin(job_, address, site);
    address = scales_[side].End();
  }
  if (moves) Quiesce(site);
  biasAddress_ = address;
  scalesAddress_ =
      address + (job_.hasBias || tiling.isBias ? tiling.baseN * Bytes(description_->bias.dtype) : 0);

  const Core& core = Core::Current();
  doublesL0_ = tiling.dbL0A != 1 && tiling.dbL0B != 1 &&
               2 * inputs_[kA].BytesInL0() <= core.Capacity(Space::kL0A) &&
               2 * inputs_[kB].BytesInL0() >> description_->sparse <= core.Capacity(Space::kL0B);
  std::fill_n(&loaded_[0][0], 4, Loaded{});
}

// With order 0, a band of `stepN` columns of blocks is walked row by row. Order 1 swaps the axes.
void Engine::MoveTo(int64_t block) {
  const TCubeTiling& tiling = job_.tiling;
  const int64_t counts[] = {Blocks(tiling.singleCoreM, tiling.baseM),
                            Blocks(tiling.singleCoreN, tiling.baseN)};
  const Side along = Side(tiling.iterateOrder), across = Side(!tiling.iterateOrder);
  const int64_t step = std::max(across == kA ? tiling.stepM : tiling.stepN, 1);
  const int64_t band = block / (step * counts[along]), inBand = block % (step * counts[along]);
  const int64_t width = std::min(step, counts[across] - band * step);
  at_.outer[along] = inBand / width;
  at_.outer[across] = band * step + inBand % width;
  ++at_.pass;
  if (inBand % width == 0) at_.strips[along] = at_.pass;
  if (inBand == 0) at_.strips[across] = at_.pass;
  block_.row = at_.outer[kA], block_.col = at_.outer[kB];
  block_.height = LengthOf(tiling.singleCoreM, tiling.baseM, block_.row);
  block_.width = LengthOf(tiling.singleCoreN, tiling.baseN, block_.col);
}

bool Engine::IsSkipped() const {
  return (description_->policy == PolicyType::MATMUL_UPPER_TRIANGULAR && block_.row > block_.col) ||
         (description_->policy == PolicyType::MATMUL_LOWER_TRIANGULAR && block_.row < block_.col);
}

void Engine::TakeResultBuffer(bool accumulates, const Operand* l0c, Site site) {
  const MatmulConfig& config = description_->config;
  const TCubeTiling& tiling = job_.tiling;
  const DType dtype = SumType(description_->inputs[kA].dtype);
  DropUnitFlags(site);
  block_.hasUnitFlags = config.enUnitFlag && !config.isEnableChannelSplit && !SplitsResult(*description_) &&
                        !l0c && HasFixpipe();
  if (l0c) {
    block_.l0c = *l0c;
    return;
  }
  const uint32_t bytes = Padded(tiling.baseM, kFractalRows) * Padded(tiling.baseN, kPanelCols) * Bytes(dtype);
  const bool wantsTwo = (tiling.dbL0C == 2 && !block_.hasUnitFlags) || config.doSpecialMDL ||
                        config.scheduleType == ScheduleType::OUTER_PRODUCT;
  if (!accumulates)
    resultBuffer_ =
        wantsTwo && !resultBuffer_ && Shared().l0c + 2 * bytes <= Core::Current().Capacity(Space::kL0C);
  block_.l0c = RawOperand(Space::kL0C, Shared().l0c + resultBuffer_ * bytes, dtype);
  Await(kResultGuard + resultBuffer_, site);
}

// Returns whether MTE1 must wait for the copy.
bool Engine::StageBias(Site site) {
  if (job_.bias.space == Space::kL1) return false;
  Await(kBiasGuard, site);
  CopyRowToL1(RawOperand(Space::kL1, biasAddress_, job_.bias.dtype),
              Skip(job_.bias, int64_t(block_.col) * job_.tiling.baseN), block_.width, site);
  return true;
}

void Engine::LoadBias(Site site) {
  const bool isStaged = job_.bias.space != Space::kL1;
  const uint64_t address =
      isStaged ? biasAddress_ : Skip(job_.bias, int64_t(block_.col) * job_.tiling.baseN).address;
  const uint16_t units =
      Blocks(Padded(block_.width, kPanelCols) * Bytes(job_.bias.dtype), TableUnitBytes(Space::kBt));
  AwaitFree(kBiasFlag, site);
  CopyToTable(RawOperand(Space::kBt, 0, block_.l0c.dtype), RawOperand(Space::kL1, address, job_.bias.dtype),
              {1, units, 0, 0}, site);
  if (isStaged) Release(kBiasGuard, {PIPE_MTE1, PIPE_MTE2}, site);
}

// When shapes of compile time make A a single base block, what L0 holds is not loaded again.
void Engine::LoadToL0(Side side, int half, Site site) {
  const MatmulConfig& config = description_->config;
  const bool caches = config.singleCoreM && config.singleCoreM <= config.basicM &&
                      config.singleCoreK <= config.basicK && !config.isA2B2Shared &&
                      description_->inputs[kA].layout == LayoutMode::NONE;
  const Loaded before = std::exchange(loaded_[side][half], {at_.outer[side], at_.k});
  if (caches && before.outer == at_.outer[side] && before.k == at_.k) return;
  const Space l0 = side == kA ? Space::kL0A : Space::kL0B;
  const uint32_t address = half * Core::Current().Capacity(l0) / 2;
  inputs_[side].LoadToL0(address, at_, site);
  if (IsMx())
    scales_[side].LoadToL0(RawOperand(l0, address, description_->inputs[side].dtype), at_.outer[side], at_.k,
                           site);
}

void Engine::Multiply(bool isFirst, bool isLast, bool accumulates, Site site) {
  const MatrixType& a = description_->inputs[kA];
  const bool starts = isFirst && !accumulates, addsBias = starts && job_.hasBias && HasFixpipe();
  if (starts && job_.hasBias && !addsBias) BroadcastBias(job_, block_, site);
  NoteChore(Chore::kMultiplyBlock, *description_, site);
  for (Input& input : inputs_) input.MakeRoom(at_, site);
  bool isCopying = inputs_[kA].Fetch(at_, site);
  isCopying |= inputs_[kB].Fetch(at_, site);
  for (int side = 0; IsMx() && side < 2; ++side)
    isCopying |= scales_[side].Fetch(at_.outer[side], at_.k, site);
  if (addsBias) isCopying |= StageBias(site);
  if (isCopying) Handshake(PIPE_MTE2, PIPE_MTE1, site);
  if (const uint32_t preload = description_->config.doMTE2Preload; isFirst && (preload == 1 || preload == 2))
    inputs_[preload - 1].Preload(at_, site);

  const int half = doublesL0_ ? Shared().l0Half ^= 1 : 0;
  if (addsBias) LoadBias(site);
  AwaitFree(half, site);
  if (!doublesL0_) AwaitFree(1, site);
  for (const Side side : {kA, kB}) LoadToL0(side, half, site);
  Handshake(PIPE_MTE1, PIPE_M, site);

  // An m of 1 would select the vector mode, which reads A in another layout.
  const bool isVector = a.format == CubeFormat::VECTOR || a.format == CubeFormat::SCALAR;
  const uint16_t m = isVector ? 1 : block_.height == 1 ? kFractalRows : block_.height;
  const UnitFlag unitFlag = !block_.hasUnitFlags ? UnitFlag::kOff
                            : isLast             ? UnitFlag::kFlip
                                                 : UnitFlag::kKeep;
  AscendC::MmadParams params(m, block_.width, LengthOf(job_.tiling.singleCoreK, job_.tiling.baseK, at_.k),
                             uint8_t(unitFlag), addsBias, starts && !job_.hasBias);
  params.kDirectionAlign = job_.transposed[kA];
  if (IsMx()) params.k = Padded(params.k, kScaleBlockDepth);
  const Core& core = Core::Current();
  const Operand left = RawOperand(Space::kL0A, half * core.Capacity(Space::kL0A) / 2, a.dtype);
  const Operand right =
      RawOperand(Space::kL0B, half * core.Capacity(Space::kL0B) / 2, StagedType(*description_, kB));
  if (description_->sparse)
    MultiplySparse(block_.l0c, left, right, params, site);
  else
    MultiplyMatrices(block_.l0c, left, right, nullptr, params, site, IsMx());
  if (m / kFractalRows * (block_.width / kPanelCols) < kFractalsThatKeepOrder) Barrier(PIPE_M, site);

  SetFree(half, site);
  if (!doublesL0_) SetFree(1, site);
  if (addsBias) SetFree(kBiasFlag, site);
  for (Input& input : inputs_) input.AfterLoad(at_);
}

void Engine::Sum(int32_t firstK, int32_t count, bool accumulates, Site site) {
  const TCubeTiling& tiling = job_.tiling;
  const int32_t kBlocks = Blocks(tiling.singleCoreK, tiling.baseK);
  if (description_->config.enableKdimReorderLoad && count == kBlocks) {
    // Each core starts at another copy along K, so that the cores do not all read the same addresses at once.
    const int32_t step = std::max({tiling.stepKa, tiling.stepKb, 1});
    firstK = ThisCore().block % Blocks(kBlocks, step) * step;
  }
  for (int32_t done = 0; done < count; ++done) {
    at_.k = (firstK + done) % kBlocks;
    Multiply(done == 0, done == count - 1, accumulates, site);
  }
  Shared().unitFlagsAreSet = block_.hasUnitFlags;
}

bool Engine::Advance(bool accumulates, const Operand* l0c, Site site) {
  if (!HasMoreBlocks()) return false;
  const int32_t kBlocks = Blocks(job_.tiling.singleCoreK, job_.tiling.baseK);
  const int32_t parts = description_->config.isPartialOutput ? kBlocks : 1, part = next_ % parts;
  if (part == 0) MoveTo(next_ / parts);
  ++next_;
  hasBlock_ = true;
  if (!Works() || IsSkipped()) return true;
  NoteChore(Chore::kStartBlock, *description_, site);
  Claim(site);
  Shared().isBusy = true;
  TakeResultBuffer(accumulates, l0c, site);
  Sum(part, kBlocks / parts, accumulates, site);
  return true;
}

bool Engine::Iterate(bool accumulates, const Operand* l0c, Site site) {
  if (!hasBegun_ || begunVersion_ != job_.version) Begin({}, site);
  return Advance(accumulates, l0c, site);
}

void Engine::Store(const Destination& c, Site site) {
  if (!hasBlock_) Refuse(site, "has no result to store", "call Iterate before GetTensorC");
  if (!Works() || IsSkipped() || description_->c.space == Space::kL0C) return;
  if (c.tensor.space == Space::kUb && !Core::Current().arch().HasPath(Space::kL0C, Space::kUb))
    Refuse(site, "has no path from L0C to UB on this chip",
           "store to GM, or call it from a vector core through REGIST_MATMUL_OBJ");
  NoteChore(Chore::kStoreBlock, *description_, site);
  // A block that is stored again has had its unit flags cleared.
  block_.hasUnitFlags = std::exchange(Shared().unitFlagsAreSet, false);
  Shared().isBusy = true;
  if (!block_.hasUnitFlags) Handshake(PIPE_M, ResultPipe(), site);
  StoreResult(*description_, job_, block_, c, scalesAddress_, site);
  if (!block_.hasUnitFlags) Release(kResultGuard + resultBuffer_, {ResultPipe(), PIPE_M}, site);
}

void Engine::IterateAll(Destination c, Site site) {
  if (description_->config.isPartialOutput)
    Refuse(site, "has no IterateAll for partial outputs", "call Iterate and GetTensorC");
  const bool staysInL0c = description_->c.space == Space::kL0C;
  while (Iterate(false, staysInL0c ? &c.tensor : nullptr, site)) {
    Store(c, site);
    if (staysInL0c)
      c.tensor = Skip(c.tensor, Padded(block_.height, kFractalRows) * Padded(block_.width, kPanelCols));
    else if (c.sequential)
      c.tensor = Skip(c.tensor, job_.tiling.baseM * job_.tiling.baseN);
  }
}

void Engine::End(Site site) {
  if (!Works()) return;
  for (const InputModule* module : description_->modules)
    if (module && hasBegun_) module->destroy(modules_);
  if (Shared().user != this) return;
  for (Input& input : inputs_) input.ReleaseAll(site);
  Quiesce(site);
}

void StartEngine(EngineStorage& storage, const Description& description, void* modules, const Job& job,
                 Site site) {
  if (description.config.intraBlockPartSum)
    Call("Matmul", PIPE_S, site).Fail(ErrorKind::kUnsupported, "with intraBlockPartSum is not emulated");
  CheckTypes(description, site);
  NoteChore(Chore::kStartObject, description, site);
  const Engine& engine = (new (storage.bytes) Engine(description, modules))->Take(job);
  if (Shared().user == &engine) Shared().user = nullptr;
  if (Call("Matmul", PIPE_S, site).Serves(Space::kL0C)) ReserveMemory(description, job.tiling, site);
}

bool Iterate(EngineStorage& engine, const Job& job, bool accumulates, const Operand* l0c, Site site) {
  const LibraryScope steps;
  return Engine::In(engine, site).Take(job).Iterate(accumulates, l0c, site);
}

void StoreBlock(EngineStorage& engine, const Job& job, const Destination& c, Site site) {
  const LibraryScope steps;
  Engine::In(engine, site).Take(job).Store(c, site);
}

void IterateAll(EngineStorage& engine, const Job& job, const Destination& c, Site site) {
  const LibraryScope steps;
  Engine::In(engine, site).Take(job).IterateAll(c, site);
}

void IterateBatch(EngineStorage& engine, const Job& job, const Batch& batch, const Destination& c,
                  Site site) {
  const LibraryScope steps;
  Engine::In(engine, site).Take(job).IterateBatch(batch, c, site);
}

// Kernels also end objects that they never started.
void End(EngineStorage& engine, Site site) {
  if (Engine::IsIn(engine)) Engine::In(engine, site).End(site);
}

const Job& CurrentJob(EngineStorage& engine) { return Engine::In(engine, {}).job(); }

void CopyBlock(EngineStorage& engine, Side side, const Operand& l1, int32_t row, int32_t col, Site site) {
  const LibraryScope steps;
  Engine::In(engine, site).input(side).CopyBlock(l1, side == kA ? row : col, side == kA ? col : row, site);
}

}  // namespace ascendtile::matmul
