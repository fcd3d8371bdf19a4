// How a host starts a kernel.
#pragma once

#include "ascendtile/host/launch.h"
