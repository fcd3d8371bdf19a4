// Reads what `timing/recorder.cpp` writes.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "timing/recording.h"

namespace ascendtile {

// Reads numbers and texts from bytes. Past their end it gives zeros, and remembers that.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  bool AtEnd() const { return rest_.empty(); }
  bool HasOverrun() const { return hasOverrun_; }

  int64_t Number() {
    uint64_t coded = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const uint8_t byte = rest_.front();
      rest_.remove_prefix(1);
      coded |= uint64_t(byte & 0x7f) << shift;
      if (byte < 0x80) return int64_t(coded >> 1) ^ -int64_t(coded & 1);
    }
    return Overrun();
  }
  // A count of items that follow, each of which takes at least a byte.
  size_t Count() {
    const uint64_t count = Number();
    return count <= rest_.size() ? count : Overrun();
  }
  std::string_view Sized() {
    const size_t size = Count();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

 private:
  int Overrun() {
    hasOverrun_ = true, rest_ = {};
    return 0;
  }

  std::string_view rest_;
  bool hasOverrun_ = false;
};

// It refers to the bytes that it was given. Nothing but `format` may be used unless it `IsSound`.
class Recording {
 public:
  Recording(std::string_view bytes, const Arch& arch);
  // Whether it is whole, and every instruction lies within the tensors and this chip's memories.
  bool IsSound(const Chip& chip) const;

  // Returns false if the stream is damaged.
  template <typename Visit>
  bool ForEachInstruction(const CoreIdentity& core, Visit visit) const {
    Cursor cursor(streams_[core.block * kCoresPerBlock + core.index]);
    std::vector<Addresses> last(forms_.size());
    Instruction instruction("", PIPE_S, {});
    while (!cursor.AtEnd()) {
      if (!Read(cursor, last, instruction)) return false;
      visit(instruction);
    }
    return true;
  }

  uint64_t format = kRecordingFormat;
  int32_t blocks = 0;
  BlockShape shape;
  bool hasAutoSync = false;
  std::vector<Region> regions;

 private:
  void ReadHeading(Cursor& cursor);
  bool ReadForms(Cursor& cursor);
  bool ReadStreams(Cursor& cursor);
  bool Read(Cursor& cursor, std::vector<Addresses>& last, Instruction& instruction) const;
  bool IsWithinMemory(const Instruction& instruction, const Chip& chip) const;

  std::deque<std::string> texts_;
  std::vector<Instruction> forms_;
  std::vector<std::string_view> streams_;  // By block, and then by the core's index.
  bool isWhole_ = false;
};

}  // namespace ascendtile
