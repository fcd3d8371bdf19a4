#include "machine/samples.h"

#include "text/json.h"

namespace ascendtile {

const Probe* Samples::ForDump(uint32_t label) const {
  for (const Probe* probe = stream_.probes; probe != stream_.probes + stream_.probeCount; ++probe) {
    if (probe->kind == ProbeKind::kDump && probe->target == label) return probe;
  }
  return nullptr;
}

void Samples::Add(const Sample& sample) {
  if (!sample.IsWanted()) return;
  const std::lock_guard lock(mutex_);
  uint64_t& used = used_[sample.probe->group];
  used += sample.bytes.size() + kSampleOverhead;
  if (used > sample.probe->limit) return;
  if (!listed_.empty()) listed_ += ',';
  listed_ += Json::Object({{"probe", sample.probe - stream_.probes},
                           {"taker", ToJson(sample.taker)},
                           {"memory", Name(sample.tensor.space)},
                           {"dtype", Name(sample.tensor.dtype)},
                           {"keys", sample.keys},
                           {"bytes", Json::Hex(sample.bytes.data(), sample.bytes.size())}})
                 .text();
}

std::string Samples::Take() {
  if (!stream_.probeCount) return {};
  return "{\"used\":" + Json(used_).text() + ",\"taken\":[" + listed_ + "]}";
}

}  // namespace ascendtile
