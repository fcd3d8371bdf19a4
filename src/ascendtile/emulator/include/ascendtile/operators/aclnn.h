// What the `aclnn_OPERATOR.h` headers that `ascendtile cc` writes are made of.
#pragma once

#include <initializer_list>

#include "aclnn/acl_meta.h"

namespace ascendtile::aclnn {

// Where the operator is, and the Python that runs it.
struct Source {
  const char* python;
  const char* packages;
  const char* project;
  const char* type;
};

struct Argument {
  enum Kind { kBool, kInt, kFloat, kText, kBools, kInts, kFloats, kScalar, kScalars, kTensor, kTensors };

  Argument(const char* name, bool value) : name(name), kind(kBool), integer(value) {}
  Argument(const char* name, int64_t value) : name(name), kind(kInt), integer(value) {}
  Argument(const char* name, double value) : name(name), kind(kFloat), real(value) {}
  Argument(const char* name, const char* value) : name(name), kind(kText), object(value) {}
  Argument(const char* name, const aclBoolArray* value) : name(name), kind(kBools), object(value) {}
  Argument(const char* name, const aclIntArray* value) : name(name), kind(kInts), object(value) {}
  Argument(const char* name, const aclFloatArray* value) : name(name), kind(kFloats), object(value) {}
  Argument(const char* name, const aclScalar* value) : name(name), kind(kScalar), object(value) {}
  Argument(const char* name, const aclScalarList* value) : name(name), kind(kScalars), object(value) {}
  Argument(const char* name, const aclTensor* value) : name(name), kind(kTensor), object(value) {}
  Argument(const char* name, const aclTensorList* value) : name(name), kind(kTensors), object(value) {}

  const char* name;
  Kind kind;
  int64_t integer = 0;
  double real = 0;
  const void* object = nullptr;
};

ASCENDTILE_API aclnnStatus Prepare(const char* function, const Source& source,
                                   std::initializer_list<Argument> arguments, uint64_t* workspaceBytes,
                                   aclOpExecutor** executor);
ASCENDTILE_API aclnnStatus Execute(const char* function, void* workspace, uint64_t workspaceBytes,
                                   aclOpExecutor* executor);

}  // namespace ascendtile::aclnn
