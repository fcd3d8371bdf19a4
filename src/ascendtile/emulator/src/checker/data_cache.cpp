// The emulator's scalar accesses reach GM at once. On the chip they work on a private copy of a 64-byte
// line, which is read from GM when it is first touched, and written back whole when it is flushed.
//
// Nearly every line is only read, or belongs to one cache. The few that are shared are replayed one at a
// time, in an order in which their accesses could have run.
#include "checker/cache_lifetimes.h"
#include "checker/race.h"

namespace ascendtile {
namespace {

// What an access does to one line.
struct Touch {
  GmAccess access;
  uint64_t bytes;                     // A bit for each.
  CacheLifetime* lifetime = nullptr;  // Null if the access bypasses the cache.
  bool isSignal = false;  // A write that a poll sees, or that is flushed together with such a write.

  bool IsCachedBy(const GmAccess& other) const { return lifetime && access.SharesCoreWith(other); }
};

// Like `Precedes`, but also exact between two accesses of one scalar pipe.
bool IsBefore(const GmAccess& first, const GmAccess& second) {
  const bool onePipe =
      first.SharesCoreWith(second) && first.form->pipe == PIPE_S && second.form->pipe == PIPE_S;
  return onePipe ? first.entry->serial < second.entry->serial : first.Precedes(second);
}

// Whether a write is in GM by the time of `later`. A poll that saw a signal proves that the signal reached
// GM.
bool HasLanded(const Touch& write, const GmAccess& later) {
  if (!write.lifetime) return write.isSignal || IsBefore(write.access, later);
  if (write.isSignal) return IsBefore(write.access, later);
  return write.lifetime->flush && IsBefore(*write.lifetime->flush, later);
}

// Whether the cached line that `access` uses holds what was written.
bool IsInLine(const Touch& write, const CacheLifetime& lifetime, const GmAccess& access) {
  return write.IsCachedBy(access) || HasLanded(write, write.isSignal ? access : lifetime.load);
}

bool IsVisible(const Touch& write, const Touch& read) {
  return read.lifetime ? IsInLine(write, *read.lifetime, read.access) : HasLanded(write, read.access);
}

class Reporter {
 public:
  Reporter(const Stream& stream, Findings& findings) : stream_(stream), findings_(findings) {}
  void SetLine(uint64_t line) { line_ = line; }

  void Unflushed(const Touch& store, const Touch& read, uint64_t bytes) {
    findings_.Add("cache", store.access.form->site, read.access.form->site,
                  std::max(store.access.block, read.access.block), [&] {
                    return Describe(store.access, bytes, "which may stay in this core's data cache",
                                    read.access, "and may get the old value", kFlushStore);
                  });
  }

  // The poll passes all the same, unless the storing core waits for the polling one.
  void LateSignal(const Touch& store, const Touch& poll, uint64_t bytes) {
    findings_.AddLatent("cache", store.access.form->site, poll.access.form->site, poll.access.block, [&] {
      return Describe(store.access, bytes, "which may stay in this core's data cache", poll.access,
                      "and waits until that core ends", kFlushStore);
    });
  }

  void Stale(const Touch& read, const Touch& write, uint64_t bytes) {
    findings_.Add("cache", read.access.form->site, write.access.form->site, read.access.block, [&] {
      Report report = Describe(read.access, bytes, "which may be stale in this core's data cache",
                               write.access, "and the cached line does not follow",
                               "put DataCacheCleanAndInvalid between the write and this line, or read with "
                               "ReadGmByPassDCache");
      return NotingLoad(std::move(report), read.access, *read.lifetime);
    });
  }

  void WrittenBack(const CacheLifetime& lifetime, const Touch& write) {
    const GmAccess& store = *lifetime.lastStore;
    findings_.Add(
        "cache", store.form->site, write.access.form->site, std::max(store.block, write.access.block), [&] {
          Report report =
              Describe(store, lifetime.stored, "in a 64-byte cache line that is later written back whole",
                       write.access, "and the stale line may wipe that out",
                       "put DataCacheCleanAndInvalid between the two writes, on each core that has "
                       "touched the line; or give each writer whole 64-byte lines");
          return NotingLoad(std::move(report), store, lifetime);
        });
  }

