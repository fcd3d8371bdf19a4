#include "values/origins.h"

#include <cinttypes>
#include <numeric>

#include "values/numbers.h"

#include "machine/tail_padding.h"

namespace ascendtile {
namespace {

// After so many origins, one element stands for all that a line makes on one core of one block.
constexpr size_t kExactOrigins = 1 << 18;

std::string Show(float value) { return std::isnan(value) ? "NaN" : Format("%g", value); }

std::string Show(const Operands& operands) {
  const uint32_t kept = std::min(operands.count, Operands::kKept);
  std::string text = operands.count > kept ? "many values, among them " : "";
  for (uint32_t at = 0; at < kept; ++at)
    text += (at == 0 ? "" : at + 1 == kept ? " and " : ", ") + Show(operands.values[at]);
  return text;
}

// What the origin's maker does, as in "overflows to inf at {element}, from 100".
std::string Deed(const Origin& origin) {
  const Operands& operands = origin.operands;
  if (origin.kind == Origin::kSaturated)
    return "turns that " + Show(operands.values[0]) + " into " + Show(origin.value) + " at {element}";
  const float* end = operands.values + std::min(operands.count, Operands::kKept);
  const bool isPole = operands.count <= 2 && std::find(operands.values, end, 0.f) != end;
  const std::string deed = origin.kind == Origin::kNan ? "makes a NaN"
                           : isPole                    ? "makes " + Show(origin.value)
                                                       : "overflows to " + Show(origin.value);
  if (!origin.neighbour) return deed + " at {element}, from " + Show(operands);
  return deed + " for {element}" + (operands.count ? ", after reading " + Show(operands) : "");
}

// By the tensor's shape, if the host gave one that suits the dtype.
std::string ElementName(const Region& region, const Operand& element) {
  uint64_t index = (element.address - region.begin) / Bytes(element.dtype);
  const uint64_t size =
      std::accumulate(region.shape, region.shape + region.rank, uint64_t(1), std::multiplies());
  std::string rest;
  for (uint32_t axis = size * Bytes(element.dtype) == region.bytes ? region.rank : 0; axis > 1; --axis) {
    rest.insert(0, ", " + std::to_string(index % region.shape[axis - 1]));
    index /= region.shape[axis - 1];
  }
  return region.name + ("[" + std::to_string(index)) + rest + "]";
}

// A caller's own workspace is known only by its name, which is the same in all of CANN.
bool IsWorkspace(const Region& region) {
  return region.contents == Contents::kFreshWorkspace || strcasestr(region.name, "workspace");
}

}  // namespace

void Operands::Add(float value) {
  if (count++ < kKept) return void(values[count - 1] = value);
  float& least =
      *std::min_element(values, values + kKept, [](float a, float b) { return std::abs(a) < std::abs(b); });
  if (std::abs(value) > std::abs(least)) least = value;
}

Origins::Origins(const Stream& stream) : stream_(stream), regions_(stream.regionCount) {
  std::vector<uint32_t> order(stream.regionCount);
  std::iota(order.begin(), order.end(), 0);
  const Region* regions = stream.regions;
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return regions[a].begin < regions[b].begin; });
  for (auto first = order.begin(), last = first; first != order.end();) {
    const uint64_t begin = regions[*first].begin;
    uint64_t end = begin + 1;
    uint32_t padding = 0;
    for (; last != order.end() && regions[*last].begin < end; ++last) {
      end = std::max(end, regions[*last].begin + regions[*last].bytes);
      padding = std::max(padding, PaddingOf(stream, regions[*last]));
    }
    Shadow& shadow = shadows_.emplace_back(begin, end - begin + padding);
    for (; first != last; ++first) regions_[*first].shadow = &shadow;
  }
}

Tag Origins::Add(const Origin& origin) {
  const std::lock_guard lock(mutex_);
  if (origins_.size() >= kExactOrigins) {
    const Party& maker = origin.maker;
    const auto [known, isNew] = standIns_.try_emplace(
        {origin.kind, maker.site.file, maker.site.line, maker.core.block, maker.core.index},
        origins_.size() + 1);
    if (!isNew) return known->second;
  }
  origins_.push_back(origin);
  return origins_.size();
}

