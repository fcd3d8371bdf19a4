// How a host starts a kernel.
#pragma once

#include "ascendtile/host/keywords.h"
#include "ascendtile/host/launcher.h"
