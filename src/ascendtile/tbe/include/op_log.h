// The log of a project's C++. Only errors are shown, as the reason for which a node is refused.
#pragma once

#include <cstdio>

// The first argument names the operator. Some sources leave that out, and then nothing is shown.
#define OP_LOGE(op, ...) (std::fprintf(stderr, ##__VA_ARGS__, ""), std::fputc('\n', stderr))
#define OP_LOGW(...) ((void)0)
#define OP_LOGI(...) ((void)0)
#define OP_LOGD(...) ((void)0)
