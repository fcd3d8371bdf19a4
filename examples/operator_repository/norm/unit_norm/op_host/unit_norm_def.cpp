#include "register/op_def_registry.h"

namespace ops {

// Scales each row of x to length 1.
class UnitNorm : public OpDef {
 public:
  explicit UnitNorm(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Output("y").ParamType(REQUIRED).Follow("x");
    AICore().AddConfig("ascend910b").AddConfig("ascend910_93");
  }
};

OP_ADD(UnitNorm);

}  // namespace ops
