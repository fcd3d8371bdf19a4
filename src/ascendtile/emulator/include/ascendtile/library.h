// High-level calls. The runtime's `library` folder writes each as a sequence of basic instructions.
#pragma once

#include "ascendtile/library/activations.h"
#include "ascendtile/library/broadcast.h"
#include "ascendtile/library/filters.h"
#include "ascendtile/library/maths.h"
#include "ascendtile/library/normalisation.h"
#include "ascendtile/library/quantisation.h"
#include "ascendtile/library/reductions.h"
#include "ascendtile/library/softmax.h"
#include "ascendtile/library/sort.h"
#include "ascendtile/library/transposes.h"

#if ASCENDTILE_ARCH == 3510
#include "ascendtile/library/dav3510/broadcast.h"
#include "ascendtile/library/dav3510/maths.h"
#include "ascendtile/library/dav3510/quantisation.h"
#include "ascendtile/library/dav3510/random.h"
#include "ascendtile/library/dav3510/sort.h"
#endif
