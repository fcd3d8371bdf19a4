// `OpDef`, and the macros that register an operator and its host functions.
#pragma once

#include <list>
#include <map>

#include "ascendtile/operators/graph_node.h"
#include "ascendtile/operators/parameters.h"

namespace optiling {

using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&,
                                                  ge::AscendString&);

}  // namespace optiling

namespace ascendtile::operators {

// Unit tests read the functions under these names.
struct ASCENDTILE_API Functions {
  void DependOn(std::initializer_list<int32_t> inputs);

  ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*infer_shape_range)(gert::InferShapeRangeContext*) = nullptr;
  ge::graphStatus (*infer_datatype)(gert::InferDataTypeContext*) = nullptr;
  ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
  ge::graphStatus (*tiling_parse)(gert::TilingParseContext*) = nullptr;
  void* (*compile_info_creator)() = nullptr;
  optiling::OP_CHECK_FUNC checkSupport = nullptr, selectFormat = nullptr;
  std::vector<int32_t> dataDependencies, computedShapes;
};

// By operator. `OpDef` and the `IMPL_OP` macros fill the same record, from any file and in any order.
ASCENDTILE_API Functions& FunctionsOf(const char* type);

struct ASCENDTILE_API Parameters {
  Parameters();
  ASCENDTILE_COPYING(Parameters)

  ops::OpParamDef& Input(const char* name, ASCENDTILE_SITE);
  ops::OpParamDef& Output(const char* name, ASCENDTILE_SITE);

  std::list<ops::OpParamDef> inputs, outputs;
};

}  // namespace ascendtile::operators

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"
#define FUNC_GET_OP_SUPPORT_INFO "get_op_support_info"
#define FUNC_GET_SPECIFIC_INFO "get_op_specific_info"

namespace optiling {

// Registers a function outside an `OpDef`.
struct OpCheckFuncHelper {
  OpCheckFuncHelper(const ge::AscendString& role, const ge::AscendString& type, OP_CHECK_FUNC function) {
    ascendtile::operators::Functions& functions = ascendtile::operators::FunctionsOf(type.GetString());
    if (role == FUNC_CHECK_SUPPORTED) functions.checkSupport = function;
    if (role == FUNC_OP_SELECT_FORMAT) functions.selectFormat = function;
  }
  OpCheckFuncHelper(const ge::AscendString& /*type*/, PARAM_GENERALIZE_FUNC) {}
};

}  // namespace optiling

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
  using Functions = ascendtile::operators::Functions;
  using Indices = std::initializer_list<int32_t>;

  static ge::graphStatus CopyFirstDataType(InferDataTypeContext* context) {
    for (size_t at = 0; at < context->GetComputeNodeOutputNum(); ++at)
      context->SetOutputDataType(at, context->GetInputDataType(0));
    return ge::GRAPH_SUCCESS;
  }

  Functions& functions_;

 public:
  using InferShapeKernelFunc = decltype(Functions::infer_shape);
  using InferShapeRangeKernelFunc = decltype(Functions::infer_shape_range);
  using InferDataTypeKernelFunc = decltype(Functions::infer_datatype);
  using TilingKernelFunc = decltype(Functions::tiling);
  using TilingParseFunc = decltype(Functions::tiling_parse);

  explicit OpImplRegisterV2(const char* type) : functions_(ascendtile::operators::FunctionsOf(type)) {}

  ASCENDTILE_CHAINED(InferShape(InferShapeKernelFunc function), functions_.infer_shape = function)
  ASCENDTILE_CHAINED(InferShapeRange(InferShapeRangeKernelFunc function),
                     functions_.infer_shape_range = function)
  ASCENDTILE_CHAINED(InferDataType(InferDataTypeKernelFunc function), functions_.infer_datatype = function)
  ASCENDTILE_CHAINED(Tiling(TilingKernelFunc function, size_t /*capacity*/ = 0), functions_.tiling = function)
  ASCENDTILE_CHAINED(InputsDataDependency(Indices inputs), functions_.DependOn(inputs))
  ASCENDTILE_CHAINED(TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {}),
                     InputsDataDependency(inputs))
  ASCENDTILE_CHAINED(InferOutDataTypeSameWithFirstInput(), InferDataType(CopyFirstDataType))
  ASCENDTILE_CHAINED(OutputShapeDependOnCompute(Indices outputs), functions_.computedShapes = outputs)

  // These serve only CANN's graph engine and its prebuilt kernels.
  ASCENDTILE_CHAINED(GenSimplifiedKey(ge::graphStatus (*)(TilingContext*, char*)))
  ASCENDTILE_CHAINED(HostInputs(Indices))
  ASCENDTILE_CHAINED(NullableOutputs(Indices))
  template <typename... Default>
  ASCENDTILE_CHAINED(PrivateAttr(const char*, const Default&...))

  template <typename CompileInfo>
  OpImplRegisterV2& TilingParse(TilingParseFunc function) {
    functions_.tiling_parse = function;
    functions_.compile_info_creator = []() -> void* { return new CompileInfo(); };
    return *this;
  }
};

}  // namespace gert

