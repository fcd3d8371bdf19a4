// CANN's registries for tuned tilings, which a repository declares but does not define. There is no bank of
// tuned tilings here, so nothing ever looks up a key's functions.
#include "register/tuning_bank_key_registry.h"
#include "register/tuning_tiling_registry.h"

namespace tuningtiling {

using Name = ge::AscendString;

OpBankKeyFuncRegistry::OpBankKeyFuncRegistry(const Name&, const OpBankKeyConvertFun&) {}
OpBankKeyFuncRegistry::OpBankKeyFuncRegistry(const Name&, const OpBankParseFun&, const OpBankLoadFun&) {}
OpBankKeyFuncRegistryV2::OpBankKeyFuncRegistryV2(const Name&, const OpBankKeyConvertFunV2&) {}
OpBankKeyFuncRegistryV2::OpBankKeyFuncRegistryV2(const Name&, const OpBankParseFunV2&,
                                                 const OpBankLoadFunV2&) {}

Name TuningTilingDef::GetClassName() const { return class_name_; }

std::map<Name, TuningTilingDefConstructor>& TuningTilingClassFactory::RegisterInfo() {
  static std::map<Name, TuningTilingDefConstructor> makers;
  return makers;
}

void TuningTilingClassFactory::RegisterTilingData(const Name& type, TuningTilingDefConstructor make) {
  RegisterInfo()[type] = make;
}

TuningTilingDefPtr TuningTilingClassFactory::CreateTilingDataInstance(const Name& type) {
  const auto found = RegisterInfo().find(type);
  return found == RegisterInfo().end() ? nullptr : found->second();
}

}  // namespace tuningtiling
