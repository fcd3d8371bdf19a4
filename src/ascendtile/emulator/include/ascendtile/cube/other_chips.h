// The cube's calls for other chips. Sources that serve several chips name them, so they build, and are
// refused if they run.
#pragma once

#include "ascendtile/cube/mmad.h"
#include "ascendtile/framework/system.h"

namespace AscendC {

template <typename T>
ASCENDTILE_ABSENT(void, LoadDataUnzip, const LocalTensor<T>&, const GlobalTensor<T>&)
template <typename T>
ASCENDTILE_ABSENT(void, LoadUnzipIndex, const GlobalTensor<T>&, uint32_t)

ASCENDTILE_ABSENT(void, SetFixPipeClipRelu, uint64_t) template <typename T>
ASCENDTILE_ABSENT(void, SetFixPipeAddr, const LocalTensor<T>&, uint16_t)

}  // namespace AscendC
