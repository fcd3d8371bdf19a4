// The types as which a host function reads attributes and tensors. `projects/readings.py` tells
// which of them are wrong.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "ascendtile/operand.h"

namespace ascendtile::operators {

// What a pointer's target is made of.
template <typename T>
struct Element {
  static constexpr const char* kKind = std::is_same_v<T, bool>                      ? "bool"
                                       : std::is_same_v<T, char>                    ? "char"
                                       : std::is_integral_v<T> || std::is_enum_v<T> ? "int"
                                       : std::is_floating_point_v<T>                ? "float"
                                                                                    : "any";
  static constexpr size_t kBytes = sizeof(std::conditional_t<std::is_scalar_v<T>, T, char>);
  static constexpr int kLists = 0;
};

// No attribute is laid out as a container of the standard library.
template <>
struct Element<std::string> : Element<void> {
  static constexpr const char* kKind = "object";
};
template <typename T>
struct Element<std::vector<T>> : Element<std::string> {};

struct Reading {
  Site site;
  bool ofTensor;
  size_t index;
  const char* kind;
  size_t bytes;
  int lists;

  auto Key() const { return std::tie(site.line, index, ofTensor, bytes, lists, kind, site.file); }
  bool operator<(const Reading& other) const { return Key() < other.Key(); }
};

ASCENDTILE_API std::set<Reading>& Readings();
ASCENDTILE_API void Note(const Reading& reading);

template <typename T>
void NoteReading(Site site, bool ofTensor, size_t index) {
  using Read = Element<std::remove_cv_t<T>>;
  Note({site, ofTensor, index, Read::kKind, Read::kBytes, Read::kLists});
}

}  // namespace ascendtile::operators
