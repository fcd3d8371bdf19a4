#include "library/matmul/input.h"

#include "ascendtile/cube.h"

namespace ascendtile::matmul {
namespace {

constexpr Event kRead{PIPE_MTE1, PIPE_MTE2};

bool IsMultiLoad(const MatmulConfig& config) { return config.doMultiDataLoad || config.doSpecialMDL; }

}  // namespace

bool Input::IsStaged() const {
  return source_.tensor.space != Space::kL1 && format() != CubeFormat::SCALAR &&
         !description_->modules[side_];
}

void Input::Describe(const Job& job, Site site) {
  const TCubeTiling& tiling = job.tiling;
  const char name = "AB"[side_];
  if (!job.isSet[side_]) Refuse(site, Format("has no %c", name), Format("call SetTensor%c first", name));
  const Space space = job.inputs[side_].space;
  const bool isAtHand = space == Space::kUb && Core::Current().Has(space);
  if (space != Space::kGm && space != Space::kL1 && !isAtHand)
    Refuse(site, Format("cannot take %c from %s on the cube core", name, Name(space)),
           "pass a tensor in GM or L1");
  if (IsSparse() && !job.transposed[kB]) Refuse(site, "needs a sparse B to be transposed");

  job_ = &job;
  kIsRows_ = (job.transposed[side_] != (format() == CubeFormat::COLUMN_MAJOR)) == (side_ == kA);
  length_ = side_ == kA ? tiling.singleCoreM : tiling.singleCoreN, k_ = tiling.singleCoreK;
  base_ = side_ == kA ? tiling.baseM : tiling.baseN, baseK_ = tiling.baseK;
  const int32_t allOuter = side_ == kA ? tiling.M : tiling.N,
                allK = (side_ == kA ? tiling.Ka : tiling.Kb) >> IsSparse();
  const int32_t allRows = kIsRows_ ? allK : allOuter, allCols = kIsRows_ ? allOuter : allK;
  const MatmulConfig& config = description_->config;
  source_ = {job.inputs[side_],      format(), format() == CubeFormat::NZ ? allRows : allCols,
             config.intrinsicsCheck, &job,     kIsRows_};
  if (kIsRows_ && !HasFixpipe() && Bits(dtype()) < (IsStaged() && !description_->loads[side_] ? 8 : 16)) {
    Refuse(site, Format("cannot transpose this %c of %s on this chip", name, Name(dtype())),
           Format("store %c with its rows along K", name));
  }
  // On the direct paths, an input in UB is one core's part, in rows of whole blocks.
  if (description_->reachesUb && description_->inputs[side_].space == Space::kUb) {
    const int32_t rows = kIsRows_ ? k_ : length_, cols = kIsRows_ ? length_ : k_;
    source_.pitch = format() == CubeFormat::NZ ? rows : Padded(cols, FractalWidth(Bits(dtype())));
  }
  if (batch_.count) source_.pitch = batch_.pitch;

  // CANN takes the shape of an input in L1 to be one core's part, unless MDL has a whole tiling of compile
  // time.
  whole_ = Stored(0, OuterBlocks(), 0, KBlocks());
  if (IsMultiLoad(config) && config.singleCoreM && config.basicM && allRows > 0) whole_.rows = allRows;
}

Input::Layout Input::PlanNorm(Layout layout, int32_t depth, int32_t kBlocks) {
  const bool holdsStrip = depth >= kBlocks * stripBlocks_ && !(kBlocks == 1 && depth == 2);
  layout.buffers = holdsStrip ? 0 : std::min(depth, 2);
  layout.kept = depth - layout.buffers;
  if (layout.kept > kMaxKept) layout.kept = kMaxKept, layout.buffers = std::min(depth - kMaxKept, 2);
  return layout;
}

Input::Layout Input::PlanLayout(const Job& job, uint32_t address) {
  const TCubeTiling& tiling = job.tiling;
  const MatrixType& type = description_->inputs[side_];
  const int32_t depth = std::max(side_ == kA ? tiling.depthA1 : tiling.depthB1, 1);
  const int32_t step = std::max(side_ == kA ? tiling.stepM : tiling.stepN, 1);
  const int32_t stepK = std::max(side_ == kA ? tiling.stepKa : tiling.stepKb, 1);
  const auto bytesOf = [&](int32_t outer, int32_t k) {
    const int64_t bytes = StagedBytes(outer, k >> IsSparse(), Bits(dtype()), kIsRows_);
    return uint32_t(bytes + (IsSparse() ? Padded(bytes / kWeightsPerIndexByte, kFractalBytes) : 0));
  };
  step_ = stepK_ = maxHeld_ = 1, stripBlocks_ = step, blockPitch_ = base_, keepsAll_ = false;
  if (!IsStaged()) return {address};
  if (batch_.perCopy) return {address, bytesOf(length_, k_), 0, batch_.buffers, batch_.perCopy};

  const Layout blocks{address, bytesOf(base_, baseK_)};
  keepsAll_ = type.shared && !description_->inputs[!side_].shared &&
              OuterBlocks() * KBlocks() <= std::min(depth, kMaxKept);
  if (keepsAll_) return {address, blocks.blockBytes, std::min(depth, kMaxKept)};
  if (!IsMultiLoad(description_->config))
    return PlanNorm(blocks, depth, Blocks(std::max(k_, job.plannedK), baseK_));

  step_ = step, stepK_ = stepK;
  if (kIsRows_) blockPitch_ = Padded(base_, FractalWidth(Bits(dtype())));
  int32_t buffers = depth / (step * stepK) >= 2 ? 2 : 1;
  if (side_ == kA && description_->policy == AscendC::PolicyType::MATMUL_NBUFFER_33) {
    // Each row of base blocks has a buffer. A spare one lets the next product's first row arrive early.
    maxHeld_ = std::min(step, kMaxBuffers - 1), step_ = 1;
    const int64_t ofB = int64_t(tiling.depthB1) * StagedBytes(tiling.baseN, baseK_, Bits(type.dtype), true) +
                        tiling.baseN * 12;
    buffers = maxHeld_ + (address + (maxHeld_ + 1) * stepK * blocks.blockBytes + ofB <=
                          Core::Current().Capacity(Space::kL1) - Core::Current().arch().reservedBytes);
  }
  return {address, blocks.blockBytes, 0, buffers, step_ * stepK_};
}

bool Input::Begin(const Job& job, uint32_t address, const Matrices& batch, Site site) {
  const uint64_t lastSource = source_.tensor.address;
  const int32_t lastLength = length_, lastK = k_;
  batch_ = batch, matrix_ = 0;
  Describe(job, site);
  const Layout layout = PlanLayout(job, address);
  const bool isSame = lastSource == source_.tensor.address && lastLength == length_ && lastK == k_;
  if (!keepsAll_ || !isSame || keptFor_ == requester) kept_.reset();
  if (kept_.none()) keptFor_ = requester;
  if (const InputModule* module = description_->modules[side_])
    module->setInput(modules, job.transposed[side_]);
  const bool moves = layout != layout_;
  if (moves) Forget();
  layout_ = layout;
  return moves;
}

int32_t Input::KeptIndex(const Position& at) const {
  const bool isOuterLoop = job_->tiling.iterateOrder == side_;
  const int32_t strip = keepsAll_ ? at.outer[side_] : isOuterLoop ? 0 : at.outer[side_] % stripBlocks_;
  const int32_t index = strip * KBlocks() + at.k;
  return index < layout_.kept ? index : -1;
}

Input::Key Input::KeyOf(const Position& at) const {
  if (batch_.perCopy) return {matrix_ / batch_.perCopy, 0, 0};
  const bool isKept = IsMultiLoad(description_->config) && stepK_ >= KBlocks();
  return {at.outer[side_] / step_, at.k / stepK_, isKept ? 0 : at.pass};
}

int Input::Find(const Key& key) const {
  for (int buffer = 0; buffer < layout_.buffers; ++buffer)
    if (buffers_[buffer].isHeld && buffers_[buffer].key == key) return buffer;
  return -1;
}

void Input::ReleaseBuffer(int buffer, Site site) {
  if (std::exchange(buffers_[buffer].isHeld, false)) Release(GuardOf(buffer), kRead, site);
}

void Input::ReleaseKept(Site site) {
  if (std::exchange(holdsKept_, false)) Release(GuardOf(kMaxBuffers), kRead, site);
  if (!keepsAll_) kept_.reset();
}

void Input::ReleaseAll(Site site) {
  ReleaseKept(site);
  for (int buffer = 0; buffer < layout_.buffers; ++buffer) ReleaseBuffer(buffer, site);
}

void Input::Forget() {
  kept_.reset();
  holdsKept_ = false, next_ = 0;
  for (Buffer& buffer : buffers_) buffer = {};
}

void Input::MakeRoom(const Position& at, Site site) {
  if (!IsStaged()) return;
  if (layout_.kept && std::exchange(keptStrip_, StripOf(at)) != StripOf(at)) ReleaseKept(site);
  const int wanted = KeptIndex(at) < 0 ? Find(KeyOf(at)) : -1;
  if (wanted >= 0 && buffers_[wanted].isAwaited) return;
  int held = 1;
  for (int age = 1; age <= layout_.buffers; ++age) {
    const int buffer = (next_ + layout_.buffers - age) % layout_.buffers;
    if (buffer != wanted && buffers_[buffer].isHeld && ++held > maxHeld_) ReleaseBuffer(buffer, site);
  }
}

Rectangle Input::Stored(int32_t outer, int32_t outers, int32_t k, int32_t ks) const {
  const int32_t length = LengthOf(length_, base_, outer, outers),
                deep = CeilDiv(LengthOf(k_, baseK_, k, ks), 1 << IsSparse());
  const int64_t start = int64_t(outer) * base_, kStart = int64_t(k) * baseK_ >> IsSparse();
  return kIsRows_ ? Rectangle{kStart, start, deep, length} : Rectangle{start, kStart, length, deep};
}

Tile Input::TileAt(uint32_t address, const Rectangle& piece) const {
  const bool isVector = format() == CubeFormat::VECTOR;
  return {RawOperand(Space::kL1, address, dtype()),
          isVector ? 1 : PitchFor(kIsRows_ ? Multiplied(piece.rows) : piece.rows, dtype(), kIsRows_)};
}

// The block that is `outer` and `k` blocks into a tile.
Tile Input::Within(const Tile& tile, int32_t outer, int32_t k) const {
  const int32_t along = outer * blockPitch_, deep = k * baseK_ >> IsSparse();
  return kIsRows_ ? tile.At(deep, along) : tile.At(along, deep);
}

// The indices of sparse weights follow the weights.
static Operand IndicesAfter(const Tile& tile, const Rectangle& piece) {
  return As(DType::kU8, tile.At(0, Padded(piece.cols, kBlockBytes)).first);
}

void Input::Copy(const Tile& tile, int32_t outer, int32_t outers, int32_t k, int32_t ks, Site site) const {
  NoteChore(Chore::kFetchBlock, *description_, site);
  Source source = source_;
  source.tensor = Skip(source.tensor, batch_.OffsetOf(matrix_));
  if (const LoadCallback callback = description_->loads[side_]) {
    const AscendC::LocalTensor<int8_t> l1(AscendC::TPosition::A1, tile.first.address,
                                          layout_.blocksPerBuffer * layout_.blockBytes);
    const int32_t length = LengthOf(length_, base_, outer, outers), deep = LengthOf(k_, baseK_, k, ks);
    const void* gm = reinterpret_cast<const void*>(source.tensor.address);
    if (side_ == kA) return callback(l1, gm, outer, k, length, deep, job_->userInfo, job_->userData);
    return callback(l1, gm, k, outer, deep, length, job_->userInfo, job_->userData);
  }
  const Rectangle piece = Stored(outer, outers, k, ks);
  if (IsSparse()) CopyIndicesToL1(IndicesAfter(tile, piece), job_->sparseIndex, job_->tiling.N, piece, site);
  if (HasScales() && format() != CubeFormat::VECTOR) ClearTailOfK(tile, source, piece, site);
  if (blockPitch_ == base_) return CopyToL1(tile, source, piece, site);
  // Each block must start on a panel of its own.
  for (int32_t at = 0; at < outers && outer + at < OuterBlocks(); ++at)
    CopyToL1(Within(tile, at, 0), source, Stored(outer + at, 1, k, ks), site);
}

void Input::CopyBlock(const Operand& l1, int32_t outer, int32_t k, Site site) const {
  Copy(TileAt(l1.address, Stored(outer, 1, k, 1)), outer, 1, k, 1, site);
}

void Input::CopyMatrices(uint32_t address, int32_t first, Site site) const {
  const int32_t end = std::min(first + batch_.perCopy, batch_.count);
  for (int32_t at = first, count; at < end; at += count) {
    count = std::min(end - at, batch_.perPlane - at % batch_.perPlane);
    Source source = source_;
    source.tensor = Skip(source.tensor, batch_.OffsetOf(at));
    CopyToL1(TileAt(address + (at - first) * layout_.blockBytes, whole_), source, whole_, site,
             {count, batch_.stride, layout_.blockBytes * 8 / Bits(dtype())});
  }
}

int Input::Fill(const Key& key, Site site) {
  const int buffer = std::exchange(next_, (next_ + 1) % layout_.buffers);
  ReleaseBuffer(buffer, site);
  Await(GuardOf(buffer), site);
  buffers_[buffer] = {key, true, false};
  if (batch_.perCopy) {
    CopyMatrices(AddressOf(buffer), key.outer * batch_.perCopy, site);
  } else {
    const int32_t outer = key.outer * step_, k = key.k * stepK_;
    Copy(TileAt(AddressOf(buffer), Stored(outer, step_, k, stepK_)), outer, step_, k, stepK_, site);
  }
  return buffer;
}

void Input::Locate(int buffer, const Position& at) {
  const int32_t outer = at.outer[side_];
  if (batch_.perCopy) {
    block_ = Within(TileAt(AddressOf(buffer) + matrix_ % batch_.perCopy * layout_.blockBytes, whole_), outer,
                    at.k);
    return;
  }
  const Rectangle piece = Stored(outer / step_ * step_, step_, at.k / stepK_ * stepK_, stepK_);
  const Tile tile = TileAt(AddressOf(buffer), piece);
  block_ = Within(tile, outer % step_, at.k % stepK_);
  indices_ =
      Advance(IndicesAfter(tile, piece), (block_.first.address - tile.first.address) / kWeightsPerIndexByte);
}

bool Input::Fetch(const Position& at, Site site) {
  const int32_t outer = at.outer[side_];
  const Rectangle piece = Stored(outer, 1, at.k, 1);
  if (const InputModule* module = description_->modules[side_]) {
    const int32_t length = LengthOf(length_, base_, outer), deep = LengthOf(k_, baseK_, at.k);
    const Operand l1 = side_ == kA ? module->load(modules, outer, at.k, length, deep)
                                   : module->load(modules, at.k, outer, deep, length);
    block_ = TileAt(l1.address, piece);
    return false;
  }
  if (!IsStaged()) {
    const int64_t skipped = matrix_ * StagedBytes(length_, k_, Bits(dtype()), kIsRows_);
    block_ = Within(TileAt(source_.tensor.address + skipped, whole_), outer, at.k);
    return false;
  }
  if (const int32_t index = KeptIndex(at); index >= 0) {
    block_ = TileAt(layout_.address + index * layout_.blockBytes, piece);
    indices_ = IndicesAfter(block_, piece);
    holdsKept_ = true;
    if (kept_[index]) return false;
    kept_[index] = true;
    Await(GuardOf(kMaxBuffers), site);
    Copy(block_, outer, 1, at.k, 1, site);
    return true;
  }
  int buffer = Find(KeyOf(at));
  if (buffer < 0) buffer = Fill(KeyOf(at), site);
  Locate(buffer, at);
  return !std::exchange(buffers_[buffer].isAwaited, true);
}

void Input::Preload(const Position& at, Site site) {
  if (!IsStaged() || batch_.count || layout_.buffers < 2 || stepK_ < KBlocks() || buffers_[next_].isHeld)
    return;
  Key key = KeyOf(at);
  if (++key.outer * step_ < OuterBlocks() && Find(key) < 0) Fill(key, site);
}

void Input::LoadToL0(uint32_t address, const Position& at, Site site) const {
  const int32_t length = LengthOf(length_, base_, at.outer[side_]), deep = LengthOf(k_, baseK_, at.k);
  if (IsSparse()) return LoadSparseB(address, block_, indices_, length, deep, site);
  if (HasNzL0A() && format() != CubeFormat::VECTOR) {
    const Operand to = RawOperand(side_ == kA ? Space::kL0A : Space::kL0B, address, dtype());
    return LoadAsNz(to, block_, length, Multiplied(deep), kIsRows_, site);
  }
  if (side_ == kB) return LoadB(address, block_, length, deep, !kIsRows_, site);
  if (format() == CubeFormat::VECTOR) return LoadVector(address, block_.first, deep, site);
  if (format() == CubeFormat::SCALAR) {
    const int32_t fractals = Blocks(int64_t(deep) * Bits(dtype()), 8 * kFractalBytes);
    return FillMatrix(RawOperand(Space::kL0A, address, dtype()), 1, fractals, 0, job_->scalarA, site);
  }
  LoadA(address, block_, length, deep, kIsRows_, description_->sparse, site);
}

void Input::AfterLoad(const Position& at) const {
  const InputModule* module = description_->modules[side_];
  if (module)
    side_ == kA ? module->release(modules, at.outer[kA], at.k) : module->release(modules, at.k, at.outer[kB]);
}

}  // namespace ascendtile::matmul
