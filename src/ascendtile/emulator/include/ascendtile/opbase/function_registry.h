// Where unit tests find an operator's host functions. All are linked into the test's own program.
#pragma once

#include <memory>

#include "register/op_def_registry.h"

namespace gert {

struct OpImplKernelRegistry {
  using OpImplFunctions = ascendtile::operators::Functions;
  using OpImplFunctionsV2 = OpImplFunctions;
  using InferShapeKernelFunc = OpImplRegisterV2::InferShapeKernelFunc;
  using TilingKernelFunc = OpImplRegisterV2::TilingKernelFunc;
  using KernelFunc = OpImplRegisterV2::TilingParseFunc;
};

class OpImplSpaceRegistryV2 {
 public:
  const ascendtile::operators::Functions* GetOpImpl(const char* type) const {
    // A definition registers functions too, as it is made.
    auto& waiting = ascendtile::operators::Registry::Get().definitions;
    for (; !waiting.empty(); waiting.pop_back()) waiting.back()();
    const ascendtile::operators::Functions& found = ascendtile::operators::FunctionsOf(type);
    return found.tiling || found.infer_shape || found.infer_datatype || found.infer_shape_range ? &found
                                                                                                : nullptr;
  }
};

struct DefaultOpImplSpaceRegistryV2 {
  static DefaultOpImplSpaceRegistryV2& GetInstance() {
    static DefaultOpImplSpaceRegistryV2 instance;
    return instance;
  }
  std::shared_ptr<OpImplSpaceRegistryV2> GetSpaceRegistry() const {
    return std::make_shared<OpImplSpaceRegistryV2>();
  }
};

}  // namespace gert
