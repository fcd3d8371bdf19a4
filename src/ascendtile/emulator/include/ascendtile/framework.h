// Types, tensors, buffers, copies, sync and debugging: what both kinds of core share.
#pragma once

#include "ascendtile/framework/copy.h"
#include "ascendtile/framework/debug.h"
#include "ascendtile/framework/memory.h"
#include "ascendtile/framework/scalars.h"
#include "ascendtile/framework/sync.h"
#include "ascendtile/framework/system.h"
#include "ascendtile/framework/tensors.h"
