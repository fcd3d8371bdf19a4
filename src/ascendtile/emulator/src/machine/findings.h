// What a launch reports without stopping: one report for each topic and pair of lines, with a count.
#pragma once

#include <map>
#include <string_view>
#include <tuple>

#include "machine/report.h"

namespace ascendtile {

class Findings {
 public:
  // Counts one more case. Calls `describe` for its report only if no lower block has had such a case, so that
  // the report does not depend on which thread was quicker.
  template <typename Describe>
  void Add(std::string_view topic, Site site, Site other, int32_t block, Describe describe) {
    Count(topic, site, other, {false, block}, describe);
  }

  // Like `Add`, for a case that cannot change the launch's result. If a case that can change it has the same
  // topic and lines, the report describes that case instead.
  template <typename Describe>
  void AddLatent(std::string_view topic, Site site, Site other, int32_t block, Describe describe) {
    Count(topic, site, other, {true, block}, [&] {
      Report report = describe();
      report.severity = Severity::kLatent;
      return report;
    });
  }

  // Like `Add`, for a case that was counted as latent and has turned out to matter.
  template <typename Describe>
  void Confirm(std::string_view topic, Site site, Site other, int32_t block, Describe describe) {
    Count(topic, site, other, {false, block}, describe, 0);
  }

  void Merge(Findings&& other) {
    for (auto& [key, theirs] : other.entries_) {
      Entry& entry = entries_[key];
      const uint64_t count = entry.count + theirs.count;
      if (!entry.count || theirs.rank < entry.rank) entry = std::move(theirs);
      entry.count = count;
    }
  }

  // Returns the reports in the order of their lines.
  std::vector<Report> Take() {
    std::vector<Report> reports;
    for (auto& [key, entry] : entries_) {
      entry.report.count = entry.count;
      entry.report.topic = std::get<2>(key);
      reports.push_back(std::move(entry.report));
    }
    return reports;
  }

 private:
  using Place = std::pair<int, std::string_view>;
  static Place PlaceOf(Site site) { return {site.line, site.file ? site.file : ""}; }

  using Rank = std::pair<bool, int32_t>;  // Whether the case is latent, and its block.

  template <typename Describe>
  void Count(std::string_view topic, Site site, Site other, Rank rank, Describe describe,
             uint64_t cases = 1) {
    const auto [low, high] = std::minmax({PlaceOf(site), PlaceOf(other)});
    Entry& entry = entries_[{low, high, topic}];
    if (!entry.count || rank < entry.rank) entry = {entry.count, rank, describe()};
    entry.count += cases;
  }

  struct Entry {
    uint64_t count = 0;
    Rank rank = {};
    Report report = {};
  };
  std::map<std::tuple<Place, Place, std::string_view>, Entry> entries_;
};

}  // namespace ascendtile
