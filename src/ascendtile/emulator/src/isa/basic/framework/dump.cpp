// Showing and saving what a tensor holds.
#include "isa/basic/framework/dump.h"

#include <cinttypes>
#include <cstdio>

#include "ascendtile/framework/debug.h"
#include "instructions/call.h"
#include "instructions/minifloats.h"
#include "instructions/simd.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

std::string Show(DType dtype, const uint8_t* elements, uint64_t index) {
  using simd::LoadRaw;
  const uint8_t* element = elements + index * Bits(dtype) / 8;
  if (IsMinifloat(dtype)) {
    const uint8_t code = Bits(dtype) == 4 ? *element >> index % 2 * 4 & 15 : *element;
    return std::to_string(MinifloatValues(dtype)[code]);
  }
  switch (dtype) {
    case DType::kI4:
      return std::to_string(int4b_t(*element >> index % 2 * 4));
    case DType::kF16:
      return std::to_string(float(LoadRaw<half>(element)));
    case DType::kBF16:
      return std::to_string(float(LoadRaw<bfloat16_t>(element)));
    case DType::kF32:
      return std::to_string(LoadRaw<float>(element));
    case DType::kF64:
      return std::to_string(LoadRaw<double>(element));
    default:
      break;
  }
  uint64_t value = 0;
  std::memcpy(&value, element, Bytes(dtype));
  constexpr DTypes kSignedTypes = {DType::kI8, DType::kI16, DType::kI32, DType::kI64};
  const int unused = 64 - Bits(dtype);
  return kSignedTypes.Has(dtype) ? std::to_string(int64_t(value << unused) >> unused) : std::to_string(value);
}

struct DumpRequest {
  uint32_t label, count, rank, shape[8];
};

// Nests the elements from `next` on by the shape. Those past the dumped count show as a dash.
void ShowAxis(std::string& text, const Access& tensor, const DumpRequest& request, uint32_t axis,
              uint64_t& next) {
  const DType dtype = tensor.operand.dtype;
  const bool innermost = axis + 1 == request.rank;
  text += '[';
  for (uint32_t at = 0; at < request.shape[axis] && text.size() < Core::kOutputLimit; ++at) {
    if (at) text += innermost ? ", " : ",\n" + std::string(axis + 1, ' ');
    if (innermost) {
      text += next < request.count ? Show(dtype, tensor.host, next) : "-";
      ++next;
    } else {
      ShowAxis(text, tensor, request, axis + 1, next);
    }
  }
  text += ']';
}

void PrintDump(Site site, const Access& tensor, const char* position, const DumpRequest& request) {
  Core& core = Core::Current();
  std::string text;
  if (core.stream().locatesDumps && site.file)
    text = Format("%s:%d: on %s\n", site.file, site.line, core.Label().c_str());
  text += Format("DumpTensor: desc=%u, addr=%" PRIx64 ", data_type=%s, position=%s, dump_size=%u\n",
                 request.label, tensor.operand.address, Name(tensor.operand.dtype), position, request.count);
  uint64_t next = 0;
  ShowAxis(text, tensor, request, 0, next);
  core.Print(text + '\n');
}

void ExecuteDump(const Instruction& instruction) {
  const Access& tensor = instruction.accesses[0];
  const Space space = tensor.operand.space;
  const char* position = space == Space::kBt ? "BIAS" : space == Space::kFb ? "FIXBUF" : Name(space);
  PrintDump(instruction.site, tensor, position, instruction.Params<DumpRequest>());
}

void ExecuteProbe(const Instruction& instruction) {
  const Access& tensor = instruction.accesses[0];
  const auto& request = instruction.Params<DumpRequest>();
  Core& core = Core::Current();
  Samples& samples = core.launch().samples();
  Sample sample{samples.ForDump(request.label),
                {instruction.site, instruction.name, instruction.pipe, Mode::kRead, core.identity()},
                tensor.operand,
                {request.shape, request.shape + request.rank}};
  if (sample.IsWanted()) sample.bytes.assign(tensor.host, tensor.host + tensor.pattern.run);
  samples.Add(sample);
}

// CANN's debug calls have a barrier on all pipes before and after they look at a tensor.
template <typename Params>
void Inspect(Call& call, const Operand& tensor, uint64_t bytes, Instruction::Executor execute,
             const Params& params) {
  Barrier(PIPE_ALL, call.record.site);
  call.Add(Mode::kRead, tensor, {bytes}, 1);
  call.Issue(0, execute, params);
  Barrier(PIPE_ALL, call.record.site);
}

