#include "cann/operators/server.h"

#include <spawn.h>
#include <sys/socket.h>

#include <cstring>
#include <deque>
#include <mutex>

#include "cann/host/memory.h"
#include "cann/host/reporting.h"

extern char** environ;

namespace ascendtile::aclnn {
namespace {

// As `Step` in `serving.py`.
enum Step : uint64_t { kGone, kRead, kWrite, kReshape, kDone, kRefuse, kFail };

constexpr int kServerFile = 3;
constexpr const char* kStart =
    "import sys; sys.path[0] = sys.argv[1]; from ascendtile.projects.serving import serve; "
    "serve(3)";

[[noreturn]] void Lost(const Source& source, const std::string& cause) {
  Abort({ErrorKind::kToolchain,
         {{}, Format("cannot run %s with %s: %s", source.type, source.python, cause.c_str())},
         {},
         "if ascendtile has moved, build the program again"});
}

// The server ends when it finds the other end closed.
int Start(const Source& source) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) Lost(source, std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kServerFile);
  const char* command[] = {source.python, "-c", kStart, source.packages, nullptr};
  pid_t child;
  const int error =
      posix_spawn(&child, source.python, &actions, nullptr, const_cast<char**>(command), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error) Lost(source, std::strerror(error));
  return ends[0];
}

// A failure shows at the next read.
void Send(int socket, const void* data, size_t bytes) {
  for (const char* next = static_cast<const char*>(data); bytes;) {
    const ssize_t sent = send(socket, next, bytes, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) next += sent, bytes -= sent;
  }
}

ErrorKind KindNamed(const std::string& name) {
  for (int kind = 0; kind < kErrorKindCount; ++kind) {
    if (name == Name(ErrorKind(kind))) return ErrorKind(kind);
  }
  return ErrorKind::kInternal;
}

void RaiseSent(wire::Reader& reader) {
  std::deque<std::string> files;
  const auto remark = [&] {
    const std::string& file = files.emplace_back(reader.Text());
    return Remark{{file.empty() ? nullptr : file.c_str(), int(reader.Word())}, reader.Text()};
  };
  Report report{KindNamed(reader.Text()), remark()};
  for (uint64_t notes = reader.Word(); notes; --notes) report.notes.push_back(remark());
  report.remedy = reader.Text();
  Raise(report);
}

}  // namespace

Answer Ask(const Source& source, const Json& request) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static const int socket = Start(source);
  std::fflush(nullptr);
  Send(socket, (request.text() + "\n").data(), request.text().size() + 1);
  wire::Reader reader(socket);
  for (Answer answer;;) {
    switch (const uint64_t step = reader.Word()) {
      case kRead:
      case kWrite: {
        void* const memory = reinterpret_cast<void*>(reader.Word());
        const uint64_t bytes = reader.Word();
        step == kRead ? Send(socket, memory, bytes) : reader.Read(memory, bytes);
        // The server fetches all of a call's tensors, but sends back only the bytes that changed.
        MarkWritten(memory, bytes);
        break;
      }
      case kReshape: {
        const uint64_t tensor = reader.Word();
        answer.shapes[tensor] = reader.Words();
        break;
      }
      case kDone:
        answer.workspaceBytes = reader.Word();
        return answer;
      case kRefuse:
        return {Reject(ACLNN_ERR_PARAM_INVALID, reader.Text())};
      case kFail:
        RaiseSent(reader);
        return {ACLNN_ERR_PARAM_INVALID};
      default:
        Lost(source, "it ended without an answer");
    }
  }
}

}  // namespace ascendtile::aclnn
