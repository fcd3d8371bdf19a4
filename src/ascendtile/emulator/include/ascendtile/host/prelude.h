// What BiSheng gives a source before its first line.
#pragma once

#ifdef ASCENDTILE_ASC
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstdint>
#include <type_traits>

#include "ascendtile/framework/scalars.h"
#endif

// Not `host.h`, which must define the keywords again after a later `kernel_operator.h` has had its say.
#include "ascendtile/host/keywords.h"
#include "ascendtile/host/launcher.h"