// Whether the tensor is in a memory of this core.
bool IsOwnLocal(Call& call, const Operand& tensor) {
  if (tensor.space == Space::kGm) call.RequireIn(tensor, {Space::kUb});
  return call.core.Has(tensor.space);
}

void ExecutePrint(const Instruction& instruction) {
  const Access& tensor = instruction.accesses[0];
  const uint32_t count = instruction.Params<uint32_t>(), perBlock = PerBlock(tensor.operand.dtype);
  std::string text;
  for (uint32_t at = 0; at < count; ++at) {
    if (at % perBlock == 0) text += Format("%04u:", at);
    text += ' ' + Show(tensor.operand.dtype, tensor.host, at);
    if ((at + 1) % perBlock == 0 || at + 1 == count) text += '\n';
  }
  Core::Current().Print(text);
}

struct SaveRequest {
  const char* path;
  int32_t* status;
};

void ExecuteSave(const Instruction& instruction) {
  const Access& tensor = instruction.accesses[0];
  const auto& request = instruction.Params<SaveRequest>();
  std::FILE* file = std::fopen(request.path, "wb");
  if (!file) return;
  const bool whole = std::fwrite(tensor.host, 1, tensor.pattern.run, file) == tensor.pattern.run;
  if (std::fclose(file) == 0 && whole) *request.status = 0;
}

}  // namespace

void PrintRegister(Site site, uint32_t label, DType dtype, const uint8_t* elements, uint32_t count) {
  Access values{};
  values.operand.dtype = dtype, values.host = const_cast<uint8_t*>(elements);
  PrintDump(site, values, "REG", {label, count, 1, {count}});
}

void PrintByBlock(const Operand& tensor, uint32_t count, Site site) {
  Call call("Print", PIPE_S, site);
  if (IsOwnLocal(call, tensor))
    Inspect(call, tensor, CeilDiv(uint64_t(count) * Bits(tensor.dtype), 8), ExecutePrint, count);
}

int32_t SaveToFile(const Operand& tensor, uint32_t bytes, const char* path, Site site) {
  Call call("ToFile", PIPE_S, site);
  int32_t status = -1;
  if (IsOwnLocal(call, tensor)) Inspect(call, tensor, bytes, ExecuteSave, SaveRequest{path, &status});
  return status;
}

void Dump(const Operand& tensor, uint32_t label, uint32_t count, const AscendC::ShapeInfo& shape, Site site) {
  Call call("DumpTensor", PIPE_S, site);
  const bool isTable = tensor.space == Space::kBt || tensor.space == Space::kFb;
  if (!isTable || call.core.arch().number != 3510)
    call.RequireIn(tensor, {Space::kUb, Space::kGm, Space::kL1, Space::kL0C});
  call.RequireRange("shapeDim", shape.shapeDim, 0, K_MAX_SHAPE_DIM);
  if (!call.core.Has(tensor.space)) return;
  DumpRequest request{label, count, std::max<uint32_t>(shape.shapeDim, 1), {count}};
  std::copy_n(shape.shape, shape.shapeDim, request.shape);
  const bool isProbed = call.core.launch().samples().ForDump(label);
  if (isProbed) call.record.traits |= kProbes;
  Inspect(call, tensor, CeilDiv(uint64_t(count) * Bits(tensor.dtype), 8),
          isProbed ? ExecuteProbe : ExecuteDump, request);
}

// A pointer into UB is a host address. A pointer into L1 or L0C is an offset, which could belong to either
// memory.
Space SpaceOfPointer(const void* pointer, Site site) {
  Call call("asc_dump", PIPE_S, site);

  const uint64_t address = reinterpret_cast<uint64_t>(pointer);
  if (call.core.Has(Space::kUb)) {
    const uint64_t ub = reinterpret_cast<uint64_t>(ResolveUbAddress(0));
    if (address - ub < call.core.Capacity(Space::kUb)) return Space::kUb;
  }
  if (address < call.core.Capacity(Space::kL1))
    call.Refuse("cannot tell which memory this pointer is into",
                "call asc_dump_l1buf, asc_dump_cbuf or asc_dump_ubuf");
  return Space::kGm;
}

void DumpAt(Space space, const void* pointer, DType dtype, uint32_t label, uint32_t count, Site site) {
  uint64_t address = reinterpret_cast<uint64_t>(pointer);
  if (space == Space::kUb)
    address = reinterpret_cast<uint64_t>(ResolveUbAddress(address)) -
              reinterpret_cast<uint64_t>(ResolveUbAddress(0));
  Dump({address, address, count * Bytes(dtype), space, dtype}, label, count, {}, site);
}

}  // namespace ascendtile