namespace ops {

enum class FormatCheckOption { DEFAULT, STRICT };
enum class CommentSection { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };

// One chip's settings, by their keys in the information library, and the parameters that differ on it.
class ASCENDTILE_API OpAICoreConfig : public ascendtile::operators::Parameters {
 public:
  OpAICoreConfig();
  explicit OpAICoreConfig(const char* soc);
  ASCENDTILE_COPYING(OpAICoreConfig)

  ASCENDTILE_CHAINED(DynamicCompileStaticFlag(bool on), SetFlag("dynamicCompileStatic", on))
  ASCENDTILE_CHAINED(DynamicFormatFlag(bool on), SetFlag("dynamicFormat", on))
  ASCENDTILE_CHAINED(DynamicRankSupportFlag(bool on), SetFlag("dynamicRankSupport", on))
  ASCENDTILE_CHAINED(DynamicShapeSupportFlag(bool on), SetFlag("dynamicShapeSupport", on))
  ASCENDTILE_CHAINED(NeedCheckSupportFlag(bool on), SetFlag("needCheckSupport", on))
  ASCENDTILE_CHAINED(PrecisionReduceFlag(bool on), SetFlag("precision_reduce", on))
  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);

  std::map<std::string, std::string> settings;

 private:
  void SetFlag(const char* name, bool on);
};

class ASCENDTILE_API OpAICoreDef {
  using Registered = gert::OpImplRegisterV2;
  using Check = optiling::OP_CHECK_FUNC;

  ascendtile::operators::Functions* functions_;

 public:
  explicit OpAICoreDef(const char* type);
  ASCENDTILE_COPYING(OpAICoreDef)

  ASCENDTILE_CHAINED(SetTiling(Registered::TilingKernelFunc function), functions_->tiling = function)
  ASCENDTILE_CHAINED(SetTilingParse(Registered::TilingParseFunc function),
                     functions_->tiling_parse = function)
  ASCENDTILE_CHAINED(SetCheckSupport(Check function), functions_->checkSupport = function)
  ASCENDTILE_CHAINED(SetOpSelectFormat(Check function), functions_->selectFormat = function)
  Registered::TilingKernelFunc& GetTiling() { return functions_->tiling; }
  Check& GetCheckSupport() { return functions_->checkSupport; }
  Check& GetOpSelectFormat() { return functions_->selectFormat; }
  ASCENDTILE_CHAINED(SetOpSupportInfo(Check))
  ASCENDTILE_CHAINED(SetOpSpecInfo(Check))
  ASCENDTILE_CHAINED(SetParamGeneralize(optiling::PARAM_GENERALIZE_FUNC))
  ASCENDTILE_CHAINED(LaunchWithZeroEleOutputTensors(bool on), launchesWhenEmpty = on)
  OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config);
  ASCENDTILE_CHAINED(AddConfig(const char* soc), AddConfig(soc, OpAICoreConfig(soc)))

  std::vector<std::pair<std::string, OpAICoreConfig>> configs;
  bool launchesWhenEmpty = false;
};

