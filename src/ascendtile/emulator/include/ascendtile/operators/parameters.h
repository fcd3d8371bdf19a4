// The inputs, outputs and attributes of an `OpDef`. These classes only record what they are told:
// `projects/definitions.py` works out what it means.
#pragma once

#include <string>
#include <vector>

#include "ascendtile/operand.h"
#include "ascendtile/operators/copying.h"
#include "graph/types.h"

// A method that records something, and returns its object for the next call of the chain.
#define ASCENDTILE_CHAINED(signature, ...) \
  auto& signature {                        \
    __VA_ARGS__;                           \
    return *this;                          \
  }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
  ScalarVar(ScalarType type = ScalarType::UINT64, long double value = 0) : scalar_type(type), value(value) {}
  ScalarType scalar_type;
  long double value;
};

class ASCENDTILE_API OpParamDef {
 public:
  using DataTypes = std::vector<ge::DataType>;
  using Formats = std::vector<ge::Format>;

  explicit OpParamDef(const char* name, ASCENDTILE_SITE);
  ASCENDTILE_COPYING(OpParamDef)

  ASCENDTILE_CHAINED(ParamType(Option value), option = value)
  OpParamDef& DataType(const DataTypes& values);
  OpParamDef& Format(const Formats& values);
  OpParamDef& UnknownShapeFormat(const Formats& values);
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL);
  ASCENDTILE_CHAINED(DataTypeList(const DataTypes& values), DataType(values), crossesDtypes = true)
  ASCENDTILE_CHAINED(FormatList(const Formats& values), Format(values), crossesFormats = true)
  ASCENDTILE_CHAINED(ValueDepend(Option value, DependScope = DependScope::ALL), valueDepend = value)
  ASCENDTILE_CHAINED(OutputShapeDependOnCompute(), shapeIsComputed = true)
  OpParamDef& InitValue(const std::vector<ScalarVar>& values);
  ASCENDTILE_CHAINED(InitValue(const ScalarVar& value), InitValue(std::vector<ScalarVar>{value}))
  ASCENDTILE_CHAINED(InitValue(uint64_t value), InitValue(ScalarVar(ScalarType::UINT64, value)))

  // These settings shape the `aclnn` function.
  ASCENDTILE_CHAINED(Version(uint32_t value), version = value)
  ASCENDTILE_CHAINED(Scalar(), passedAs = "scalar")
  ASCENDTILE_CHAINED(ScalarList(), passedAs = "scalars")
  ASCENDTILE_CHAINED(To(ge::DataType type), toType = type)
  ASCENDTILE_CHAINED(To(const char* input), toTypeOf = input)
  ASCENDTILE_CHAINED(AutoContiguous(), strides = "copied")
  ASCENDTILE_CHAINED(IgnoreContiguous(), strides = "ignored")

  // These settings affect only CANN's generated files.
  ASCENDTILE_CHAINED(DataTypeForBinQuery(DataTypes))
  ASCENDTILE_CHAINED(FormatForBinQuery(Formats))
  ASCENDTILE_CHAINED(Comment(const char*))

  std::string name;
  ascendtile::Site site;
  Option option = REQUIRED, valueDepend = IGNORE;
  DataTypes dtypes;
  Formats formats, unknownShapeFormats;
  bool crossesDtypes = false, crossesFormats = false, shapeIsComputed = false;
  std::vector<std::pair<std::string, FollowType>> follows;
  std::vector<ScalarVar> initial;
  uint32_t version = 0;
  std::string passedAs, toTypeOf, strides;
  ge::DataType toType = ge::DT_UNDEFINED;
};

class ASCENDTILE_API OpAttrDef {
 public:
  explicit OpAttrDef(const char* name, ASCENDTILE_SITE);
  ASCENDTILE_COPYING(OpAttrDef)

  ASCENDTILE_CHAINED(AttrType(Option value), required = value != OPTIONAL)
  ASCENDTILE_CHAINED(Version(uint32_t value), version = value)
  ASCENDTILE_CHAINED(Comment(const char*))
  bool IsRequired() const { return required; }

#define ASCENDTILE_KIND(Method, word, Default) \
  ASCENDTILE_CHAINED(Method(), type = word)    \
  OpAttrDef& Method(Default value);
  ASCENDTILE_KIND(Bool, "bool", bool)
  ASCENDTILE_KIND(Int, "int", int64_t)
  ASCENDTILE_KIND(Float, "float", float)
  ASCENDTILE_KIND(String, "str", const char*)
  ASCENDTILE_KIND(ListBool, "listBool", std::vector<bool>)
  ASCENDTILE_KIND(ListInt, "listInt", std::vector<int64_t>)
  ASCENDTILE_KIND(ListFloat, "listFloat", std::vector<float>)
  ASCENDTILE_KIND(ListListInt, "listListInt", std::vector<std::vector<int64_t>>)
#undef ASCENDTILE_KIND

  std::string name, type;
  ascendtile::Site site;
  bool required = true, hasDefault = false;
  uint32_t version = 0;
  // The default value is in whichever of these members suits its type.
  std::vector<std::vector<int64_t>> integers;
  std::vector<float> reals;
  std::string text;
};

}  // namespace ops
