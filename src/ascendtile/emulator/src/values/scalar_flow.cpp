#include "values/scalar_flow.h"

#include <cfenv>
#include <cmath>
#include <utility>

namespace ascendtile {
namespace {

constexpr int kMakesInfinity = FE_OVERFLOW | FE_DIVBYZERO, kWatched = kMakesInfinity | FE_INVALID;

int TakeFlags() {
  const int flags = std::fetestexcept(kWatched);
  if (flags) std::feclearexcept(kWatched);
  return flags;
}

}  // namespace

void ScalarFlow::DropFlags() { TakeFlags(); }

void ScalarFlow::CollectFlags() { flags_ |= TakeFlags(); }

void ScalarFlow::Reach(const Party& call) {
  if (!flags_) return;
  Origin origin{Origin::kInfinity, call};
  origin.neighbour = lastRead_;
  // An operand of a vector call is usually computed where its terms are read.
  if (call.pipe != PIPE_S && lastRead_.file) std::swap(origin.maker.site, *origin.neighbour);
  for (const float value : reads_) origin.operands.Add(value);
  if (flags_ & kMakesInfinity) infinity_ = {0, INFINITY, origin};
  // To compare with a NaN raises this flag too.
  if ((flags_ & FE_INVALID) && !(nan_ && nan_->isFresh)) {
    origin.kind = Origin::kNan;
    nan_ = {0, NAN, origin, infinity_ && infinity_->isFresh};
  }
  flags_ = 0;
}

void ScalarFlow::NoteRead(float value, Tag tag, Site site) {
  if (reads_.size() == Operands::kKept) reads_.erase(reads_.begin());
  reads_.push_back(value);
  lastRead_ = site;
  if (!std::isfinite(value)) (std::isnan(value) ? nan_ : infinity_) = {tag, value};
}

void ScalarFlow::NoteUse() {
  reads_.clear();
  lastRead_ = {};
  if (nan_) nan_->isFresh = false;
  if (infinity_) infinity_->isFresh = false;
}

Tag ScalarFlow::Settle(Held& held, float value, const Operand& element, uint32_t region, Origins& origins) {
  if (!held.made) return held.tag;
  Origin origin = *std::exchange(held.made, std::nullopt);
  if (held.followsInfinity) origin.cause = Settle(*infinity_, infinity_->value, element, region, origins);
  origin.element = element;
  origin.region = region;
  origin.value = held.value = value;
  return held.tag = origins.Add(origin);
}

Tag ScalarFlow::TagOf(float value, Site site, const Operand& element, uint32_t region, Origins& origins) {
  if (std::isnan(value)) return nan_ ? Settle(*nan_, value, element, region, origins) : 0;
  const bool isConstant = std::find(constants_.begin(), constants_.end(), site) != constants_.end();
  if (infinity_ && (infinity_->isFresh || (infinity_->value == value && !isConstant)))
    return Settle(*infinity_, value, element, region, origins);
  if (!isConstant) constants_.push_back(site);
  return 0;
}

}  // namespace ascendtile
