// Tiling templates. These declarations tell CANN which instances of a kernel to build. Here the caller
// names the instance, as in `compile_ascendc(path, "add<half, 8>")`, so they declare nothing.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
