// Where each NaN and overflow of a launch was made, and the reports of those that reach its outputs.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "machine/report.h"
#include "values/shadow.h"

namespace ascendtile {

// All of a few values; or of many, those that are furthest from zero.
struct Operands {
  static constexpr uint32_t kKept = 3;

  void Add(float value);

  float values[kKept] = {};
  uint32_t count = 0;
};

struct Origin {
  enum Kind : uint8_t {
    kInfinity,   // Made from finite values.
    kNan,        // Made from values of which none is a NaN.
    kSaturated,  // A conversion has made a finite value of `cause`.
    kInput,      // A NaN that a tensor held at the launch.
  };

  Kind kind;
  Party maker;
  Operand element = {};
  uint32_t region = 0;  // If the element is in GM.
  float value = 0;
  Operands operands = {};
  Tag cause = 0;
  // If scalar code made the value, only the calls on either side of it are known. This is the other one.
  std::optional<Site> neighbour = std::nullopt;
};

// What the blocks of a launch share.
class Origins {
 public:
  explicit Origins(const Stream& stream);

  Tag Add(const Origin& origin);
  Shadow& ShadowOf(uint32_t region) { return *regions_[region].shadow; }
  // Notes that elements with tags have been stored in a region.
  void NoteStore(uint32_t region, DType dtype) { regions_[region].stored = dtype; }

  // `kernel` is the line for the reports that blame no other.
  std::vector<Report> Conclude(Site kernel);

 private:
  struct RegionState {
    Shadow* shadow = nullptr;
    std::atomic<DType> stored = DType::kOther;
  };
  // The elements of outputs that come from one line by one way.
  struct Damage {
    Tag tag;
    uint32_t region;
    Operand first;
    uint64_t count = 0;
  };
  using Place = std::pair<int, std::string_view>;
  using Key = std::tuple<Origin::Kind, Place, Place, uint32_t>;

  const Origin& At(Tag tag) const { return origins_[tag - 1]; }
  const Origin& RootOf(Tag tag) const { return At(tag).cause ? RootOf(At(tag).cause) : At(tag); }
  void Survey(uint32_t region, std::map<Key, Damage>& damages);
  Remark Word(Site site, std::string text, const Operand& element, uint32_t region, int32_t subBlock) const;
  Remark Word(const Origin& origin) const;
  Report Describe(const Damage& damage, Site kernel) const;

  const Stream& stream_;
  std::list<Shadow> shadows_;  // Regions that overlap have the same one.
  std::vector<RegionState> regions_;
  std::mutex mutex_;
  std::deque<Origin> origins_;
  std::map<std::tuple<Origin::Kind, const char*, int, int32_t, int32_t>, Tag> standIns_;
};

}  // namespace ascendtile