 private:
  static constexpr const char* kFlushStore =
      "put DataCacheCleanAndInvalid after this line and before the sync, or store with WriteGmByPassDCache";

  Report Describe(const GmAccess& access, uint64_t bytes, const char* harm, const GmAccess& other,
                  const char* effect, const char* remedy) const {
    const Region& region = stream_.regions[access.form->region];
    const Party here = access.ToParty(stream_), there = other.ToParty(stream_);
    const int64_t offset = line_ - region.begin;
    const ByteRange range{TensorOf(here.site, region), offset + __builtin_ctzll(bytes),
                          offset + 64 - __builtin_clzll(bytes)};
    const Remark cause = range.Word(here.name, Verb(here.mode), Format(", %s", harm));
    const std::string where =
        access.SharesCoreWith(other) ? Format("pipe %s", Name(there.pipe)) : Name(there.core);
    const Remark note{there.site, Format("%s on %s %s %s here, %s", there.name, where.c_str(),
                                         Verb(there.mode), stream_.regions[other.form->region].name, effect)};
    return {ErrorKind::kRace, cause, {note, On(here.core)}, remedy, Severity::kUndefined,
            {here, there},    range};
  }

  static Report NotingLoad(Report report, const GmAccess& access, const CacheLifetime& lifetime) {
    const GmLog::Form& load = *lifetime.load.form;
    if (!(load.site == access.form->site))
      report.notes.insert(report.notes.end() - 1, {load.site, Format("%s caches the line here", load.name)});
    return report;
  }

  const Stream& stream_;
  Findings& findings_;
  uint64_t line_ = 0;
};

// Accesses that nothing orders, and that overlap in some byte, are left to the search for races.
class LineReplay {
 public:
  LineReplay(const CacheCalls& calls, Reporter& reporter) : calls_(calls), reporter_(reporter) {}

  void Run(uint64_t line, std::vector<Touch>& touches) {
    reporter_.SetLine(line);
    FindLifetimes(line, touches);
    for (const Touch& touch : touches) {
      if (Reads(touch.access.form->mode)) Read(touch);
      if (Writes(touch.access.form->mode)) Write(touch);
    }
  }

 private:
  // The writes that gave some bytes their present value. Several cores may have stored the same.
  struct Layer {
    uint64_t bytes;
    std::vector<const Touch*> writes;
  };

  void FindLifetimes(uint64_t line, std::vector<Touch>& touches) {
    uint64_t polled = 0;
    for (Touch& touch : touches) {
      const GmAccess& access = touch.access;
      if (access.form->learns) polled |= touch.bytes;
      if (!access.form->cached) continue;
      const GmAccess* flush = calls_.FlushAfter(access, line);
      const auto [found, isNew] =
          lifetimes_.try_emplace({access.CoreKey(), flush}, CacheLifetime{access, flush});
      CacheLifetime& lifetime = *(touch.lifetime = &found->second);
      if (isNew) lifetime.load = calls_.LoadFor(access, line);
      if (Writes(access.form->mode)) lifetime.stored |= touch.bytes, lifetime.lastStore = &access;
    }
    for (Touch& touch : touches)
      touch.isSignal = polled & (touch.lifetime ? touch.lifetime->stored : touch.bytes);
  }

  void Read(const Touch& read) {
    for (const Layer& layer : layers_) {
      if (const uint64_t bytes = layer.bytes & read.bytes) Read(read, layer, bytes);
    }
    if (read.lifetime) read.lifetime->read |= read.bytes;
  }

  void Read(const Touch& read, const Layer& layer, uint64_t bytes) {
    const auto& writes = layer.writes;
    if (read.access.form->learns) CheckPoll(read, *writes.front(), bytes);
    if (std::any_of(writes.begin(), writes.end(),
                    [&](const Touch* write) { return IsVisible(*write, read); }))
      return;
    const auto awaited = std::find_if(writes.begin(), writes.end(), [&](const Touch* write) {
      return IsBefore(write->access, read.access);
    });
    if (awaited == writes.end()) return;
    if (HasLanded(**awaited, read.access)) return reporter_.Stale(read, **awaited, bytes);
    reporter_.Unflushed(**awaited, read, bytes);
  }

