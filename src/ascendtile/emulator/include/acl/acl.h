// The part of CANN's host runtime that a kernel's launcher names.
#pragma once

typedef void* aclrtStream;
