// Types, tensors, buffers, copies, sync and debugging: what both kinds of core share.
#pragma once

#include "ascendtile/framework/atomics.h"
#include "ascendtile/framework/cache.h"
#include "ascendtile/framework/constants.h"
#include "ascendtile/framework/copy.h"
#include "ascendtile/framework/debug.h"
#include "ascendtile/framework/grid_sync.h"
#include "ascendtile/framework/memory.h"
#include "ascendtile/framework/queues.h"
#include "ascendtile/framework/scalar_calls.h"
#include "ascendtile/framework/scalars.h"
#include "ascendtile/framework/special_registers.h"
#include "ascendtile/framework/sync.h"
#include "ascendtile/framework/system.h"
#include "ascendtile/framework/tensor_list.h"
#include "ascendtile/framework/tensors.h"
#include "ascendtile/framework/workspace.h"

#if ASCENDTILE_ARCH == 3510
#include "ascendtile/framework/mutexes.h"
#include "ascendtile/framework/strided_copies.h"
#endif
