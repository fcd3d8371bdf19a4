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

#include "ascendtile/host.h"
