// Tuples, layouts and tensor traits.
#pragma once

#include "ascendtile/framework/positions.h"
#include "ascendtile/framework/traits.h"

namespace AscendC {
namespace Std {

// clang-format off
template <typename T, T... values>
struct IntegerSequence {
  using value_type = T;
  static constexpr size_t size() { return sizeof...(values); }
};
template <size_t... values> using index_sequence = IntegerSequence<size_t, values...>;
#if __has_builtin(__make_integer_seq)
template <size_t size> using make_index_sequence = __make_integer_seq<IntegerSequence, size_t, size>;
#else
template <size_t size> using make_index_sequence = IntegerSequence<size_t, __integer_pack(size)...>;
#endif

template <typename... T>
class tuple {};

template <typename First, typename... Rest>
class tuple<First, Rest...> {
 public:
  constexpr tuple() : first(), rest() {}
  constexpr tuple(const First& first, const Rest&... rest) : first(first), rest(rest...) {}
  template <typename... Other>
  constexpr tuple& operator=(const tuple<Other...>& other) {
    first = other.first;
    if constexpr (sizeof...(Rest) > 0) rest = other.rest;
    return *this;
  }

  First first;
  tuple<Rest...> rest;
};

template <typename> struct is_tuple : false_type {};
template <typename... T> struct is_tuple<tuple<T...>> : true_type {};
template <typename T> inline constexpr bool is_tuple_v = is_tuple<remove_cvref_t<T>>::value;

template <typename> struct tuple_size;
template <typename... T> struct tuple_size<tuple<T...>> : Int<sizeof...(T)> {};
template <typename T> inline constexpr size_t tuple_size_v = tuple_size<remove_cvref_t<T>>::value;

template <size_t index, typename T>
struct tuple_element : tuple_element<index - 1, decltype(T::rest)> {};
template <typename T> struct tuple_element<0, T> { using type = decltype(T::first); };

template <typename... T> constexpr tuple<T...> make_tuple(T... values) { return {values...}; }
template <typename... T> constexpr tuple<T&...> tie(T&... values) { return {values...}; }
// clang-format on

template <size_t index, typename T, typename = enable_if_t<is_tuple_v<T>>>
constexpr auto& get(T&& values) {
  if constexpr (index == 0) {
    return values.first;
  } else {
    return Std::get<index - 1>(values.rest);
  }
}

}  // namespace Std

// clang-format off
#define ASCENDTILE_TUPLE(name)                            \
  template <typename... T> using name = Std::tuple<T...>; \
  template <typename... T> constexpr name<T...> Make##name(const T&... values) { return {values...}; }
ASCENDTILE_TUPLE(Shape) ASCENDTILE_TUPLE(Stride) ASCENDTILE_TUPLE(Coord)
#undef ASCENDTILE_TUPLE
// clang-format on

}  // namespace AscendC

namespace ascendtile {

template <typename T>
inline constexpr bool kIsEmptyTuple = AscendC::Std::is_same_v<T, AscendC::Std::tuple<>>;

// The number of points in a shape, which may nest.
template <typename Shape>
constexpr size_t PointCount(const Shape& shape) {
  if constexpr (kIsEmptyTuple<Shape>) {
    return 1;
  } else if constexpr (AscendC::Std::is_tuple_v<Shape>) {
    return PointCount(shape.first) * PointCount(shape.rest);
  } else {
    return shape;
  }
}

// The elements that a layout takes up: the longest reach of any of its axes.
template <typename Shape, typename Stride>
constexpr size_t Reach(const Shape& shape, const Stride& stride) {
  if constexpr (kIsEmptyTuple<Shape>) {
    return 0;
  } else if constexpr (AscendC::Std::is_tuple_v<Shape>) {
    return AscendC::Std::max(Reach(shape.first, stride.first), Reach(shape.rest, stride.rest));
  } else {
    return size_t(shape) * size_t(stride);
  }
}

template <size_t... axes, typename Tuple>
constexpr auto PickAxes(const Tuple& all) {
  if constexpr (sizeof...(axes) == 0) {
    return all;
  } else {
    return AscendC::Std::make_tuple(AscendC::Std::get<axes>(all)...);
  }
}

}  // namespace ascendtile

