// A core's scalar stores reach GM as whole lines of its private cache. Where two cores fill one line,
// whichever writes it back last wipes out the other's bytes.
#include "checker/gm_races.h"
#include "checker/race.h"

namespace ascendtile {
namespace {

// The bytes that one core stores to a line, and its last store.
struct Share {
  const GmAccess* last;
  uint64_t bytes;
};

class Lines {
 public:
  Lines(const Stream& stream, Findings& findings) : stream_(stream), findings_(findings) {}

  // A device aligns every allocation, so lines are counted from the region's start.
  uint64_t LineOf(const GmAccess& store) const {
    return store.entry->address - OffsetOf(store) % kCacheLineBytes;
  }

  void Check(const GmAccess* begin, const GmAccess* end) {
    const auto other = [&](const GmAccess& store) { return !store.SharesCoreWith(*begin); };
    if (std::none_of(begin, end, other)) return;
    shares_.clear();
    for (const GmAccess* store = begin; store != end; ++store)
      shares_[store->CoreKey()].bytes |= BytesOf(*store);
    // Cores that store the same bytes lose nothing by the line, and race only if their values differ.
    std::vector<Share*> recent;
    for (const GmAccess* store = begin; store != end; ++store) {
      Share& own = shares_[store->CoreKey()];
      const auto rival = std::find_if(recent.begin(), recent.end(), [&](const Share* share) {
        return share->bytes != own.bytes && !share->last->Precedes(*store);
      });
      if (rival != recent.end()) Report(*(*rival)->last, *store);
      if (!own.last && recent.size() < kCacheLineBytes) recent.push_back(&own);
      own.last = store;
    }
  }

 private:
  const Region& RegionOf(const GmAccess& store) const { return stream_.regions[store.form->region]; }
  uint64_t OffsetOf(const GmAccess& store) const { return store.entry->address - RegionOf(store).begin; }
  uint64_t BytesOf(const GmAccess& store) const {
    return LowBits(store.form->pattern.run) << OffsetOf(store) % kCacheLineBytes;
  }

  void Report(const GmAccess& first, const GmAccess& second) {
    findings_.Add("line", first.form->site, second.form->site, std::max(first.block, second.block), [&] {
      const int64_t offset = OffsetOf(second);
      return Describe({first.ToParty(stream_),
                       second.ToParty(stream_),
                       {TensorOf(second.form->site, RegionOf(second)), offset,
                        offset + int64_t(second.form->pattern.run)},
                       TensorOf(first.form->site, RegionOf(first)),
                       true});
    });
  }

  const Stream& stream_;
  Findings& findings_;
  std::map<uint32_t, Share> shares_;
};

}  // namespace

void FindFalseSharing(std::vector<GmAccess> stores, const Stream& stream, Findings& findings) {
  Lines lines(stream, findings);
  const auto before = [&](const GmAccess& a, const GmAccess& b) { return lines.LineOf(a) < lines.LineOf(b); };
  if (!std::is_sorted(stores.begin(), stores.end(), before))
    std::stable_sort(stores.begin(), stores.end(), before);
  const GmAccess* const end = stores.data() + stores.size();
  for (const GmAccess* first = stores.data(); first != end;) {
    const GmAccess* last =
        std::find_if(first, end, [&](const GmAccess& store) { return before(*first, store); });
    lines.Check(first, last);
    first = last;
  }
}

}  // namespace ascendtile
