// `REG_OP`, which declares an operator to CANN's graph engine. The `OpDef` says the same, so this is ignored.
#pragma once

#include "ascendtile/operators/graph_node.h"

namespace ascendtile::operators {

struct Prototype {
  constexpr Prototype Next() const { return {}; }
};

}  // namespace ascendtile::operators

#define REG_OP(type) static_assert(sizeof(::ascendtile::operators::Prototype{}
#define INPUT(...) Next()
#define OPTIONAL_INPUT(...) Next()
#define DYNAMIC_INPUT(...) Next()
#define OUTPUT(...) Next()
#define DYNAMIC_OUTPUT(...) Next()
#define ATTR(...) Next()
#define REQUIRED_ATTR(...) Next()
#define DATATYPE(...) Next()
#define GRAPH(...) Next()
#define DYNAMIC_GRAPH(...) Next()
#define OP_END_FACTORY_REG(type) Next()));
