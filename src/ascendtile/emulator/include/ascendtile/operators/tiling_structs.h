// Lets a host side list the fields of its tiling structs, from which the kernel's are declared.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "ascendtile/operand.h"
#include "ascendtile/operators/copying.h"

namespace ascendtile::operators {

struct TilingStruct;
using DescribeTiling = TilingStruct (*)();

struct TilingField {
  const char* type;
  const char* name;
  std::optional<size_t> count;
  DescribeTiling nested;
};

struct ASCENDTILE_API TilingStruct {
  TilingStruct(const char* name, Site site, size_t size, std::initializer_list<TilingField> fields);
  ASCENDTILE_COPYING(TilingStruct)

  const char* name;
  Site site;
  size_t size;
  std::vector<TilingField> fields;
};

using TilingRegistrations = std::vector<std::pair<const char*, DescribeTiling>>;
ASCENDTILE_API TilingRegistrations& RegisteredTilings();
ASCENDTILE_API bool RegisterTiling(const char* op, DescribeTiling describe);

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
const char* FieldType(const char* spelt) {
  static constexpr const char* kIntegers[][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
                                                 {"int8_t", "int16_t", "int32_t", "int64_t"}};
  if constexpr (std::is_enum_v<T>) return FieldType<std::underlying_type_t<T>>(spelt);
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
  if (!std::is_integral_v<T>) return spelt;
  return kIntegers[std::is_signed_v<T>][__builtin_ctz(sizeof(T)) & 3];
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

#define ASCENDTILE_REGISTER_TILING_(op, Struct, number)           \
  [[maybe_unused]] static const auto ascendtile_tiling_##number = \
      ::ascendtile::operators::RegisterTiling(op, ::ascendtile::operators::kNested<Struct>);
#define ASCENDTILE_REGISTER_TILING(op, Struct, number) ASCENDTILE_REGISTER_TILING_(op, Struct, number)
#define REGISTER_TILING_DATA_CLASS(op, Struct) ASCENDTILE_REGISTER_TILING(#op, Struct, __COUNTER__)
