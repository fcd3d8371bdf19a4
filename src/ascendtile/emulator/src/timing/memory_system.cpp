#include "timing/memory_system.h"

#include "machine/tail_padding.h"

namespace ascendtile {
namespace {

std::vector<uint64_t> LayOut(const Stream& stream) {
  std::vector<uint64_t> bases{0};
  for (uint32_t index = 0; index < stream.regionCount; ++index)
    bases.push_back(
        bases.back() +
        RoundUp(stream.regions[index].bytes + PaddingOf(stream, stream.regions[index]), kLineBytes));
  return bases;
}

// A bit for each sector of a line that the bytes from `begin` to `end` of it touch.
uint32_t SectorsOf(uint32_t begin, uint32_t end) {
  return (1u << CeilDiv(end, kSectorBytes)) - (1u << begin / kSectorBytes);
}

}  // namespace

void Traffic::operator+=(const Traffic& other) {
  bytes += other.bytes;
  runs += other.runs;
  misalignedBytes += other.misalignedBytes;
  bypassedBytes += other.bypassedBytes;
  missedBytes += other.missedBytes;
  newBytes += other.newBytes;
  writtenBackBytes += other.writtenBackBytes;
  sharedLineCopies += other.sharedLineCopies;
}

MemorySystem::MemorySystem(const Stream& stream)
    : stream_(stream),
      costs_(stream.chip.costs),
      cyclesPerNs_(stream.chip.megahertz / 1000.0),
      l2Latency_(costs_.l2LatencyNs * cyclesPerNs_),
      hbmLatency_(costs_.hbmLatencyNs * cyclesPerNs_),
      l2Rate_(costs_.l2BytesPerNs / cyclesPerNs_),
      hbmRate_(costs_.hbmBytesPerNs * costs_.hbmEfficiency / cyclesPerNs_),
      bases_(LayOut(stream)),
      l2_(bases_.back() / kLineBytes, costs_.l2Bytes / kLineBytes),
      tensors_(stream.regionCount) {}

std::optional<uint64_t> MemorySystem::AddressOf(uint64_t hostAddress) const {
  for (uint32_t index = 0; index < stream_.regionCount; ++index) {
    const uint64_t offset = hostAddress - stream_.regions[index].begin;
    if (offset < stream_.regions[index].bytes) return bases_[index] + offset;
  }
  return std::nullopt;
}

// A run makes one request for each line. A run that starts inside a sector moves its lines whole.
void MemorySystem::Request(uint64_t begin, uint64_t bytes, const Access& access, Requests& requests,
                           Traffic& traffic) {
  const bool isAligned = begin % kSectorBytes == 0, writes = Writes(access.mode);
  ++traffic.runs;
  traffic.bytes += bytes;
  traffic.misalignedBytes += isAligned ? 0 : bytes;
  for (uint64_t at = begin, end = begin + bytes; at < end;) {
    const uint64_t line = at / kLineBytes, stop = std::min(end, (line + 1) * kLineBytes);
    const uint32_t sectors = SectorsOf(at % kLineBytes, stop - line * kLineBytes);
    access.operand.bypassesL2 ? l2_.Bypass(line, sectors, requests.effect)
                              : l2_.Touch(line, sectors, writes, requests.effect);
    ++requests.count;
    requests.bytes += isAligned ? RoundUp(stop - at, kSectorBytes) : kLineBytes;
    at = stop;
  }
}

Transfer MemorySystem::Plan(const Access& access, Traffic& lineTraffic) {
  const uint64_t address = AddressOf(access);
  const bool bypasses = access.operand.bypassesL2, reads = Reads(access.mode);
  Requests requests;
  Traffic traffic;
  // Runs that follow each other in GM move as one.
  Span pending{int64_t(address), int64_t(address)};
  ForEachSpan(access.pattern, address, [&](Span span) {
    if (span.begin != pending.end) {
      Request(pending.begin, pending.size(), access, requests, traffic);
      pending.begin = span.begin;
    }
    pending.end = span.end;
  });
  Request(pending.begin, pending.size(), access, requests, traffic);
  if (!traffic.bytes) return {};

  const double absent = std::min(1.0, double(requests.effect.missingSectors * kSectorBytes) / traffic.bytes);
  const double missed = bypasses ? 1 : reads ? absent : 0;
  traffic.bypassedBytes = bypasses ? traffic.bytes : 0;
  traffic.missedBytes = reads ? missed * traffic.bytes : 0;
  traffic.newBytes = requests.effect.newSectors * kSectorBytes;
  traffic.writtenBackBytes = requests.effect.evictedDirtyLines * kLineBytes;
  lineTraffic += traffic;
  (access.mode == Mode::kRead ? tensors_[access.region].read : tensors_[access.region].written) += traffic;

  const double moved = bypasses ? std::max<double>(requests.bytes, requests.count * costs_.bypassRequestBytes)
                                : missed * requests.bytes;
  const double shortfall = std::max(0.0, 1 - traffic.bytes / costs_.fullRateBytes);
  Transfer transfer;
  transfer.sending = std::max(costs_.copyCycles, requests.count * costs_.requestCycles);
  transfer.l2 = bypasses ? 0 : requests.bytes / l2Rate_;
  transfer.hbm =
      (moved * (1 + costs_.shortCopyCost * shortfall) + traffic.writtenBackBytes * costs_.writeBackCost) /
      hbmRate_;
  transfer.latency = missed > 0 ? hbmLatency_ : l2Latency_;
  transfer.hbmIfShared = bypasses ? requests.count * costs_.sharedLineCycles : 0;
  transfer.firstLine = address / kLineBytes;
  return transfer;
}

double MemorySystem::Serve(const Transfer& transfer, double start, const void* core, Traffic& traffic) {
  Reader& reader = readers_[transfer.firstLine % std::size(readers_)];
  const bool shares = transfer.hbmIfShared && reader.line == transfer.firstLine && reader.core != core &&
                      reader.until > start;
  traffic.sharedLineCopies += shares;
  const double hbm = std::max(transfer.hbm, shares ? transfer.hbmIfShared : 0);
  const double served = std::max(
      {start + transfer.sending, l2Port_.Serve(start, transfer.l2, core), hbmPort_.Serve(start, hbm, core)});
  if (transfer.hbmIfShared) reader = {transfer.firstLine, core, served};
  return served;
}

double MemorySystem::Port::Serve(double start, double cycles, const void* core) {
  if (!cycles) return start;
  onlyUser = start >= freeAt || onlyUser == core ? core : nullptr;
  freeAt = std::max(freeAt, start) + cycles;
  busy += cycles;
  return onlyUser ? start + cycles : freeAt;
}

}  // namespace ascendtile
