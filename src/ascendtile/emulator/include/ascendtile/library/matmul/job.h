// What a Matmul object hands to the runtime: its template arguments as data, and all that its `Set` calls
// said.
#pragma once

#include "ascendtile/library/matmul/types.h"

namespace ascendtile::matmul {

enum Side : uint8_t { kA, kB };

struct MatrixType {
  DType dtype;
  Space space;
  CubeFormat format;
  LayoutMode layout;
  bool mayTranspose, shared;
  bool hasScales;  // Whether it is an MX matrix.
  CubeFormat scaleFormat;
};

// A policy's own `CopyCubeIn`. The first argument of each function is the object's `Modules`.
struct InputModule {
  void (*setInput)(void*, bool transposed);
  Operand (*load)(void*, int32_t row, int32_t col, int32_t height, int32_t width);
  void (*release)(void*, int32_t row, int32_t col);
  void (*destroy)(void*);
};

struct Description {
  MatrixType inputs[2], c, bias;
  MatmulConfig config;
  AscendC::PolicyType policy;
  bool sparse;
  StoreCallback store;
  LoadCallback loads[2];
  const InputModule* modules[2];
  bool reachesUb;  // Whether the server stores a result straight into a vector core's UB.
};

enum class Scaling : uint8_t { kNone, kScalar, kVector };

// How an int8 B becomes float16. The offset comes first, and then the scale.
struct AntiQuant {
  Scaling scaling = Scaling::kNone;
  uint64_t scalars[2] = {};
  Operand vectors[2] = {};
};

struct Job {
  // The `Set` calls change the shapes in it. `M`, `N`, `Ka` and `Kb` are those of the whole matrices in GM.
  TCubeTiling tiling;
  int32_t pitchOfC = 0;                              // If 0, it is `N`.
  int32_t plannedM = 0, plannedN = 0, plannedK = 0;  // A core's part, before any `SetTail`.
  uint32_t version = 0;                              // A new value starts the product from its first block.

  Operand inputs[2] = {}, bias = {}, scales = {}, sparseIndex = {};
  Operand mxScales[2] = {};
  bool scalesTransposed[2] = {};
  bool isSet[2] = {}, transposed[2] = {}, hasBias = false;
  Scaling scaling = Scaling::kNone;
  uint64_t scale = 0, scalarA = 0;
  uint64_t userInfo = 0, userData = 0;
  Operand workspace = {};  // The 310P's, in UB.
  AntiQuant antiQuant;
};

struct Destination {
  Operand tensor;
  uint8_t atomic = 0;  // 1 adds, 2 keeps the maximum and 3 the minimum.
  bool sequential =
      false;             // Whether a base block is stored by itself, or else at its place in the whole of C.
  uint8_t subBlock = 0;  // The vector core that has the tensor, if that is in UB.
};

struct Batch {
  int32_t counts[2];    // Of the matrices in A and in B.
  uint32_t strides[2];  // Between them, in elements. With 0 the layout decides.
  bool accumulates;
};

// The state of an object on the cube core, which only the runtime reads.
struct alignas(8) EngineStorage {
  unsigned char bytes[2304];
};

ASCENDTILE_API void StartEngine(EngineStorage& engine, const Description& description, void* modules,
                                const Job& job, Site site);
// Computes the next base block, into `l0c` if that is given. Returns false after the last.
ASCENDTILE_API bool Iterate(EngineStorage& engine, const Job& job, bool accumulates, const Operand* l0c,
                            Site site);
ASCENDTILE_API void StoreBlock(EngineStorage& engine, const Job& job, const Destination& c, Site site);
ASCENDTILE_API void IterateAll(EngineStorage& engine, const Job& job, const Destination& c, Site site);
ASCENDTILE_API void IterateBatch(EngineStorage& engine, const Job& job, const Batch& batch,
                                 const Destination& c, Site site);
ASCENDTILE_API void End(EngineStorage& engine, Site site);
// For a policy's modules: the job in hand, and the runtime's own copy of one base block from GM.
ASCENDTILE_API const Job& CurrentJob(EngineStorage& engine);
ASCENDTILE_API void CopyBlock(EngineStorage& engine, Side side, const Operand& l1, int32_t row, int32_t col,
                              Site site);

template <typename Type>
constexpr CubeFormat ScaleFormatOf() {
  if constexpr (kHasScales<Type>) return Type::scaleFormat;
  return CubeFormat::ND;
}

template <typename Type>
constexpr MatrixType kMatrixType{kDTypeOf<typename Type::T>,
                                 SpaceOf(Type::pos),
                                 Type::format,
                                 Type::layout,
                                 Type::isTrans,
                                 Type::ibShare,
                                 kHasScales<Type>,
                                 ScaleFormatOf<Type>()};

template <typename Type, typename = void>
constexpr bool kIsSparse = false;
template <typename Type>
constexpr bool kIsSparse<Type, decltype(void(Type::indexPosition))> = true;

}  // namespace ascendtile::matmul
