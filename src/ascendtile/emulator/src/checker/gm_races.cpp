// Nearly every byte of GM is only read, or touched once. Bitmaps find the few other bytes, and only the
// accesses to those bytes are replayed against a history of each byte.
#include "checker/gm_races.h"

#include "checker/cache_lifetimes.h"
#include "checker/race.h"

namespace ascendtile {
namespace {

// More pipes than can be on the chip at once, and so more than any sync can join.
constexpr size_t kMaxHistory = 2 * kMaxCores;

// Regions that overlap, taken as one, and cut into the largest grains that no access splits.
struct Zone {
  uint64_t begin = 0, end = 0;
  uint32_t modes = 0;    // A bit for each `Mode` that occurs.
  uint64_t offsets = 0;  // Every bit of every boundary of an access.
  int shift = 0;
  Bitmap read{}, stored{}, added{}, contested{};

  bool CanRace() const { return modes != 1 << int(Mode::kAtomic) && modes > 1 << int(Mode::kRead); }
  uint64_t GrainOf(uint64_t address) const { return (address - begin) >> shift; }
  uint64_t GrainAfter(uint64_t address) const { return GrainOf(address - 1) + 1; }

  void Touch(uint64_t low, uint64_t high, Mode mode) {
    const uint64_t first = GrainOf(low), last = GrainAfter(high);
    Bitmap& own = mode == Mode::kRead ? read : mode == Mode::kAtomic ? added : stored;
    const auto overlaps = [&](const Bitmap& other) { return !other.IsUntouched() && other.Any(first, last); };
    if (overlaps(stored) || (&own != &read && overlaps(read)) || (&own != &added && overlaps(added)))
      contested.Assign(first, last, true);
    own.Assign(first, last, true);
  }
};

class Zones {
 public:
  Zones(const std::vector<const GmLog*>& logs, const Stream& stream) {
    const LineMap lines(stream);
    for (uint32_t region = 0; region < stream.regionCount; ++region) {
      const auto [begin, end] = lines.GroupOf(region);
      ofRegion_.push_back(&zones_.try_emplace(begin, Zone{begin, end}).first->second);
    }
    for (const GmLog* log : logs) Survey(*log);
    for (auto& [begin, zone] : zones_) {
      if (!zone.CanRace()) continue;
      zone.shift = __builtin_ctzll(zone.offsets | uint64_t(1) << 30);
      for (Bitmap* bitmap : {&zone.read, &zone.stored, &zone.added, &zone.contested})
        *bitmap = Bitmap(zone.GrainOf(zone.end) + 1);
    }
  }

  Zone& Of(const GmLog::Form& form) { return *ofRegion_[form.region]; }
  bool AnyContested() const {
    return std::any_of(zones_.begin(), zones_.end(),
                       [](const auto& zone) { return !zone.second.contested.IsUntouched(); });
  }

 private:
  void Survey(const GmLog& log) {
    for (const GmLog::Form& form : log.forms()) {
      if (GmLog::IsCacheCall(form)) continue;
      Zone& zone = Of(form);
      zone.modes |= 1 << int(form.mode);
      zone.offsets |= form.pattern.run;
      for (const Axis axis : form.pattern.axes) zone.offsets |= axis.stride;
    }
    for (const GmLog::Entry& entry : log.entries()) {
      const GmLog::Form& form = log.FormOf(entry);
      Of(form).offsets |=
          (entry.address - Of(form).begin) | (GmLog::IsSeries(form) ? entry.series.stride : 0);
    }
  }

  std::map<uint64_t, Zone> zones_;  // By their start.
  std::vector<Zone*> ofRegion_;
};

class Replay {
 public:
  Replay(const Stream& stream, Findings& findings) : stream_(stream), findings_(findings) {}

  void Touch(const GmAccess& access, uint64_t begin, uint64_t end) {
    histories_.Update(begin, end, [&](uint64_t low, uint64_t high, History& history) {
      Compare(access, history, low, high);
      Remember(access, history);
    });
  }

