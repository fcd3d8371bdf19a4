// The `main` of a project's host side. It answers one request of `host.py`, which it reads from its input,
// in the file whose number is its argument. The project's own code is free to print.
#include <execinfo.h>
#include <signal.h>

#include <deque>

#include "ascendtile/operators/definitions.h"
#include "ascendtile/operators/tiling_structs.h"
#include "cann/host/settings.h"
#include "cann/operators/wire.h"
#include "utils/log/asc_cpu_log.h"

extern char __executable_start;

namespace ascendtile::operators {
namespace {

using wire::Json;
using wire::Reader;

constexpr size_t kTilingBytes = 1 << 20, kMaxWorkspaces = 16;

int answerFile;
NamedChip chip{"", "", "", {}};

std::vector<Json> loggedErrors;

void KeepError(Site site, const char* subject, const char* message) {
  loggedErrors.push_back(Json::Object({{"site", site}, {"subject", subject}, {"message", message}}));
}

// Answers with the places on the stack, from which `host.py` finds the line.
void OnCrash(int signal) {
  void* frames[64];
  const int count = backtrace(frames, std::size(frames));
  dprintf(answerFile, "{\"frames\":[0");
  for (int at = 0; at < count; ++at) dprintf(answerFile, ",%td", (char*)frames[at] - &__executable_start);
  dprintf(answerFile, "]}");
  raise(signal);
}

void CatchCrashes() {
  static char stack[1 << 18];
  const stack_t spare{stack, 0, sizeof(stack)};
  sigaltstack(&spare, nullptr);
  struct sigaction action = {};
  action.sa_handler = OnCrash;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    sigaction(signal, &action, nullptr);
}

Json DescribeParameter(const ops::OpParamDef& parameter) {
  const auto exact = [](const ops::ScalarVar& initial) { return Format("%.21Lg", initial.value); };
  return Json::Object({{"name", parameter.name},
                       {"site", parameter.site},
                       {"option", parameter.option},
                       {"dtypes", parameter.dtypes},
                       {"formats", parameter.formats},
                       {"unknown_formats", parameter.unknownShapeFormats},
                       {"crosses_dtypes", parameter.crossesDtypes},
                       {"crosses_formats", parameter.crossesFormats},
                       {"follows", parameter.follows},
                       {"value_depend", parameter.valueDepend},
                       {"shape_is_computed", parameter.shapeIsComputed},
                       {"initial", Json::List(parameter.initial, exact)},
                       {"version", parameter.version},
                       {"passed_as", parameter.passedAs},
                       {"to_dtype", parameter.toType},
                       {"to_dtype_of", parameter.toTypeOf},
                       {"strides", parameter.strides}});
}

Json DescribeParameters(const Parameters& parameters) {
  return Json::Object({{"inputs", Json::List(parameters.inputs, DescribeParameter)},
                       {"outputs", Json::List(parameters.outputs, DescribeParameter)}});
}

Json DescribeAttribute(const ops::OpAttrDef& attribute) {
  return Json::Object({{"name", attribute.name},
                       {"site", attribute.site},
                       {"type", attribute.type},
                       {"required", attribute.required},
                       {"has_default", attribute.hasDefault},
                       {"version", attribute.version},
                       {"integers", attribute.integers},
                       {"reals", attribute.reals},
                       {"text", attribute.text}});
}

Json DescribeConfig(const std::pair<std::string, ops::OpAICoreConfig>& config) {
  return Json::Object(
      {{"soc", config.first},
       {"settings", Json::List(config.second.settings, [](const auto& pair) { return pair; })},
       {"parameters", DescribeParameters(config.second)}});
}

Json DescribeOperator(const ops::OpDef* definition) {
  const auto& recorded = definition->recorded_;
  auto configs = recorded.core.configs;
  for (const LateConfig& late : Registry::Get().configs) {
    if (late.type == recorded.type) configs.emplace_back(late.soc, late.make());
  }
  const Functions& functions = FunctionsOf(recorded.type.c_str());
  const Json has = Json::Object({{"shapes", functions.infer_shape || functions.infer_shape_range},
                                 {"dtypes", bool(functions.infer_datatype)},
                                 {"tiling", bool(functions.tiling)},
                                 {"support", bool(functions.checkSupport)},
                                 {"formats", bool(functions.selectFormat)}});
  return Json::Object({{"type", recorded.type},
                       {"site", recorded.site},
                       {"parameters", DescribeParameters(recorded.parameters)},
                       {"attributes", Json::List(recorded.attributes, DescribeAttribute)},
                       {"configs", Json::List(configs, DescribeConfig)},
                       {"functions", has},
                       {"computed_shapes", functions.computedShapes},
                       {"data_dependencies", functions.dataDependencies},
                       {"strict_formats", recorded.strictFormats},
                       {"launches_when_empty", recorded.core.launchesWhenEmpty}});
}

Json DescribeStruct(DescribeTiling describe) {
  if (!describe) return {};
  const auto field = [](const TilingField& each) {
    return Json::Object({{"type", each.type},
                         {"name", each.name},
                         {"count", each.count ? Json(*each.count) : Json()},
                         {"struct", DescribeStruct(each.nested)}});
  };
  const TilingStruct found = describe();
  return Json::Object({{"name", found.name},
                       {"site", found.site},
                       {"size", found.size},
                       {"fields", Json::List(found.fields, field)}});
}

Json DescribeProject(const std::vector<ops::OpDef*>& definitions) {
  const auto registration = [](const auto& each) {
    return Json::Object({{"operator", each.first}, {"struct", DescribeStruct(each.second)}});
  };
  return Json::Object({{"operators", Json::List(definitions, DescribeOperator)},
                       {"tilings", Json::List(RegisteredTilings(), registration)}});
}

gert::Tensor ReadTensor(Reader& reader, int64_t place) {
  static std::deque<std::string> contents;
  const auto type = ge::DataType(reader.Word());
  const gert::StorageFormat format{ge::Format(reader.Word()), ge::Format(reader.Word())};
  gert::StorageShape shape;
  for (const int64_t extent : reader.Words()) shape.MutableOriginShape().AppendDim(extent);
  for (const int64_t extent : reader.Words()) shape.MutableStorageShape().AppendDim(extent);
  std::string& data = contents.emplace_back(reader.Text());
  gert::Tensor tensor(shape, format, gert::kOnHost, type, data.empty() ? nullptr : data.data());
  tensor.MakeInput(place, reader.Word());
  return tensor;
}

void ReadSide(Reader& reader, Side& side) {
  for (uint64_t left = reader.Word(); left; --left) {
    side.anchors.push_back({reader.Text(), side.tensors.size(), reader.Word()});
    for (size_t at = 0; at < side.anchors.back().count; ++at)
      side.tensors.push_back(ReadTensor(reader, side.tensors.size()));
  }
}

void ReadNode(Reader& reader, Node& node) {
  static const std::string chipName = reader.Text(), platform = reader.Text();
  chip.name = chipName.c_str();
  chip.platform = platform.c_str();
  const std::string packedChip = reader.Text();
  memcpy(&chip.chip, packedChip.data(), std::min(packedChip.size(), sizeof(Chip)));
  node.deterministic = node.deterministicLevel = reader.Word();
  node.type = reader.Text();
  ReadSide(reader, node.inputs);
  ReadSide(reader, node.outputs);
  for (uint64_t left = reader.Word(); left; --left)
    node.attributes.values.push_back({reader.Text(), reader.Text(), reader.Text()});
}

using Fields = std::vector<Json::Field>;

Fields InferShapes(Node& node, const Functions& functions, bool preferRange) {
  gert::InferShapeContext plain(node);
  gert::InferShapeRangeContext ranged(node);
  const bool useRange = functions.infer_shape_range && (preferRange || !functions.infer_shape);
  const ge::graphStatus status =
      useRange ? functions.infer_shape_range(&ranged) : functions.infer_shape(&plain);
  const auto extents = [](const gert::Tensor& output) {
    const gert::Shape& shape = output.GetOriginShape();
    return std::vector<int64_t>(&shape[0], &shape[0] + std::min(shape.GetDimNum(), shape.kMaxDimNum));
  };
  return {{"status", status}, {"shapes", Json::List(node.outputs.tensors, extents)}};
}

Fields InferDataTypes(Node& node, const Functions& functions) {
  gert::InferDataTypeContext context(node);
  const ge::graphStatus status = functions.infer_datatype(&context);
  const auto type = [](const gert::Tensor& output) { return output.GetDataType(); };
  return {{"status", status}, {"dtypes", Json::List(node.outputs.tensors, type)}};
}

Fields Tile(Node& node, const Functions& functions) {
  void* const info = functions.compile_info_creator ? functions.compile_info_creator() : nullptr;
  gert::TilingParseContext parsing(node, info);
  if (const ge::graphStatus status = functions.tiling_parse ? functions.tiling_parse(&parsing) : 0)
    return {{"status", status}};
  const auto room = gert::TilingData::CreateCap(kTilingBytes);
  const auto workspaces = gert::ContinuousVector::Create<size_t>(kMaxWorkspaces);
  gert::TilingContext context(node, info, reinterpret_cast<gert::TilingData*>(room.get()),
                              reinterpret_cast<gert::ContinuousVector*>(workspaces.get()));
  const ge::graphStatus status = functions.tiling(&context);
  const gert::TilingData& data = *context.GetRawTilingData();
  const size_t count = context.GetWorkspaceNum(), *sizes = context.GetWorkspaceSizes(count);
  return {{"status", status},
          {"data", Json::Hex(data.GetData(), std::min(data.GetDataSize(), data.GetCapacity()))},
          {"blocks", context.GetBlockDim()},
          {"key", context.GetTilingKey()},
          {"workspaces", std::vector<size_t>(sizes, sizes + count)}};
}

Fields Consult(Node& node, optiling::OP_CHECK_FUNC function) {
  ge::AscendString result;
  const ge::graphStatus status = function(ge::Operator(node), result);
  return {{"status", status}, {"result", result.GetString()}};
}

Fields Dispatch(const std::string& verb, Node& node) {
  const Functions& functions = FunctionsOf(node.type.c_str());
  if (verb == "shapes" || verb == "bounds") return InferShapes(node, functions, verb == "bounds");
  if (verb == "dtypes") return InferDataTypes(node, functions);
  if (verb == "tiling") return Tile(node, functions);
  return Consult(node, verb == "support" ? functions.checkSupport : functions.selectFormat);
}

Json DescribeReading(const Reading& read) {
  return Json::Object({{"site", read.site},
                       {"of_tensor", read.ofTensor},
                       {"index", read.index},
                       {"kind", read.kind},
                       {"bytes", read.bytes},
                       {"lists", read.lists}});
}

Json Answer(Reader reader) {
  std::vector<ops::OpDef*> definitions;
  for (const auto make : Registry::Get().definitions) definitions.push_back(make());
  const std::string verb = reader.Text();
  if (verb == "describe") return DescribeProject(definitions);
  fe::PlatFormInfos platform;
  Node node;
  node.platform = &platform;
  ReadNode(reader, node);
  keepError = KeepError;
  Fields fields;
  try {
    fields = Dispatch(verb, node);
  } catch (const DataWanted& wanted) {
    return Json::Object({{"wanted", wanted.input}, {"site", wanted.site}});
  }
  fields.push_back({"errors", loggedErrors});
  fields.push_back({"readings", Json::List(Readings(), DescribeReading)});
  return Json::Object(fields);
}

}  // namespace
}  // namespace ascendtile::operators

using namespace ascendtile;

// The chip that `PlatformAscendC` describes is the request's.
extern "C" const BuildRecord* ascendtile_build() {
  static const BuildRecord record{&operators::chip, 1, false};
  return &record;
}

// The stubs of `linking.py` call this.
extern "C" void ascendtile_missing(const char* symbol) {
  dprintf(operators::answerFile, "{\"missing\":\"%s\"}", symbol);
  _exit(0);
}

// The project's own initialisers run before `main`, and may crash or call a stub too.
__attribute__((constructor(101))) static void Start(int, char** arguments) {
  operators::answerFile = std::atoi(arguments[1]);
  operators::CatchCrashes();
  setvbuf(stdout, nullptr, _IOLBF, 0);
}

int main() {
  dprintf(operators::answerFile, "%s", operators::Answer(wire::Reader(STDIN_FILENO)).text().c_str());
}
