// Architecture macros. They tell device code its chip, and host code does not see them.
#pragma once

#ifndef ASCENDTILE_FOR_HOST
#define __NPU_ARCH__ 2201
#define __CCE_AICORE__ 220
#endif