  // A signal must leave its writer's cache, and a loop that waits for the signal must not read it from its
  // own cache.
  void CheckPoll(const Touch& poll, const Touch& signal, uint64_t bytes) {
    if (signal.access.SharesCoreWith(poll.access)) return;
    if (poll.lifetime && (poll.lifetime->read & bytes)) return reporter_.Stale(poll, signal, bytes);
    const GmAccess* flush = signal.lifetime ? signal.lifetime->flush : nullptr;
    if (!flush || !IsBefore(signal.access, poll.access)) return;
    if (IsBefore(poll.access, *flush)) return reporter_.Unflushed(signal, poll, bytes);
    if (flush->form->name == GmLog::kKernelEnd) reporter_.LateSignal(signal, poll, bytes);
  }

  void Write(const Touch& write) {
    const Layer& own = Lay(write);
    for (const CacheLifetime* lifetime : dirty_) {
      if (!lifetime->flush || !IsBefore(*lifetime->flush, write.access))
        CheckWriteBack(*lifetime, own, write);
    }
    if (!write.lifetime || write.lifetime->lastStore != &write.access) return;
    for (const Layer& layer : layers_) CheckWriteBack(*write.lifetime, layer, *layer.writes.back());
    NoteDirty(*write.lifetime);
  }

  Layer& Lay(const Touch& write) {
    for (Layer& layer : layers_) {
      if (layer.bytes != write.bytes || !AreIdenticalStores(layer.writes.front()->access, write.access))
        continue;
      const auto alike = [&](const Touch* other) {
        return other->access.SharesCoreWith(write.access) && !other->lifetime == !write.lifetime;
      };
      if (layer.writes.size() < kMaxCores && std::none_of(layer.writes.begin(), layer.writes.end(), alike))
        layer.writes.push_back(&write);
      return layer;
    }
    for (Layer& layer : layers_) layer.bytes &= ~write.bytes;
    const auto isHidden = [](const Layer& layer) { return !layer.bytes; };
    layers_.erase(std::remove_if(layers_.begin(), layers_.end(), isHidden), layers_.end());
    return layers_.emplace_back(Layer{write.bytes, {&write}});
  }

  // The line may be written back after `write`, so it must hold the values that `write` stored.
  void CheckWriteBack(const CacheLifetime& lifetime, const Layer& layer, const Touch& write) {
    const GmAccess& store = *lifetime.lastStore;
    const auto isHeld = [&](const Touch* other) {
      return IsInLine(*other, lifetime, store) || (other->isSignal && IsBefore(store, other->access));
    };
    if (write.IsCachedBy(store) || std::any_of(layer.writes.begin(), layer.writes.end(), isHeld)) return;
    const bool ordered = IsBefore(write.access, store) || IsBefore(store, write.access);
    // Stores by two caches that nothing orders are left to `FindFalseSharing`.
    if (ordered || !(write.lifetime || (layer.bytes & lifetime.stored)))
      reporter_.WrittenBack(lifetime, write);
  }

  // A core's last flush comes after its other flushes, so only its last dirty lifetime is kept.
  void NoteDirty(const CacheLifetime& lifetime) {
    const auto own = std::find_if(dirty_.begin(), dirty_.end(), [&](const CacheLifetime* other) {
      return other->load.SharesCoreWith(lifetime.load);
    });
    if (own != dirty_.end()) dirty_.erase(own);
    if (dirty_.size() < kMaxCores) dirty_.push_back(&lifetime);
  }

