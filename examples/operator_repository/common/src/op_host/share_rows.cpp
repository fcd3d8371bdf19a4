#include "op_host/share_rows.h"

#include "util/math_util.h"

namespace shared {

RowShare ShareRows(uint32_t rows, uint32_t cores) {
  const uint32_t each = Ops::Base::CeilDiv(rows, cores);
  return {Ops::Base::CeilDiv(rows, each), each};
}

}  // namespace shared