// The settings of a kernel for the AI CPU or the host's CPU, neither of which is run here.
struct OpAICPUDef {
  ASCENDTILE_CHAINED(Engine(const char*))
  ASCENDTILE_CHAINED(ComputeCost(const char*))
  ASCENDTILE_CHAINED(OpKernelLib(const char*))
  ASCENDTILE_CHAINED(KernelSo(const char*))
  ASCENDTILE_CHAINED(FunctionName(const char*))
  ASCENDTILE_CHAINED(FlagPartial(bool))
  ASCENDTILE_CHAINED(FlagAsync(bool))
  ASCENDTILE_CHAINED(UserDefined(bool))
  ASCENDTILE_CHAINED(ExtendCfgInfo(const char*, const char*))
};
using OpHostCPUDef = OpAICPUDef;

class ASCENDTILE_API OpDef {
  using Registered = gert::OpImplRegisterV2;

 public:
  // All state is in one member, whose name is unlikely to clash with a subclass's names.
  struct {
    std::string type;
    ascendtile::Site site;
    OpAICoreDef core;
    ascendtile::operators::Parameters parameters = {};
    std::list<OpAttrDef> attributes = {};
    OpAICPUDef cpu = {};
    bool strictFormats = false;
  } recorded_;

  explicit OpDef(const char* type, ASCENDTILE_SITE);
  ASCENDTILE_COPYING(OpDef)

  OpParamDef& Input(const char* name, ASCENDTILE_SITE) { return recorded_.parameters.Input(name, site); }
  OpParamDef& Output(const char* name, ASCENDTILE_SITE) { return recorded_.parameters.Output(name, site); }
  OpAttrDef& Attr(const char* name, ASCENDTILE_SITE);
  OpAICoreDef& AICore() { return recorded_.core; }
  OpAICPUDef& AICPU() { return recorded_.cpu; }
  OpHostCPUDef& HostCPU() { return recorded_.cpu; }

  ASCENDTILE_CHAINED(SetInferShape(Registered::InferShapeKernelFunc function),
                     Registered(recorded_.type.c_str()).InferShape(function))
  ASCENDTILE_CHAINED(SetInferShapeRange(Registered::InferShapeRangeKernelFunc function),
                     Registered(recorded_.type.c_str()).InferShapeRange(function))
  ASCENDTILE_CHAINED(SetInferDataType(Registered::InferDataTypeKernelFunc function),
                     Registered(recorded_.type.c_str()).InferDataType(function))
  ASCENDTILE_CHAINED(FormatMatchMode(FormatCheckOption option),
                     recorded_.strictFormats = option == FormatCheckOption::STRICT)
  ASCENDTILE_CHAINED(Comment(CommentSection, const char*))
  ASCENDTILE_CHAINED(EnableFallBack())
};

}  // namespace ops

namespace ascendtile::operators {

struct LateConfig {
  const char *type, *soc;
  ops::OpAICoreConfig (*make)();
};

// Definitions are made only once `main` runs, since they may read the globals of any file.
struct ASCENDTILE_API Registry {
  static Registry& Get();
  bool Add(ops::OpDef* (*make)());
  bool Add(const LateConfig& config);

  std::vector<ops::OpDef* (*)()> definitions;
  std::vector<LateConfig> configs;
};

}  // namespace ascendtile::operators

#undef ASCENDTILE_CHAINED
#define ASCENDTILE_PASTE_(first, second) first##second
#define ASCENDTILE_PASTE(first, second) ASCENDTILE_PASTE_(first, second)
#define ASCENDTILE_REGISTRATION [[maybe_unused]] static auto ASCENDTILE_PASTE(ascendtile_added_, __COUNTER__)

#define OP_ADD(Type, ...)   \
  ASCENDTILE_REGISTRATION = \
      ::ascendtile::operators::Registry::Get().Add([]() -> ::ops::OpDef* { return new Type(#Type); })
#define REGISTER_OP_AICORE_CONFIG(Type, soc, make) \
  ASCENDTILE_REGISTRATION = ::ascendtile::operators::Registry::Get().Add({#Type, #soc, make})

#define IMPL_OP(Type) ASCENDTILE_REGISTRATION = ::gert::OpImplRegisterV2(#Type)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP
// Tiling that CANN may sink to the AI CPU runs on the host here.
#define DEVICE_IMPL_OP_OPTILING IMPL_OP
