// The pipes, dtypes and rates of the basic API's instructions.
//
// An instruction that has a kernel for each dtype, or pair of dtypes, lists them beside its kernels instead:
// see `vector/elementwise.cpp`, `vector/cast.cpp`, `cube/quantise.cpp` and `framework/atomics.cpp`.
#pragma once

#include "instructions/opcode.h"

namespace ascendtile::opcodes {

using Rate = VectorRate;

constexpr DTypes kUnsignedTypes = {DType::kU8, DType::kU16, DType::kU32, DType::kU64};
constexpr DTypes kIntegerTypes = kByteTypes | kWordTypes | DTypes{DType::kI64, DType::kU64};
constexpr DTypes kRealTypes = kIntegerTypes | kFloatTypes | DTypes{DType::kBF16};
constexpr DTypes kTransposedTypes =
    kByteTypes | k16Or32BitTypes |
    DTypes{DType::kF8E4M3, DType::kF8E5M2, DType::kF8E8M0, DType::kHiF8, DType::kC32};
constexpr DTypes kMovedTypes = kTransposedTypes | kRealTypes | DTypes{DType::kBool, DType::kF64, DType::kC64};
constexpr DTypes kMinifloatTypes = {DType::kF8E4M3, DType::kF8E5M2, DType::kF8E8M0,
                                    DType::kHiF8,   DType::kF4E2M1, DType::kF4E1M2};
constexpr DTypes kFractalTypes =
    kMinifloatTypes | kFloatTypes | kByteTypes | DTypes{DType::kI4, DType::kBF16, DType::kI32, DType::kU32};

// clang-format off
constexpr Opcode
    kAddDeqRelu     = VectorOpcode("AddDeqRelu",            Rate::kPlain,        {DType::kF16}, {DType::kI32}),
    kBilinear       = VectorOpcode("BilinearInterpolation", Rate::kPlain,        {DType::kF16}),
    kBrcb           = VectorOpcode("Brcb",                  Rate::kPlain,        kRealTypes),
    kCompare        = VectorOpcode("Compare",               Rate::kPlain,        kFloatTypes, kByteTypes),
    kCopy           = VectorOpcode("Copy",                  Rate::kPlain,        kMovedTypes),
    kCreateVecIndex = VectorOpcode("CreateVecIndex",        Rate::kPlain,        kRealTypes),
    kDuplicate      = VectorOpcode("Duplicate",             Rate::kPlain,        kMovedTypes),
    kGather         = VectorOpcode("Gather",                Rate::kGather,       kRealTypes),
    kGatherb        = VectorOpcode("Gatherb",               Rate::kBlockGather,  kRealTypes),
    kGatherMask     = VectorOpcode("GatherMask",            Rate::kGatherMask,   k16Or32BitTypes | kByteTypes),
    kMrgSort        = VectorOpcode("MrgSort",               Rate::kMerge,        kFloatTypes),
    kProposalField  = VectorOpcode("ProposalConcat",        Rate::kPlain,        kFloatTypes),
    kReducePair     = VectorOpcode("ReducePairElem",        Rate::kPlain,        kFloatTypes),
    kReduceBlock    = VectorOpcode("ReduceDataBlock",       Rate::kReduceBlock,  kFloatTypes),
    kReduceRepeat   = VectorOpcode("ReduceRepeat",          Rate::kReduceRepeat, kFloatTypes | kWordTypes),
    kSumRepeat      = VectorOpcode("ReduceRepeat",          Rate::kSumRepeat,    kFloatTypes | kWordTypes),
    kScatter        = VectorOpcode("Scatter",               Rate::kGather,       kRealTypes),
    kShuffle        = VectorOpcode("Interleave",            Rate::kTwoPass,      kRealTypes),
    kSelect         = VectorOpcode("Select",                Rate::kPlain,        kMovedTypes, kIntegerTypes),
    kSort32         = VectorOpcode("Sort32",                Rate::kSort,         kFloatTypes),
    kVectorPadding  = VectorOpcode("VectorPadding",         Rate::kPlain,        k16Or32BitTypes),
    kTransData      = VectorOpcode("TransDataTo5HD",        Rate::kTwoPass,      kTransposedTypes),
    kTransposeImage = VectorOpcode("Transpose",             Rate::kTwoPass,      kTransposedTypes),
    kTranspose      = VectorOpcode("Transpose",             Rate::kTwoPass,      {DType::kF16, DType::kI16, DType::kU16});

// Where an instruction's pipe depends on its memories, the call changes the pipe that is given here.
constexpr Opcode
    kLoad2D            {"LoadData",              PIPE_MTE1, kUpTo32BitTypes | kMinifloatTypes},
    kLoad3D            {"LoadData",              PIPE_MTE1, kFractalTypes},
    kLoadTransposed    {"LoadDataWithTranspose", PIPE_MTE1, kFractalTypes},
    kLoadSparse        {"LoadDataWithSparse",    PIPE_MTE1, {DType::kI8}, {DType::kU8}},
    kFillMatrix        {"Fill",                  PIPE_MTE1, k16Or32BitTypes},
    kMmad              {"Mmad",                  PIPE_M,    kFloatTypes | kMinifloatTypes | DTypes{DType::kBF16, DType::kI4, DType::kI8}},
    kMmadMx            {"MmadMx",                PIPE_M,    kMinifloatTypes, {DType::kF8E8M0}},
    kMmadSparse        {"MmadWithSparse",        PIPE_M,    {DType::kI8}},
    kFixpipe           {"Fixpipe",               PIPE_FIX,  {}, {DType::kU64}},
    kLoadImage         {"LoadImageToLocal",      PIPE_MTE2, {DType::kI8, DType::kF16}},
    kCopyNdToNz        {"DataCopy",              PIPE_MTE2, kUpTo32BitTypes | kMinifloatTypes},
    kCopyNzToNd        {"DataCopy",              PIPE_MTE3, kUpTo32BitTypes | kMinifloatTypes | kIntegerTypes},
    kFillGlobal        {"Fill",                  PIPE_MTE3, kRealTypes},
    kReadUncached      {"ReadGmByPassDCache",    PIPE_S,    kIntegerTypes},
    kWriteUncached     {"WriteGmByPassDCache",   PIPE_S,    kIntegerTypes},
    kSetAippFunctions  {"SetAippFunctions",      PIPE_S,    {DType::kU8}},
    kSetDequantTable   {"SetDeqScale",           PIPE_S,    {DType::kU64}};
// clang-format on

}  // namespace ascendtile::opcodes