  const CacheCalls& calls_;
  Reporter& reporter_;
  std::map<std::pair<uint32_t, const GmAccess*>, CacheLifetime> lifetimes_;  // By core and flush.
  std::vector<Layer> layers_;
  std::vector<const CacheLifetime*> dirty_;  // The lifetimes whose last store has been replayed.
};

// Finds the lines that are written, and that one cache shares with another or with a copy.
class SharedLines {
 public:
  SharedLines(const std::vector<const GmLog*>& logs, const Stream& stream, const LineMap& lines)
      : stream_(stream), lines_(lines), ofRegion_(stream.regionCount) {
    std::map<uint64_t, uint8_t> uses;
    for (const GmLog* log : logs) {
      for (const GmLog::Form& form : log->forms()) {
        if (!GmLog::IsCacheCall(form)) uses[lines.GroupOf(form.region).begin] |= UseOf(form);
      }
    }
    for (uint32_t region = 0; region < stream.regionCount; ++region) {
      const auto [begin, end] = lines.GroupOf(region);
      if (uses[begin] != (kCached | kWritten)) continue;
      Zeroed<State>& states = states_[begin];
      if (!states) states = MakeZeroed<State>((end - begin) / kCacheLineBytes + 1);
      ofRegion_[region] = states.get();
    }
    if (!states_.empty()) ForEachAccess(logs, [&](const GmAccess& access) { Survey(access); });
  }

  bool IsEmpty() const { return isEmpty_; }

  // Calls `visit(line, bytes)` for the shared lines that an access touches.
  template <typename Visit>
  void ForEachShared(const GmAccess& access, Visit visit) const {
    ForEachLine(access, [&](State& state, uint64_t line, uint64_t bytes) {
      if (state.uses == kAll) visit(line, bytes);
    });
  }

 private:
  enum Use : uint8_t { kCached = 1, kWritten = 2, kSeveral = 4, kAll = 7 };
  struct State {
    uint32_t user : 24, uses : 8;
  };
  static constexpr uint32_t kNoCache = (1 << 24) - 1;

  static uint8_t UseOf(const GmLog::Form& form) {
    return (form.cached ? kCached : 0) | (Writes(form.mode) ? kWritten : 0);
  }

  void Survey(const GmAccess& access) {
    const uint32_t user = access.form->cached ? access.CoreKey() + 1 : kNoCache;
    ForEachLine(access, [&](State& state, uint64_t, uint64_t) {
      state.uses |= UseOf(*access.form);
      if (state.user && state.user != user) state.uses |= kSeveral;
      state.user = user;
      isEmpty_ &= state.uses != kAll;
    });
  }

  template <typename Visit>
  void ForEachLine(const GmAccess& access, Visit visit) const {
    const uint32_t region = access.form->region;
    if (!ofRegion_[region]) return;
    ForEachRange(access, stream_, [&](uint64_t begin, uint64_t end) {
      for (uint64_t line = lines_.LineOf(region, begin); line < end; line += kCacheLineBytes) {
        const uint64_t below = LowBits(std::max(begin, line) - line);
        visit(ofRegion_[region][(line - lines_.GroupOf(region).begin) / kCacheLineBytes], line,
              LowBits(end - line) & ~below);
      }
    });
  }

  const Stream& stream_;
  const LineMap& lines_;
  std::map<uint64_t, Zeroed<State>> states_;  // A state for each line, by the start of its region group.
  std::vector<State*> ofRegion_;              // Null where no line can be shared.
  bool isEmpty_ = true;
};

}  // namespace

void FindCacheFaults(const std::vector<const GmLog*>& logs, const Stream& stream, Findings& findings) {
  const LineMap lines(stream);
  const SharedLines shared(logs, stream, lines);
  if (shared.IsEmpty()) return;
  std::map<uint64_t, std::vector<Touch>> touches;
  ForEachAccess(logs, [&](const GmAccess& access) {
    shared.ForEachShared(access, [&](uint64_t line, uint64_t bytes) {
      std::vector<Touch>& known = touches[line];
      if (known.empty() || known.back().access.entry != access.entry) known.push_back({access, 0});
      known.back().bytes |= bytes;
    });
  });
  const CacheCalls calls(logs, lines);
  Reporter reporter(stream, findings);
  for (auto& [line, all] : touches) LineReplay(calls, reporter).Run(line, all);
}

}  // namespace ascendtile