  // An access counts once against each line, however many of their bytes overlap.
  void Finish(const GmAccess& access, const Zone& zone) {
    for (const Conflict& conflict : conflicts_) {
      // The same two lines may also race within a core, which needs another fix.
      const char* topic = access.SharesCoreWith(conflict.earlier) ? "race" : "cores";
      const Site site = access.form->site, other = conflict.earlier.form->site;
      const int32_t block = std::max(access.block, conflict.earlier.block);
      const auto describe = [&] { return Describe(RaceOf(access, conflict)); };
      if (IsDiscarded(access, conflict, zone)) {
        findings_.AddLatent(topic, site, other, block, describe);
      } else {
        findings_.Add(topic, site, other, block, describe);
      }
    }
    conflicts_.clear();
  }

 private:
  // The last read, store and atomic update of some bytes by each pipe of each block.
  struct Mark {
    GmAccess last;
    const GmLog::Entry* first;
  };
  using History = std::vector<Mark>;

  struct Conflict {
    GmAccess earlier;
    uint64_t begin, end;
    bool readComesFirst;
  };

  // Whether the bytes lie in a workspace, and nothing ever reads them.
  bool IsDiscarded(const GmAccess& access, const Conflict& conflict, const Zone& zone) const {
    return stream_.regions[access.form->region].contents == Contents::kFreshWorkspace &&
           !zone.read.Any(zone.GrainOf(conflict.begin), zone.GrainAfter(conflict.end));
  }

  void Compare(const GmAccess& access, const History& history, uint64_t begin, uint64_t end) {
    const Mode mode = access.form->mode;
    for (const Mark& mark : history) {
      const GmAccess& earlier = mark.last;
      if (mode == earlier.form->mode && (mode == Mode::kRead || mode == Mode::kAtomic)) continue;
      if (earlier.entry == access.entry || earlier.Precedes(access) || AreIdenticalStores(earlier, access))
        continue;
      const bool reads = mode == Mode::kRead;
      const GmAccess &read = reads ? access : earlier, &store = reads ? earlier : access;
      if (read.form->mode == Mode::kRead && FollowsIdenticalStore(read, store, history)) continue;
      const auto same = std::find_if(conflicts_.begin(), conflicts_.end(), [&](const Conflict& conflict) {
        return conflict.earlier.form->site == earlier.form->site;
      });
      if (same == conflicts_.end()) {
        conflicts_.push_back({earlier, begin, end, FollowsAnyStore(read, history)});
      } else if (same->earlier.entry == earlier.entry) {
        same->begin = std::min(same->begin, begin);
        same->end = std::max(same->end, end);
      }
    }
  }

  // Whether the read has waited for another core's store of the very same bytes.
  static bool FollowsIdenticalStore(const GmAccess& read, const GmAccess& store, const History& history) {
    return std::any_of(history.begin(), history.end(), [&](const Mark& mark) {
      return !mark.last.SharesCoreWith(store) && AreIdenticalStores(mark.last, store) &&
             mark.last.Precedes(read);
    });
  }

  // A read that has waited for some store is meant to get that store's data, so the racing store is the one
  // that comes too early.
  static bool FollowsAnyStore(const GmAccess& read, const History& history) {
    return std::any_of(history.begin(), history.end(), [&](const Mark& mark) {
      const GmAccess first{mark.last.log, mark.first, mark.last.form, mark.last.block};
      return Writes(first.form->mode) && first.Precedes(read);
    });
  }

  static void Remember(const GmAccess& access, History& history) {
    const auto own = std::find_if(history.begin(), history.end(), [&](const Mark& mark) {
      return mark.last.block == access.block && mark.last.form->agent == access.form->agent &&
             mark.last.form->mode == access.form->mode;
    });
    if (own != history.end()) {
      own->last = access;
      return;
    }
    if (history.size() == kMaxHistory) {
      const auto alike = [&](const Mark& mark) { return mark.last.form->mode == access.form->mode; };
      const auto newestAlike = std::find_if(history.rbegin(), history.rend() - 1, alike);
      history.erase(newestAlike.base() - 1);
    }
    history.push_back({access, access.entry});
  }