// Bit operations carry tags along, so a tag counts only if its element is still not finite, or was saturated.
void Origins::Survey(uint32_t index, std::map<Key, Damage>& damages) {
  const Region& region = stream_.regions[index];
  const DType dtype = regions_[index].stored;
  const auto placeOf = [](Site site) { return Place{site.line, site.file ? site.file : ""}; };
  ShadowOf(index).ForEach(region.begin, {0, int64_t(region.bytes)}, [&](int64_t offset, Tag tag) {
    if ((offset + 1) % Bytes(dtype)) return;
    const uint64_t address = region.begin + offset + 1 - Bytes(dtype);
    const Origin &last = At(tag), &root = RootOf(tag);
    if (last.kind != Origin::kSaturated && std::isfinite(ValueAt(dtype, reinterpret_cast<uint8_t*>(address))))
      return;
    const bool isInput = root.kind == Origin::kInput;
    const Key key = isInput ? Key{root.kind, {}, {}, root.region}
                            : Key{root.kind, placeOf(root.maker.site), placeOf(last.maker.site), 0};
    const Damage found{tag, index, {address, region.begin, 0, Space::kGm, dtype}};
    Damage& damage = damages.try_emplace(key, found).first->second;
    ++damage.count;
  });
}

Remark Origins::Word(Site site, std::string text, const Operand& element, uint32_t region,
                     int32_t subBlock) const {
  if (element.space != Space::kGm) return {site, std::move(text), element, subBlock};
  constexpr std::string_view kSlot = "{element}";
  return {site, text.replace(text.find(kSlot), kSlot.size(), ElementName(stream_.regions[region], element))};
}

Remark Origins::Word(const Origin& origin) const {
  const Party& maker = origin.maker;
  const std::string text = origin.kind == Origin::kInput
                               ? "a NaN in an output came in with {element}"
                               : (origin.neighbour ? "scalar code" : maker.name) + (" " + Deed(origin));
  return Word(maker.site, text, origin.element, origin.region, maker.core.subBlock);
}

Report Origins::Describe(const Damage& damage, Site kernel) const {
  const Origin& root = RootOf(damage.tag);
  Report report{ErrorKind::kNumeric, Word(root)};
  for (const Origin* later = &At(damage.tag); later != &root; later = &At(later->cause))
    report.notes.insert(report.notes.begin(), Word(*later));
  const std::string others =
      damage.count > 1 ? Format(" and %" PRIu64 " more elements of the outputs", damage.count - 1) : "";
  const Remark reach = Word({}, "it reaches {element}" + others, damage.first, damage.region, 0);
  if (root.kind == Origin::kInput) {
    report.cause.site = kernel;
    report.notes = {reach};
    report.remedy = "look at what made that input; this kernel only passes the NaN on";
    report.topic = std::string("input ") + stream_.regions[root.region].name;
    return report;
  }
  if (root.neighbour && root.neighbour->file && !(*root.neighbour == root.maker.site))
    report.notes.insert(report.notes.begin(), {*root.neighbour, "the arithmetic is between these two lines"});
  report.notes.push_back(On(root.maker.core));
  report.notes.push_back(reach);
  report.remedy = root.kind == Origin::kNan
                      ? "keep such operands from this line, or select another value in place of its result"
                      : "scale, shift or clamp the operands, or compute in a wider dtype";
  report.topic = root.kind == Origin::kNan ? "nan" : "infinity";
  report.severity = Severity::kLatent;
  report.parties = {root.maker};
  return report;
}

std::vector<Report> Origins::Conclude(Site kernel) {
  std::map<Key, Damage> damages;
  for (uint32_t index = 0; index < stream_.regionCount; ++index) {
    if (regions_[index].stored != DType::kOther && !IsWorkspace(stream_.regions[index]))
      Survey(index, damages);
  }
  std::vector<Report> reports;
  for (const auto& [key, damage] : damages) reports.push_back(Describe(damage, kernel));
  return reports;
}

}  // namespace ascendtile
