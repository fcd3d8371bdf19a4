// The cube core's loop: it takes messages from the two vector cores in turn, and runs each on its object.
#include "library/matmul/batch.h"
#include "library/matmul/engine.h"
#include "library/matmul/messages.h"
#include "machine/launch.h"

namespace ascendtile::matmul {
namespace {

// A vector core that was given no tiling knows only the shapes that it has set. The rest is the server's.
void CompleteTiling(Job& job, const Job& own) {
  if (job.tiling.baseM) return;
  const TCubeTiling given = std::exchange(job.tiling, own.tiling);
  for (const auto size : {&TCubeTiling::M, &TCubeTiling::N, &TCubeTiling::Ka, &TCubeTiling::Kb,
                          &TCubeTiling::singleCoreM, &TCubeTiling::singleCoreN, &TCubeTiling::singleCoreK}) {
    if (given.*size) job.tiling.*size = given.*size;
  }
  job.plannedM = own.plannedM, job.plannedN = own.plannedN, job.plannedK = own.plannedK;
}

class Server {
 public:
  Server(Client* const* clients, int count, Site site) : clients_(clients), count_(count), site_(site) {
    const Core& core = Core::Current();
    for (int from = 0; from < core.launch().shape().Of(PartnerOf(core.kind())); ++from) isOpen_[from] = true;
  }

  void Run() {
    while (isOpen_[0] || isOpen_[1]) {
      from_ = ChooseSender();
      AwaitLine(kMessageLine, from_, site_);
      std::deque<Message>& messages = MailboxOf(from_).messages;
      Core::Current().NoteChore("Matmul", Chore::kTakeMessage, site_);
      Handle(messages.front());
      messages.pop_front();
    }
  }

 private:
  // A vector core keeps the server while a product of its own is unfinished.
  int ChooseSender() const {
    if (!isOpen_[0] || !isOpen_[1]) return isOpen_[1];
    if (unfinished_) return from_;
    const int first = AwaitEitherLine(kMessageLine, !from_, site_);
    return TakesTurns(MailboxOf(first).messages.front()) && first == lastToShare_ ? !first : first;
  }

  // The vector cores alternate their products if these share one input, so that it is loaded once for both.
  bool TakesTurns(const Message& message) const {
    if (message.request != Request::kAll || message.object >= count_) return false;
    const Description& description = *clients_[message.object]->description;
    return description.inputs[kA].shared != description.inputs[kB].shared;
  }

  void Handle(Message& message) {
    switch (message.request) {
      case Request::kClose:
        isOpen_[from_] = false, unfinished_ = 0;
        return;
      case Request::kHf32:
        return SetHf32(message.hf32, message.rounding, message.site);
      case Request::kCopyToL1:
        Handshake(PIPE_MTE1, PIPE_MTE2, message.site);
        message.copy.Issue(message.site);
        return Handshake(PIPE_MTE2, PIPE_MTE1, message.site);
      case Request::kFence:
        Barrier(PIPE_ALL, message.site);
        return SignalLine(kFenceLine, from_, PIPE_FIX, message.site);
      default:
        return Compute(message);
    }
  }

  void Compute(Message& message) {
    const Site site = message.site;
    if (message.object >= count_) Refuse(site, "is not among the objects that the cube core has registered");
    const Client& client = *clients_[message.object];
    CompleteTiling(message.job, *client.job);
    const LibraryScope steps;
    Engine& engine = Engine::In(*client.engine, site);
    if (message.request != Request::kEnd) engine.Take(Distinguished(message.job)).SetRequester(from_);
    if (TakesTurns(message)) lastToShare_ = from_;
    if (AwaitsBoth(*client.description, message.request)) WaitCrossFlag(kBothReadyFlag, site);

    bool isUnfinished = false;
    if (message.request == Request::kIterate) {
      isUnfinished = engine.Iterate(message.accumulates, nullptr, site);
    } else if (message.request == Request::kStore) {
      engine.Store(message.c, site);
      isUnfinished = engine.HasMoreBlocks();
    } else if (message.request == Request::kIterateAsync) {
      IterateAsync(engine, message);
    } else if (message.request == Request::kAll && !message.isFake) {
      engine.IterateAll(message.c, site);
    } else if (message.request == Request::kBatch) {
      IterateGroups(engine, *client.description, message);
    }
    if (message.c.tensor.space == Space::kL1) Handshake(PIPE_FIX, PIPE_MTE1, site);
    if (message.answer == Answer::kAtOnce || message.answer == Answer::kLater) Reply(message);
    if (!isUnfinished && message.request != Request::kStore) engine.End(site);
    unfinished_ = (unfinished_ & ~(1 << message.object)) | isUnfinished << message.object;
  }

  // The two vector cores share an engine, so their versions must not be mistaken for each other.
  Job Distinguished(Job job) const {
    job.version = job.version * kVectorsPerBlock + from_;
    return job;
  }

  void Reply(const Message& message) {
    SignalLine(AnswerLine(message.object), from_, PIPE_FIX, message.site);
    if (SharesBoth(*clients_[message.object]->description) &&
        Core::Current().launch().shape().Of(PartnerOf(Core::Current().kind())) > 1)
      SignalLine(AnswerLine(message.object), 1, PIPE_FIX, message.site);
  }

  void Announce(const Message& message, int64_t done, int64_t parts) {
    if (message.answer == Answer::kByParts && (done < kAnnouncedParts || done == parts)) Reply(message);
  }

  void IterateAsync(Engine& engine, const Message& message) {
    const int64_t parts = Engine::Iterations(*clients_[message.object]->description, message.job);
    Destination c = message.c;
    for (int64_t done = 1; engine.Iterate(message.accumulates, nullptr, message.site); ++done) {
      engine.Store(c, message.site);
      Announce(message, done, parts);
      c.tensor = Skip(c.tensor, message.job.tiling.baseM * message.job.tiling.baseN);
    }
  }

  void IterateGroups(Engine& engine, const Description& description, const Message& message) {
    const Job whole = engine.job();
    const int64_t results = std::max(message.batch.counts[kA], message.batch.counts[kB]) /
                            ProductsPerResult(description, whole.tiling);
    for (int64_t group = 0; group < std::max(message.groups, 1u); ++group) {
      Job job = whole;
      for (const Side side : {kA, kB}) {
        job.inputs[side] = Skip(job.inputs[side], OffsetIn(description.inputs[side], AxesOf(job.tiling, side),
                                                           group * message.batch.counts[side]));
      }
      if (description.config.isBiasBatch)
        job.bias = Skip(job.bias, group * results * job.tiling.CLayoutInfoS2);
      Destination c = message.c;
      c.tensor = Skip(c.tensor, OffsetIn(description.c, AxesOfC(job.tiling), group * results));
      engine.Take(job).IterateBatch(message.batch, c, message.site);
      Announce(message, group + 1, message.groups);
    }
  }

  Client* const* clients_;
  int count_;
  Site site_;
  bool isOpen_[kVectorsPerBlock] = {};
  int from_ = 1, lastToShare_ = 1;
  uint32_t unfinished_ = 0;  // A bit for each object.
};

}  // namespace

void Serve(Client* const* clients, int count, Site site) { Server(clients, count, site).Run(); }

}  // namespace ascendtile::matmul
