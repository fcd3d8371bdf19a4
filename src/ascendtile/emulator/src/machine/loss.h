// The record by which a call says that it leaves bytes without the value that its caller may expect.
#pragma once

#include "generated.h"

namespace ascendtile {

// A report reads: the call's name, `verb`, the bytes, and `reason`.
struct Loss {
  ErrorKind kind;
  const char *verb, *reason, *remedy;
};

// The values of a source for which a call defines its result.
struct Domain {
  float low, high;
};

// The parameters of a loss's record. Its first access is the lost bytes, and its second their source, if any.
struct LossParams {
  enum Scope : uint8_t {
    kAll,
    kUncopied,       // Unless another instruction copies them.
    kOutsideDomain,  // The elements whose sources are outside `domain`.
  };

  const Loss* loss;
  Scope scope;
  Domain domain = {};
  float (*load)(const uint8_t* element) = nullptr;  // Reads an element of the source.
};

}  // namespace ascendtile
