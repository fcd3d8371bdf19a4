// A vector core's side of the Matmul object. Its tensors in UB travel through the system workspace.
#include "ascendtile/framework/workspace.h"
#include "library/matmul/batch.h"
#include "library/matmul/engine.h"
#include "library/matmul/messages.h"
#include "machine/launch.h"

namespace ascendtile::matmul {
namespace {

// The system workspace has a part for each vector core of the largest chip.
constexpr uint32_t kTransitAlignment = 512;
uint32_t TransitParts() { return Core::Current().stream().chip.vectorCores > 50 ? 72 : 50; }
uint32_t TransitBytes() { return TransitParts() > 50 ? 224 << 10 : 320 << 10; }

bool OnCube() { return Core::Current().Has(PIPE_M); }
int SubBlock() { return ThisCore().subBlock; }
bool IsMixed() { return Core::Current().launch().shape().IsMixed(); }
bool HasTwoMasters(const Client& client) { return client.description->config.enableMixDualMaster; }

// A message is built in UB, so the next must wait until this one has left.
void Post(const Message& message) {
  Await(kMessageGuard, message.site);
  Core::Current().NoteChore("Matmul", Chore::kSendMessage, message.site);
  MailboxOf(SubBlock()).messages.push_back(message);
  Handshake(PIPE_S, PIPE_MTE3, message.site);
  Barrier(PIPE_MTE3, message.site);
  SignalLine(kMessageLine, SubBlock(), PIPE_MTE3, message.site);
  if (message.request != Request::kClose) Release(kMessageGuard, {PIPE_MTE3, PIPE_S}, message.site);
}

Message Compose(Client& client, Request request, Site site) {
  if (client.index < 0 || !Shared().relay)
    Refuse(site, "has no server", "pass it to REGIST_MATMUL_OBJ, and use it only within that scope");
  return {request, site, client.index, *client.job};
}

// Of two vector cores that share both inputs, the first speaks for both.
void Send(Client& client, const Message& message) {
  if (!SharesBoth(*client.description) || SubBlock() == 0) Post(message);
  if (AwaitsBoth(*client.description, message.request))
    SetCrossFlag(2, PIPE_MTE3, kBothReadyFlag, message.site);
}

// As in CANN, a bias serves only the product before which it was set.
void StartProduct(Client& client, bool isAsync) {
  if (!std::exchange(client.hasNewBias, false)) client.job->hasBias = false;
  client.sentVersion = client.job->version;
  client.iterated = client.fetched = 0;
  client.isAsync = isAsync;
}

void RefuseForTwoMasters(const Client& client, const char* call, Site site) {
  if (HasTwoMasters(client))
    Refuse(site, Format("has no %s with enableMixDualMaster", call), "call IterateAll on tensors in GM");
}

void RequireTiling(const Client& client, const char* use, Site site) {
  const TCubeTiling& tiling = client.job->tiling;
  if (tiling.baseM <= 0 || tiling.baseN <= 0 || tiling.baseK <= 0) {
    Refuse(site, Format("needs its tiling on the vector core for %s", use),
           "pass the TCubeTiling that the host filled in to REGIST_MATMUL_OBJ on both kinds of core");
  }
}

// Once the part is used up, it is taken from its start again, when neither core can still be using it.
Operand TakeTransit(uint32_t bytes, DType dtype, Site site, Transit::Range* keep = nullptr) {
  Transit& transit = MailboxOf(SubBlock()).transit;
  if (!transit.start) {
    Refuse(site, "passes tensors in UB through the system workspace, and the kernel has none",
           "mark the workspace parameter `__kfc_workspace__`, or call SetSysWorkspace");
  }
  if (keep) *keep = {};
  const auto inTheWay = [&]() -> const Transit::Range* {
    for (const auto& ofObject : transit.inputs)
      for (const Transit::Range& input : ofObject)
        if (input.begin < transit.next + bytes && transit.next < input.end) return &input;
    return nullptr;
  };
  for (bool hasWrapped = false;; hasWrapped = true) {
    while (const Transit::Range* input = inTheWay()) transit.next = input->end;
    if (transit.next + bytes <= TransitBytes()) break;
    if (hasWrapped)
      Call("Matmul", PIPE_S, site)
          .Fail(ErrorKind::kOverflow, "has no room in the system workspace for its tensors in UB");
    Barrier(PIPE_ALL, site);
    Post({Request::kFence, site});
    AwaitLine(kFenceLine, SubBlock(), site);
    transit.next = 0;
  }
  const uint32_t begin = std::exchange(transit.next, transit.next + Padded(bytes, kTransitAlignment));
  if (keep) *keep = {begin, transit.next};
  const uint64_t address = reinterpret_cast<uint64_t>(transit.start + begin);
  return {address, address, 0, Space::kGm, dtype};
}

Operand SendFromUb(const Operand& ub, uint32_t bytes, Site site, Transit::Range* keep = nullptr) {
  const Operand gm = TakeTransit(bytes, ub.dtype, site, keep);
  Handshake(PIPE_V, PIPE_MTE3, site);
  StoreExact(As(DType::kU8, gm), As(DType::kU8, ub), {1, bytes, 0, 0, 0}, site);
  return gm;
}

// The vector core only names a place in L1. Its checker's number for the buffer means nothing to the cube
// core.
Operand OfCube(Operand l1) {
  l1.buffer = 0;
  return l1;
}

void RelayCopy(const CopyRequest& request, Site site) {
  Message message{Request::kCopyToL1, site};
  message.copy = request;
  message.copy.dst = OfCube(request.dst);
  if (request.src.space == Space::kUb)
    message.copy.src = SendFromUb(request.src, request.SourceBytes(), site);
  Post(message);
}

// Whether the server stores into the vector core's UB itself.
bool IsDirect(const Client& client, const Destination& c) {
  return c.tensor.space == Space::kUb && (client.description->reachesUb || SplitsResult(*client.description));
}

// Where the server puts a result that is meant for `c`.
Destination ForServer(const Client& client, Destination c, uint32_t bytes, Site site) {
  if (IsDirect(client, c)) {
    Handshake(PIPE_V, PIPE_MTE3, site);
    return {OfCube(c.tensor), c.atomic, c.sequential, uint8_t(SubBlock())};
  }
  if (c.tensor.space == Space::kUb) c.tensor = TakeTransit(bytes, c.tensor.dtype, site);
  if (c.tensor.space == Space::kL1) c.tensor = OfCube(c.tensor);
  return c;
}

void CopyRows(const Operand& ub, const Operand& gm, const PaddedRows& rows, Site site) {
  const uint8_t padding = Padded(rows.width, PerBlock(ub.dtype)) - rows.width;
  LoadPadded(ub, gm, {uint16_t(rows.height), rows.width * Bytes(ub.dtype), rows.srcGap, rows.dstGap, 0},
             {true, 0, padding, 0}, site);
}

// In ND_ALIGN, each row of each matrix is padded with zeros.
void CopyToUb(const Client& client, const Destination& ub, const Operand& gm, uint32_t bytes, Site site) {
  const MatrixType& c = client.description->c;
  if (c.format != CubeFormat::ND_ALIGN)
    return CopyBlocks(ub.tensor, gm, {1, uint16_t(bytes / kBlockBytes), 0, 0}, site);
  RequireTiling(client, "a result in ND_ALIGN", site);
  const uint32_t height = client.job->plannedM, width = client.job->plannedN, pitch = AlignedRow(c, width);
  const uint32_t gap = ub.sequential ? 0 : (pitch - width) * Bytes(c.dtype),
                 rows = bytes / Bytes(c.dtype) / pitch;
  for (uint32_t row = 0; row < (c.layout == LayoutMode::NONE ? 1 : rows); row += height)
    CopyRows(Skip(ub.tensor, row * pitch), Skip(gm, row * pitch),
             {std::min(height, rows - row), width, gap, 0}, site);
}

// Sends a request for a whole result. If the call waits for it, a result for UB is copied there.
void RequestWhole(Client& client, Message& message, const Destination& c, uint32_t bytes, Answer answer) {
  const Site site = message.site;
  const bool isRelayed = c.tensor.space == Space::kUb && !IsDirect(client, c);
  if (isRelayed && answer != Answer::kAtOnce)
    Refuse(site, "can fill a tensor in UB only in a synchronous call");
  message.c = ForServer(client, c, bytes, site);
  message.answer = answer;
  Send(client, message);
  if (answer != Answer::kAtOnce) return;
  AwaitAnswer(client, site);
  if (!isRelayed) return;
  CopyToUb(client, c, message.c.tensor, bytes, site);
  AwaitCopyToUb(site);
}

// Both kinds of core make the call, and meet by flags.
void IterateAllWithTwoMasters(Client& client, const Destination& c, Answer answer, Site site) {
  if (!OnCube()) {
    if (c.tensor.space == Space::kUb) Handshake(PIPE_V, PIPE_MTE3, site);
    SetCrossFlag(2, PIPE_MTE3, kBothReadyFlag, site);
    if (answer == Answer::kAtOnce) WaitCrossFlag(client.index, site);
    return;
  }
  if (IsMixed()) WaitCrossFlag(kBothReadyFlag, site);
  IterateAll(*client.engine, *client.job, {c.tensor, c.atomic}, site);
  if (IsMixed() && answer != Answer::kNever) SetCrossFlag(2, PIPE_FIX, client.index, site);
  End(*client.engine, site);
}

void RequireWorkspace(const Client& client, Site site) {
  if (!client.workspace.address)
    Refuse(site, "has nowhere to keep the results of an asynchronous call", "call SetWorkspace first");
}

// Returns the number of the next part of an asynchronous call, once it is in the workspace.
int32_t AwaitPart(Client& client, Site site) {
  if (!client.isAsync) Refuse(site, "has no asynchronous call whose result this could be");
  if (client.fetched < kAnnouncedParts) AwaitAnswer(client, site);
  return client.fetched++;
}

}  // namespace

bool OpenSession(Client* const* clients, int count, uint8_t* workspace, Site site) {
  Call("REGIST_MATMUL_OBJ", PIPE_S, site).RequireRange("number of objects", count, 1, kMaxObjects);
  for (int index = 0; index < count; ++index) {
    clients[index]->index = index;
    if (HasTwoMasters(*clients[index]) != HasTwoMasters(*clients[0]))
      Refuse(site, "needs enableMixDualMaster on all objects or on none");
  }
  if (HasTwoMasters(*clients[0])) return false;
  if (!IsMixed()) {
    Refuse(site, "serves vector cores, and this kernel has none",
           "define ASCENDC_CUBE_ONLY before including lib/matmul_intf.h, or declare the kernel as mixed");
  }
  if (OnCube()) {
    Serve(clients, count, site);
    return true;
  }
  if (SystemWorkspace()) workspace = SystemWorkspace();
  if (workspace)
    MailboxOf(SubBlock()).transit.start =
        workspace + AscendC::GetBlockIdx() % TransitParts() * TransitBytes();
  Shared().relay = RelayCopy;
  return false;
}

void CloseSession(Site site) {
  if (std::exchange(Shared().relay, nullptr)) Post({Request::kClose, site});
}

Operand Share(Client& client, int role, const Operand& tensor, uint32_t bytes, Site site) {
  RefuseForTwoMasters(client, "local inputs", site);
  if (tensor.space != Space::kUb) return OfCube(tensor);
  return SendFromUb(tensor, bytes, site,
                    &MailboxOf(SubBlock()).transit.inputs[Compose(client, Request::kAll, site).object][role]);
}

void RequestHf32(Client& client, bool enabled, int32_t rounding, Site site) {
  if (OnCube()) return SetHf32(enabled, rounding, site);
  if (HasTwoMasters(client)) return;
  Message message = Compose(client, Request::kHf32, site);
  message.hf32 = enabled, message.rounding = rounding;
  Send(client, message);
}

bool RequestIterate(Client& client, bool sync, bool accumulates, Site site) {
  RefuseForTwoMasters(client, "Iterate", site);
  // Without a workspace, a block stays in L0C until it is taken straight into UB.
  sync |= client.description->reachesUb && !client.workspace.address;
  if (SharesBoth(*client.description) && !SplitsResult(*client.description))
    Refuse(site, "has no Iterate when both inputs are shared", "call IterateAll");
  RequireTiling(client, "Iterate", site);
  const bool isFirst = client.sentVersion != client.job->version;
  if (isFirst) StartProduct(client, !sync);
  Message message = Compose(client, sync ? Request::kIterate : Request::kIterateAsync, site);
  if (client.iterated >= Engine::Iterations(*client.description, *client.job)) return false;
  ++client.iterated;
  if (!sync && !isFirst) return true;
  message.accumulates = accumulates;
  if (!sync) {
    RequireWorkspace(client, site);
    message.c = {client.workspace, 0, true};
    message.answer = Answer::kByParts;
  }
  Send(client, message);
  return true;
}

Operand AwaitBlock(Client& client, Site site) {
  return Skip(client.workspace,
              int64_t(AwaitPart(client, site)) * client.job->tiling.baseM * client.job->tiling.baseN);
}

void RequestBlock(Client& client, const Destination& c, uint32_t bytes, const PaddedRows* rows, bool waits,
                  Site site) {
  RefuseForTwoMasters(client, "GetTensorC", site);
  const bool toUb = c.tensor.space == Space::kUb;
  Destination ub = c;
  Operand gm;
  if (client.isAsync && toUb) {
    gm = AwaitBlock(client, site);
    bytes = std::min(bytes, client.job->tiling.baseM * client.job->tiling.baseN * Bytes(c.tensor.dtype));
    ub.sequential = true;
  } else {
    if (client.isAsync)
      Refuse(site, "cannot store the result of an asynchronous Iterate in GM",
             "take it into UB, or use the tensor that GetTensorC() returns");
    Message message = Compose(client, Request::kStore, site);
    message.c = ForServer(client, c, bytes, site);
    message.answer = waits || toUb ? Answer::kAtOnce : Answer::kNever;
    Send(client, message);
    if (message.answer == Answer::kAtOnce) AwaitAnswer(client, site);
    if (IsDirect(client, c)) return;
    gm = message.c.tensor;
  }
  if (!toUb) return;
  rows ? CopyRows(c.tensor, gm, *rows, site) : CopyToUb(client, ub, gm, bytes, site);
  if (waits) AwaitCopyToUb(site);
}

void RequestAll(Client& client, const Destination& c, uint32_t bytes, Answer answer, bool fake, Site site) {
  if (HasTwoMasters(client)) return IterateAllWithTwoMasters(client, c, answer, site);
  StartProduct(client, false);
  Message message = Compose(client, Request::kAll, site);
  message.isFake = fake;
  // CANN answers a fake message whether or not that was asked for.
  RequestWhole(client, message, c, bytes, fake && answer == Answer::kNever ? Answer::kLater : answer);
}

void RequestBatch(Client& client, const Batch& batch, uint32_t groups, const Destination& c, uint32_t bytes,
                  Answer answer, Site site) {
  RefuseForTwoMasters(client, "IterateBatch", site);
  if (groups && !client.description->config.isNBatch)
    Refuse(site, "has no IterateNBatch", "set isNBatch in its MatmulConfig");
  if (groups) RequireWorkspace(client, site);
  StartProduct(client, answer == Answer::kByParts);
  Message message = Compose(client, Request::kBatch, site);
  message.batch = batch, message.groups = groups;
  client.sequential = c.sequential;
  RequestWhole(client, message, c, bytes, answer);
}

// The matrices keep their layout in UB, so those of BSNGD and SBNGD leave gaps for the other groups.
Operand AwaitGroup(Client& client, uint32_t countA, uint32_t countB, const Operand* ub, Site site) {
  RequireTiling(client, "GetBatchTensorC", site);
  const Description& description = *client.description;
  const Job& job = *client.job;
  const int64_t results = std::max(countA, countB) / ProductsPerResult(description, job.tiling);
  const Axes axes = AxesOfC(job.tiling);
  const Operand gm = Skip(client.workspace, OffsetIn(description.c, axes, AwaitPart(client, site) * results));
  if (!ub) return gm;
  const uint32_t size = Bytes(gm.dtype), pitch = PitchOfC(description, job);
  const bool interleaves =
      description.c.layout == LayoutMode::BSNGD || description.c.layout == LayoutMode::SBNGD;
  if (description.c.format == CubeFormat::ND_ALIGN || interleaves) {
    const uint32_t width = job.plannedN, padded = Padded(width, PerBlock(gm.dtype));
    for (int64_t result = 0; result < results; ++result) {
      const int64_t offset = OffsetIn(description.c, axes, result);
      const PaddedRows rows{uint32_t(job.plannedM), width, client.sequential ? 0 : (pitch - width) * size,
                            (pitch - padded) * size / kBlockBytes};
      CopyRows(Skip(*ub, offset), Skip(gm, offset), rows, site);
    }
  } else {
    CopyCount(*ub, gm, results * job.plannedM * job.plannedN, site);
  }
  AwaitCopyToUb(site);
  return gm;
}

void AwaitAnswer(Client& client, Site site) {
  if (OnCube()) return;
  if (HasTwoMasters(client)) return WaitCrossFlag(client.index, site);
  AwaitLine(AnswerLine(Compose(client, Request::kAll, site).object), SubBlock(), site);
}

void AwaitCopyToUb(Site site) { Handshake(PIPE_MTE2, PIPE_V, site); }

// The server has ended every other kind of product by itself.
void RequestEnd(Client& client, Site site) {
  if (client.iterated && !client.isAsync) Send(client, Compose(client, Request::kEnd, site));
}

}  // namespace ascendtile::matmul
