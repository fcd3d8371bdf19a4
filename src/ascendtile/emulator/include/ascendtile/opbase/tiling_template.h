// The base class of a tiling template. A repository's registry tries an operator's templates in turn.
#pragma once

#include <memory>

#include "ascendtile/opbase/log.h"
#include "ascendtile/operators/contexts.h"

#ifdef ASCENDC_OP_TEST
#define ASCENDC_EXTERN_C extern "C"
#else
#define ASCENDC_EXTERN_C
#endif

namespace Ops::Base {

struct AiCoreParams {
  uint64_t ubSize = 0, numBlocks = 0, aicNum = 0, l1Size = 0, l0aSize = 0, l0bSize = 0, l0cSize = 0;
};

struct CompileInfoCommon {
  uint32_t aivNum, aicNum;
  uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
  int64_t coreNum;
  int32_t socVersion;
  uint32_t rsvd;
};

class TilingBaseClass {
 public:
  explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
  virtual ~TilingBaseClass() = default;
  virtual void Reset(gert::TilingContext* context) { context_ = context; }

  // `GRAPH_PARAM_INVALID` tells the registry to try the next template.
  ge::graphStatus DoTiling() {
    using Self = TilingBaseClass;
    if (!context_) return ge::GRAPH_FAILED;
    for (const auto step :
         {&Self::GetShapeAttrsInfo, &Self::GetPlatformInfo, &Self::RequireCapable, &Self::DoOpTiling,
          &Self::DoLibApiTiling, &Self::GetWorkspaceSize, &Self::PostTiling}) {
      if (const ge::graphStatus status = (this->*step)()) return status;
    }
    context_->SetTilingKey(GetTilingKey());
    DumpTilingInfo();
    return ge::GRAPH_SUCCESS;
  }

 protected:
  virtual ge::graphStatus GetShapeAttrsInfo() = 0;
  virtual ge::graphStatus GetPlatformInfo() = 0;
  virtual bool IsCapable() = 0;
  virtual ge::graphStatus DoOpTiling() = 0;
  virtual ge::graphStatus DoLibApiTiling() = 0;
  virtual ge::graphStatus GetWorkspaceSize() = 0;
  virtual ge::graphStatus PostTiling() = 0;
  virtual uint64_t GetTilingKey() const = 0;
  virtual void DumpTilingInfo() { DefaultTilingInfoDump(); }

  static uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) {
    const uint32_t ratio = cubeCores && cubeCores <= vectorCores ? vectorCores / cubeCores : 1;
    return (slices + ratio - 1) / ratio;
  }

  int64_t DefaultTilingInfoDump() {
    ASCENDTILE_LOG(DLOG_DEBUG, "", "tiling key %" PRIu64 ", data %s", context_->GetTilingKey(),
                   GetTilingDataDebugStr().c_str());
    return 0;
  }

  template <typename AnyShape>
  std::string GetShapeDebugStr(const AnyShape& shape) const {
    gert::Shape copy;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) copy.AppendDim(shape.GetDim(axis));
    return ToString(copy);
  }

  std::string GetTensorDebugStr(const gert::StorageShape* shape,
                                const gert::CompileTimeTensorDesc* desc) const {
    if (!shape || !desc) return "absent ";
    return ToString(desc->GetDataType()) + ToString(shape->GetOriginShape()) + " in " +
           ToString(desc->GetOriginFormat()) + ", stored as " + ToString(shape->GetStorageShape()) + " in " +
           ToString(desc->GetStorageFormat()) + "; ";
  }

  std::string GetTilingContextDebugStr() const {
    std::string text = "inputs: ";
    for (size_t at = 0; at < context_->GetComputeNodeInputNum(); ++at)
      text += GetTensorDebugStr(context_->GetInputShape(at), context_->GetInputDesc(at));
    text += "outputs: ";
    for (size_t at = 0; at < context_->GetComputeNodeOutputNum(); ++at)
      text += GetTensorDebugStr(context_->GetOutputShape(at), context_->GetOutputDesc(at));
    return text;
  }

  std::string GetTilingDataDebugStr() const {
    const gert::TilingData& data = *context_->GetRawTilingData();
    std::string text;
    for (size_t at = 0; at < data.GetDataSize() / sizeof(int32_t); ++at)
      text += std::to_string(static_cast<const int32_t*>(data.GetData())[at]) + ", ";
    return text;
  }

  gert::TilingContext* context_;
  std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
  uint32_t blockDim_ = 0;
  uint64_t workspaceSize_ = 0, tilingKey_ = 0;
  AiCoreParams aicoreParams_;

 private:
  ge::graphStatus RequireCapable() { return IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID; }
};

}  // namespace Ops::Base
