// Names that CANN does not document, and Huawei's own operators use all the same.
#pragma once

#include "ascendtile/internals/cube.h"
#include "ascendtile/internals/pointer_forms.h"
#include "ascendtile/internals/utilities.h"
