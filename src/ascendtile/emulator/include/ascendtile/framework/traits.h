// Type traits: Ascend C's own, and the part of the standard library that it offers as `Std`.
#pragma once

#include "ascendtile/framework/scalars.h"

namespace AscendC {
namespace Std {

template <typename T, T v>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = v;
  constexpr operator T() const { return v; }
  constexpr T operator()() const { return v; }
};
template <bool v>
using bool_constant = integral_constant<bool, v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <size_t v>
using Int = integral_constant<size_t, v>;

// clang-format off
template <bool, typename T = void> struct enable_if {};
template <typename T> struct enable_if<true, T> { using type = T; };
template <bool condition, typename T = void> using enable_if_t = typename enable_if<condition, T>::type;

template <bool, typename T, typename> struct conditional { using type = T; };
template <typename T, typename U> struct conditional<false, T, U> { using type = U; };
template <bool condition, typename T, typename U>
using conditional_t = typename conditional<condition, T, U>::type;

#define ASCENDTILE_TRANSFORM(name, ...)                            \
  template <typename T> struct name { using type = __VA_ARGS__; }; \
  template <typename T> using name##_t = typename name<T>::type;
#define ASCENDTILE_STRIP(name, pattern) template <typename T> struct name<pattern> { using type = T; };
ASCENDTILE_TRANSFORM(remove_const, T) ASCENDTILE_STRIP(remove_const, const T)
ASCENDTILE_TRANSFORM(remove_volatile, T) ASCENDTILE_STRIP(remove_volatile, volatile T)
ASCENDTILE_TRANSFORM(remove_reference, T)
ASCENDTILE_STRIP(remove_reference, T&) ASCENDTILE_STRIP(remove_reference, T&&)
ASCENDTILE_TRANSFORM(remove_pointer, T)
ASCENDTILE_STRIP(remove_pointer, T*) ASCENDTILE_STRIP(remove_pointer, T* const)
ASCENDTILE_STRIP(remove_pointer, T* volatile) ASCENDTILE_STRIP(remove_pointer, T* const volatile)
ASCENDTILE_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
ASCENDTILE_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
ASCENDTILE_TRANSFORM(add_const, const T)
ASCENDTILE_TRANSFORM(add_volatile, volatile T)
ASCENDTILE_TRANSFORM(add_cv, const volatile T)
ASCENDTILE_TRANSFORM(add_pointer, remove_reference_t<T>*)
// A type that has no references, such as `const void`, stays as it is.
template <typename T, typename = T> struct References { using left = T; using right = T; };
template <typename T> struct References<T, conditional_t<true, T, T&>> { using left = T&; using right = T&&; };
ASCENDTILE_TRANSFORM(add_lvalue_reference, typename References<T>::left)
ASCENDTILE_TRANSFORM(add_rvalue_reference, typename References<T>::right)
#undef ASCENDTILE_STRIP
#undef ASCENDTILE_TRANSFORM

template <typename T> T&& declval();
template <typename T> constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <typename T> constexpr T&& forward(remove_reference_t<T>&& value) { return static_cast<T&&>(value); }
template <typename T> constexpr auto&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <typename To, typename From>
auto Converts(int) -> decltype(declval<void (*)(To)>()(declval<From>()), true_type());
template <typename, typename> false_type Converts(...);

#define ASCENDTILE_RELATION(name, ...)                                           \
  template <typename T, typename U> struct name : bool_constant<__VA_ARGS__> {}; \
  template <typename T, typename U> inline constexpr bool name##_v = name<T, U>::value;
ASCENDTILE_RELATION(is_same, false)
template <typename T> struct is_same<T, T> : true_type {};
ASCENDTILE_RELATION(is_base_of, __is_base_of(T, U))
ASCENDTILE_RELATION(is_convertible,
                    decltype(Converts<U, T>(0))::value || (is_same_v<T, void> && is_same_v<U, void>))
#undef ASCENDTILE_RELATION

template <typename T, typename... Choices>
inline constexpr bool is_one_of_v = (is_same_v<T, Choices> || ...);

#define ASCENDTILE_PROPERTY(name, ...)                               \
  template <typename T> struct name : bool_constant<__VA_ARGS__> {}; \
  template <typename T> inline constexpr bool name##_v = name<T>::value;
ASCENDTILE_PROPERTY(is_void, is_same_v<remove_cv_t<T>, void>)
ASCENDTILE_PROPERTY(is_const, !is_same_v<remove_const_t<T>, T>)
ASCENDTILE_PROPERTY(is_pointer, !is_same_v<remove_pointer_t<T>, T>)
ASCENDTILE_PROPERTY(is_reference, !is_same_v<remove_reference_t<T>, T>)
ASCENDTILE_PROPERTY(is_floating_point,
                    is_one_of_v<remove_cv_t<T>, half, bfloat16_t, float, double, long double>)
ASCENDTILE_PROPERTY(is_integral,
                    is_one_of_v<remove_cv_t<T>, bool, char, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                                uint32_t, long, unsigned long, long long, unsigned long long>)
ASCENDTILE_PROPERTY(is_array, false)
template <typename T> struct is_array<T[]> : true_type {};
template <typename T, size_t size> struct is_array<T[size]> : true_type {};
#undef ASCENDTILE_PROPERTY
// clang-format on

template <typename T, typename U>
constexpr auto min(const T& a, const U& b) {
  return a < b ? a : b;
}
template <typename T, typename U>
constexpr auto max(const T& a, const U& b) {
  return a > b ? a : b;
}
template <typename T>
constexpr T abs(T value) {
  return value <= 0 ? T(0 - value) : value;
}
template <typename T>
inline T sqrt(T value) {
  return T(::sqrt(double(value)));
}

}  // namespace Std

template <typename T, typename U>
struct IsSameType : Std::is_same<T, U> {};
template <bool condition, typename T, typename U>
struct Conditional : Std::conditional<condition, T, U> {};
using TrueType = Std::true_type;
using FalseType = Std::false_type;

template <typename T>
struct SizeOfBits : Std::integral_constant<uint32_t, ascendtile::kBitsOf<T>> {};

// Pairs up types for `SupportType`.
template <typename...>
struct Tuple {};

template <typename T, typename... Choices>
constexpr bool SupportType() {
  return Std::is_one_of_v<T, Choices...>;
}
template <typename T, int... sizes>
constexpr bool SupportBytes() {
  return ((sizeof(T) == sizes) || ...);
}

}  // namespace AscendC
