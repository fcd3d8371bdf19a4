// What most tiling functions begin with.
#pragma once

#include "ascendtile/operators/definitions.h"

namespace ascendtile::operators {

inline bool HasVectorRegisters(fe::PlatFormInfos* platform) {
  const NpuArch arch = platform_ascendc::PlatformAscendC(platform).GetCurNpuArch();
  return arch == NpuArch::DAV_3510 || arch == NpuArch::DAV_5102;
}

}  // namespace ascendtile::operators

namespace Ops::Base {

inline bool IsRegbaseSocVersion(const gert::TilingContext* context) {
  return ascendtile::operators::HasVectorRegisters(context->GetPlatformInfo());
}
inline bool IsRegbaseSocVersion(const gert::TilingParseContext* context) {
  return ascendtile::operators::HasVectorRegisters(context->GetPlatformInfo());
}

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape kOneElement = {1};
  return shape.IsScalar() ? kOneElement : shape;
}

}  // namespace Ops::Base
