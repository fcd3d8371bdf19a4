// What a block's vector cores ask of the Matmul server on its cube core.
//
// CANN passes messages through the system workspace. Here they stay in the host's memory, and only their
// order is emulated: a message leaves through MTE3, behind the vector core's earlier stores, and an answer
// through FIX, behind the results.
#pragma once

#include <deque>

#include "ascendtile/library/matmul/client.h"
#include "library/matmul/common.h"
#include "machine/block.h"

namespace ascendtile::matmul {

enum class Request : uint8_t {
  kIterate,
  kIterateAsync,
  kStore,
  kAll,
  kBatch,
  kEnd,
  kHf32,
  kCopyToL1,
  kFence,
  kClose
};

struct Message {
  Request request;
  Site site;
  int32_t object = 0;
  Job job = {};
  Destination c = {};
  Answer answer = Answer::kNever;
  bool accumulates = false, isFake = false;
  Batch batch = {};
  uint32_t groups = 0;
  bool hf32 = false;
  int32_t rounding = 0;
  CopyRequest copy = {};
};

// The part of the system workspace through which a vector core passes its tensors in UB.
struct Transit {
  struct Range {
    uint32_t begin = 0, end = 0;
  };

  uint8_t* start = nullptr;
  uint32_t next = 0;
  Range inputs[kMaxObjects][5];  // These stay in use until they are set again.
};

struct Mailbox {
  std::deque<Message> messages;
  Transit transit;
};

inline Mailbox& MailboxOf(int subBlock) {
  struct Mailboxes {
    Mailbox of[kVectorsPerBlock];
  };
  return Core::Current().block().LibraryState<Mailboxes>().of[subBlock];
}

// The lines between the cores: one for messages, one to answer a fence, and one for each object's answers.
constexpr int kMessageLine = 0, kFenceLine = 1;
constexpr int AnswerLine(int object) { return 2 + object; }
static_assert(AnswerLine(kMaxObjects) <= kLines);

// With both inputs shared, or with two masters, both vector cores set this flag before a product.
constexpr int kBothReadyFlag = 9;
// An asynchronous call announces its first parts one by one, and all the rest at once.
constexpr int kAnnouncedParts = 14;

inline bool SharesBoth(const Description& description) {
  return description.inputs[kA].shared && description.inputs[kB].shared;
}

// Whether the server must know that the second vector core is ready too.
inline bool AwaitsBoth(const Description& description, Request request) {
  return SharesBoth(description) && (request == Request::kAll || request == Request::kStore);
}

// Serves the vector cores until each has closed its session.
void Serve(Client* const* clients, int count, Site site);

}  // namespace ascendtile::matmul