namespace AscendC {

// A plain number given for several axes is spread over them, the first varying fastest.
template <typename Point, typename Extents, typename Steps>
constexpr int64_t Crd2Idx(const Point& coord, const Extents& shape, const Steps& stride) {
  if constexpr (ascendtile::kIsEmptyTuple<Extents>) {
    return 0;
  } else if constexpr (!Std::is_tuple_v<Extents>) {
    return int64_t(coord) * int64_t(stride);
  } else if constexpr (Std::is_tuple_v<Point>) {
    return Crd2Idx(coord.first, shape.first, stride.first) + Crd2Idx(coord.rest, shape.rest, stride.rest);
  } else if constexpr (Std::tuple_size_v<Extents> == 1) {
    return Crd2Idx(coord, shape.first, stride.first);
  } else {
    const int64_t inner = ascendtile::PointCount(shape.first), at = coord;
    return Crd2Idx(at % inner, shape.first, stride.first) + Crd2Idx(at / inner, shape.rest, stride.rest);
  }
}

template <typename Extents, typename Steps>
class Layout {
 public:
  // It is zero unless the extents are known at compile time.
  static constexpr size_t size = ascendtile::Reach(Extents(), Steps());

  constexpr Layout(const Extents& shape = {}, const Steps& stride = {}) : shape_(shape), stride_(stride) {}

  template <size_t... axes>
  constexpr auto GetShape() const {
    return ascendtile::PickAxes<axes...>(shape_);
  }
  template <size_t... axes>
  constexpr auto GetStride() const {
    return ascendtile::PickAxes<axes...>(stride_);
  }
  constexpr uint32_t GetSize() const { return ascendtile::Reach(shape_, stride_); }
  constexpr Layout layout() const { return *this; }
  template <typename Point>
  constexpr int64_t operator()(const Point& coord) const {
    return Crd2Idx(coord, shape_, stride_);
  }

 private:
  Extents shape_;
  Steps stride_;
};

template <typename Extents, typename Steps>
constexpr Layout<Extents, Steps> MakeLayout(const Extents& shape, const Steps& stride) {
  return {shape, stride};
}

template <typename Point, typename Extents, typename Steps>
constexpr int64_t Crd2Idx(const Point& coord, const Layout<Extents, Steps>& layout) {
  return layout(coord);
}

// Stands for the element type `T` in a tensor whose position and layout are part of its type.
template <typename T, TPosition position = TPosition::GM, typename LayoutType = Layout<Shape<>, Stride<>>>
class TensorTrait {
 public:
  using LiteType = T;
  using LiteLayoutType = LayoutType;
  static constexpr TPosition tPos = position;

  constexpr TensorTrait(const LayoutType& layout = {}) : layout_(layout) {}
  constexpr const LayoutType& GetLayout() const { return layout_; }
  constexpr void SetLayout(const LayoutType& layout) { layout_ = layout; }
  constexpr auto GetShape() const { return layout_.GetShape(); }
  constexpr auto GetStride() const { return layout_.GetStride(); }

 private:
  LayoutType layout_;
};

template <typename T, TPosition position, typename LayoutType>
constexpr TensorTrait<T, position, LayoutType> MakeTensorTrait(const LayoutType& layout) {
  return layout;
}

// clang-format off
template <typename> struct is_layout : Std::false_type {};
template <typename T, typename U> struct is_layout<Layout<T, U>> : Std::true_type {};
template <typename T> inline constexpr bool is_layout_v = is_layout<T>::value;

template <typename T> struct is_tensorTrait : Std::false_type { using Element = T; };
template <typename T, TPosition position, typename U>
struct is_tensorTrait<TensorTrait<T, position, U>> : Std::true_type { using Element = T; };
template <typename T> inline constexpr bool is_tensorTrait_v = is_tensorTrait<T>::value;

// The elements of a `LocalTensor<T>` or `GlobalTensor<T>`.
template <typename T> using PrimT = typename is_tensorTrait<T>::Element;
// clang-format on

}  // namespace AscendC
