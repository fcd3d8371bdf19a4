// Lets a host side list the fields of its tiling structs, from which the kernel's are declared.
#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ascendtile/operand.h"

namespace ascendtile::operators {

struct TilingStruct;
using DescribeTiling = TilingStruct (*)();

struct TilingField {
  std::string type;
  const char* name;
  std::optional<size_t> count;
  DescribeTiling nested;
};

struct TilingStruct {
  const char* name;
  Site site;
  size_t size;
  std::vector<TilingField> fields;
};

inline std::vector<std::pair<const char*, DescribeTiling>>& RegisteredTilings() {
  static std::vector<std::pair<const char*, DescribeTiling>> all;
  return all;
}

template <int kAt>
using FieldAt = std::integral_constant<int, kAt>;

template <typename Struct, int... kAt>
TilingStruct DescribeFields(std::integer_sequence<int, kAt...>) {
  return {Struct::kAscendtileName,
          Struct::kAscendtileSite,
          sizeof(Struct),
          {Struct::AscendtileField(FieldAt<kAt>())...}};
}

template <typename Struct>
TilingStruct Describe() {
  return DescribeFields<Struct>(std::make_integer_sequence<int, Struct::kAscendtileFields>());
}

template <typename T, typename = void>
constexpr DescribeTiling kNested = nullptr;
template <typename T>
constexpr DescribeTiling kNested<T, std::void_t<decltype(T::kAscendtileFields)>> = &Describe<T>;

// A number's type is named by its size, since the kernel does not see the host's aliases.
template <typename T>
std::string FieldType(const char* spelt) {
  if constexpr (std::is_enum_v<T>) return FieldType<std::underlying_type_t<T>>(spelt);
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
  if (!std::is_integral_v<T>) return spelt;
  return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T)) + "_t";
}

}  // namespace ascendtile::operators

// The fields are numbered from the struct's start, so that every file numbers them alike.
#define ASCENDTILE_FIRST_FIELD(Struct)                                        \
  static constexpr const char* kAscendtileName = #Struct;                     \
  static constexpr ::ascendtile::Site kAscendtileSite = {__FILE__, __LINE__}; \
  static constexpr int kAscendtileFirst = __COUNTER__ + 1;

#define ASCENDTILE_TILING_FIELD(Type, name, ...)                          \
  static ::ascendtile::operators::TilingField AscendtileField(            \
      ::ascendtile::operators::FieldAt<__COUNTER__ - kAscendtileFirst>) { \
    return {::ascendtile::operators::FieldType<Type>(#Type),              \
            #name,                                                        \
            {__VA_ARGS__},                                                \
            ::ascendtile::operators::kNested<Type>};                      \
  }

#define ASCENDTILE_LAST_FIELD static constexpr int kAscendtileFields = __COUNTER__ - kAscendtileFirst;

#define ASCENDTILE_REGISTER_TILING_(op, Struct, number)             \
  [[maybe_unused]] static const auto ascendtile_tiling_##number =   \
      ::ascendtile::operators::RegisteredTilings().emplace_back(op, \
                                                                ::ascendtile::operators::kNested<Struct>);
#define ASCENDTILE_REGISTER_TILING(op, Struct, number) ASCENDTILE_REGISTER_TILING_(op, Struct, number)
#define REGISTER_TILING_DATA_CLASS(op, Struct) ASCENDTILE_REGISTER_TILING(#op, Struct, __COUNTER__)