  Race RaceOf(const GmAccess& access, const Conflict& conflict) const {
    GmAccess first = conflict.earlier, second = access;
    const bool firstReads = first.form->mode == Mode::kRead, secondReads = second.form->mode == Mode::kRead;
    if (first.SharesCoreWith(second) ? first.entry->serial > second.entry->serial
                                     : firstReads != secondReads && firstReads != conflict.readComesFirst) {
      std::swap(first, second);
    }
    const Region& region = stream_.regions[second.form->region];
    return {first.ToParty(stream_),
            second.ToParty(stream_),
            {TensorOf(second.form->site, region), int64_t(conflict.begin - region.begin),
             int64_t(conflict.end - region.begin)},
            TensorOf(first.form->site, stream_.regions[first.form->region])};
  }

  const Stream& stream_;
  Findings& findings_;
  Intervals<History> histories_;
  std::vector<Conflict> conflicts_;
};

}  // namespace

bool AreIdenticalStores(const GmAccess& a, const GmAccess& b) {
  return a.form->mode == Mode::kWrite && b.form->mode == Mode::kWrite &&
         a.entry->address == b.entry->address && a.entry->contents == b.entry->contents &&
         a.form->pattern == b.form->pattern;
}

bool GmAccess::Precedes(const GmAccess& later) const {
  if (block != later.block) {
    const Clock* known = later.log->GridClockOf(*later.entry).Find(block);
    return known && known->at[form->agent] >= entry->epoch;
  }
  // Only SIMT functions reach GM from the vector pipe, and it runs them in order.
  if (form->pipe == PIPE_V && form->agent == later.form->agent) return entry->serial < later.entry->serial;
  const bool otherPipe = core() == later.core() && form->agent != later.form->agent;
  const int lane = otherPipe ? LaneOf(form->agent, form->pipe, Writes(form->mode)) : form->agent;
  return later.log->ClockOf(*later.entry).at[lane] >= entry->epoch;
}

Party GmAccess::ToParty(const Stream& stream) const {
  const CoreIdentity identity{
      &KindOfCore(ArchOf(stream.chip), core()), core(), block, 0, SubBlockOfCore(core()), 0};
  return {form->site, form->name, form->pipe, form->mode, identity, entry->serial};
}

void FindGmRaces(const std::vector<const GmLog*>& logs, const Stream& stream, const Intervals<bool>& signals,
                 Findings& findings) {
  Zones zones(logs, stream);
  std::vector<GmAccess> cachedStores;
  ForEachAccess(logs, [&](const GmAccess& access) {
    Zone& zone = zones.Of(*access.form);
    if (!zone.CanRace()) return;
    if (access.form->cached && Writes(access.form->mode)) cachedStores.push_back(access);
    ForEachRange(access, stream,
                 [&](uint64_t begin, uint64_t end) { zone.Touch(begin, end, access.form->mode); });
  });
  if (zones.AnyContested()) {
    Replay replay(stream, findings);
    ForEachAccess(logs, [&](const GmAccess& access) {
      const Zone& zone = zones.Of(*access.form);
      if (zone.contested.IsUntouched()) return;
      ForEachRange(access, stream, [&](uint64_t begin, uint64_t end) {
        if (!zone.contested.Any(zone.GrainOf(begin), zone.GrainAfter(end))) return;
        signals.ForEach(begin, end, [&](uint64_t low, uint64_t high, bool) {
          if (begin < low) replay.Touch(access, begin, low);
          begin = high;
        });
        if (begin < end) replay.Touch(access, begin, end);
      });
      replay.Finish(access, zone);
    });
  }
  FindFalseSharing(std::move(cachedStores), stream, findings);
}

}  // namespace ascendtile
