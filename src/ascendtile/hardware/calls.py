"""Which products have each call of Ascend C, and in which dtypes. `support.py` reads these tables.

A key lists calls, or forms of a call. Its value names the products that have them, or gives dtypes to sets of
products: a product has the call if it is in any of the sets, and takes the dtypes of all that it is in,
less the types that it lacks altogether.

`f32>f16` is a conversion, `i8*i8>i32` a matrix product, and `/` parts alternatives. `any` is every type.
A call that no table lists exists on every product.

The facts are those of Huawei's API reference. A comment says where CANN's code shows otherwise.
"""

from collections.abc import Mapping

from .products import Product

Table = Mapping[str, Product | Mapping[Product, str]]

A950, A2, A310B = Product.A950, Product.A2, Product.A310B
A310P = Product.A310P_AI_CORE | Product.A310P_VECTOR_CORE
ALL = A950 | A2 | A310B | A310P
NOT_310B, NOT_310P, NOT_950 = ALL & ~A310B, ALL & ~A310P, ALL & ~A950

FLOATS = "f16 f32"
NUMBERS = f"i16 i32 {FLOATS}"
BYTES, WORDS, LONGS = "i8 u8", "i16 u16 i32 u32", "i64 u64"
INTEGERS = f"{BYTES} {WORDS} {LONGS}"
REALS = f"{INTEGERS} {FLOATS} bf16"
B16_B32 = f"{WORDS} {FLOATS} bf16"
FRACTALS = f"{BYTES} i32 u32 {FLOATS} bf16"
FP8, FP4, COMPLEX = "e4m3 e5m2 hif8", "e2m1 e1m2", "c32 c64"
MINIFLOATS = f"{FP8} e8m0 {FP4}"
UP_TO_32_BITS = f"struct bool i4 {BYTES} {B16_B32} {MINIFLOATS} c32"

COPIES: Table = {
    "DataCopy, GetValue, SetValue": ALL,
    "DataCopy of slices": NOT_310B,
    "DataCopy from ND to NZ into UB": {NOT_310B: UP_TO_32_BITS},
    # The reference leaves out the 310B, whose Matmul loads in this way.
    "DataCopy from ND to NZ into L1": {NOT_310P: UP_TO_32_BITS, A310P: B16_B32},
    "DataCopy from L0C to UB": {A310P: f"i32 u32 {FLOATS} f32>f16 i32>i8/u8/i16/f16"},
    "DataCopy from UB to L0C": {A310P: f"i32 u32 {FLOATS} f16>f32"},
    "DataCopy from NZ to ND": {NOT_310B: B16_B32, A950: "any"},
    "DataCopy from DN to NZ": {A950: f"{BYTES} {B16_B32} {MINIFLOATS}"},
    "DataCopy of several axes, NdDmaDci, SetLoopModePara, ResetLoopModePara": A950,
    "DataCopyPad": {A950 | A2: "any", A310B: UP_TO_32_BITS},
    "DataCopyPad from GM to L1, DataCopyPad in compact mode, DataCopyL1ToUB": A950,
    "DataCopy from L1 to GM": A2 | A310B,
    "DataCopy into BT": {NOT_310P: "f16/f32>f32 i32>i32", A950: "bf16>f32"},
    "SetPadValue": A950 | A2,
    "Copy": {NOT_310P: B16_B32, A950: f"{REALS} {MINIFLOATS}"},
    "Copy of a count": {A950: f"{REALS} {MINIFLOATS}"},
    "SetAtomicAdd, SetAtomicType": {ALL: f"i16 {FLOATS}", NOT_310P: "i32", A950 | A2: "i8 bf16"},
    "SetAtomicMax, SetAtomicMin": {A950 | A2: f"i8 {NUMBERS} bf16"},
}

ARITHMETIC: Table = {
    "Add, Sub": {ALL: NUMBERS, A950: f"{REALS} {COMPLEX}"},
    "Mul": {ALL: NUMBERS, A950: f"{B16_B32} {LONGS} {COMPLEX}"},
    "Div": {ALL: FLOATS, A950: f"{WORDS} {LONGS} {COMPLEX}"},
    "Max, Min": {ALL: NUMBERS, A950: REALS},
    "Adds": {ALL: NUMBERS, A950: f"{BYTES} {LONGS} bf16 {COMPLEX}"},
    "Muls": {ALL: NUMBERS, A950: f"{LONGS} bf16 {COMPLEX}"},
    "Maxs, Mins": {ALL: NUMBERS, A950: f"{BYTES} {LONGS} bf16"},
    "Subs": {A950: f"{NUMBERS} {LONGS} bf16 {COMPLEX}"},
    "Divs": {A950: f"{FLOATS} {LONGS} {COMPLEX}"},
    "Exp, Ln, Sqrt, Rsqrt, LeakyRelu": {ALL: FLOATS},
    "Reciprocal": {ALL: FLOATS, A950: LONGS},
    "Abs": {ALL: FLOATS, A950 | A310B: "i16", A950: "i8 i32 i64 c32>f16 c64>f32"},
    "Relu": {ALL: f"i32 {FLOATS}", A950: "i64"},
    "Neg": {A950: f"i8 {NUMBERS} i64"},
    "Prelu, AbsSub, FusedAbsSub": {A950: FLOATS},
    "ExpSub, FusedExpSub": {A950: f"{FLOATS} f16>f32"},
    "Mull": {A950: "i32 u32"},
    "AddRelu, SubRelu": {ALL: FLOATS, NOT_310B: "i16", A950: LONGS},
    "AddReluCast, SubReluCast": {ALL: "f32>f16 f16>i8", NOT_310B: "i16>i8", A950: "i64>f32/i32"},
    "Axpy": {ALL: f"{FLOATS} f16>f32", A950: f"{LONGS} bf16"},
    "MulAddDst": {ALL: FLOATS, NOT_310B: "f16>f32", A310B: WORDS, A950: LONGS},
    "FusedMulAdd": {ALL: FLOATS, A950: f"{LONGS} bf16"},
    "MulAddRelu, FusedMulAddRelu": {ALL: FLOATS, A950: LONGS},
    "BilinearInterpolation": {NOT_310B: "f16"},
    "MulCast": {ALL: "f16>i8/u8", A950: "i64>f32/i32"},
    "MulsCast, FusedMulsCast": {A950: "f32>f16"},
    "And, Or": {ALL: "i16 u16", A950: INTEGERS},
    "Not": {ALL: "i16 u16", A950: f"{INTEGERS} {FLOATS}"},
    "Ands, Ors": {A950: f"i16 u16 {LONGS}"},
    "ShiftLeft, ShiftRight": {NOT_310P: WORDS, A950: INTEGERS},
    "ShiftLeft by a tensor, ShiftRight by a tensor": {A950: INTEGERS},
    "Compare": {ALL: FLOATS, A2: "i32", A950: f"{REALS} f64"},
    "Compares, CompareScalar": {ALL: FLOATS, A2: "i32", A310B: WORDS, A950: f"{REALS} f64"},
    "Compare into the mask register": {NOT_310B: FLOATS},
    "SetCmpMask, GetCmpMask": NOT_310B,
    "Select": {ALL: FLOATS, A950: f"{REALS} {COMPLEX}"},
}

# The reference gives the 310P f32>i64, where its code has f32>i32.
_ROUNDED: Mapping[Product, str] = {
    ALL: "f16/f32>i32",
    NOT_310P: "i16>f16 f16>i8/u8/i16 bf16>i32 i32/i64>f32 f32>i16/i64/f16/bf16/f32",
    A950 | A2: "f16>i4",
    A950: "f16>bf16 bf16>f16/e2m1/e1m2 i64>f64 f64>bf16/f32 c64>c32/c64",
}
_UNROUNDED: Mapping[Product, str] = {
    ALL: "i8/u8/i16/f32>f16 f16>i8/u8/f32 i32>i16/f32",
    NOT_310B: "f16>i4",
    NOT_310P: "i16/bf16>f32 i32>i64 i64>i32",
    A950 | A2: "i4>f16",
    A950: "i4>i16/bf16 i8>i16/i32 u8>u16/u32 i16>i4/u8/i32/u32 u16>u8/u32 i32>u8/u16 u32>u8/i16/u16 "
    "e2m1/e1m2>bf16 hif8>f16/f32 e4m3/e5m2>f32 c32>c64 c64>c32",
}


def _mode(*parts: Mapping[Product, str]) -> Mapping[Product, str]:
    """The conversions that a rounding mode has. The one that `SetDeqScale` scales ignores its mode."""
    parts = (*parts, {ALL: "i32>f16"})
    return {key: " ".join(part.get(key, "") for part in parts) for each in parts for key in each}


_DIRECTED = _mode(_ROUNDED, {A310P: "f16>i8/u8"})

CONVERSIONS: Table = {
    "Cast with CAST_NONE": _mode(_UNROUNDED),
    "Cast with CAST_RINT": _mode(_ROUNDED, {A310P: "f16>i16", A950: "f32>e4m3/e5m2"}),
    "Cast with CAST_FLOOR, Cast with CAST_CEIL": _DIRECTED,
    "Cast with CAST_ROUND": _mode(_DIRECTED, {A950: "f16/f32>hif8"}),
    "Cast with CAST_TRUNC": _mode(_DIRECTED, {A950: "f64>i32/i64"}),
    "Cast with CAST_ODD": _mode({ALL: "f32>f16", A950: "c64>c32"}),
    "Cast with CAST_HYBRID": {A950: "f16/f32>hif8"},
    "Truncate": {A950: f"{FLOATS} bf16"},
    "CastDequant, CastDeq": {NOT_310B: "i16>i8/u8", A950 | A2: "i32>f16"},
    "AddDeqRelu": {NOT_310B: "f16"},
    "SetDeqScale": {NOT_310B: "u64"},
}

REDUCTIONS: Table = {
    "ReduceSum": {ALL: FLOATS, A950: f"i32 u32 {LONGS}"},
    "ReduceMax, ReduceMin": {ALL: FLOATS, A950: f"{WORDS} {LONGS}"},
    "ReduceRepeat, WholeReduceSum, WholeReduceMax, WholeReduceMin, RepeatReduceSum": {
        ALL: FLOATS,
        A950: WORDS,
    },
    "ReduceDataBlock, BlockReduceSum, BlockReduceMax, BlockReduceMin": {ALL: FLOATS},
    "ReducePairElem, PairReduceSum": {ALL: FLOATS},
    "GetReduceRepeatSumSpr": A950 | A2,
    "GetReduceRepeatMaxMinSpr": A2 | A310P,
    "Sort32, MrgSort": {NOT_310P: FLOATS},
    "RpSort16, MrgSort4, ProposalConcat, ProposalExtract": {A310P: FLOATS},
}

REARRANGEMENTS: Table = {
    "Duplicate": {ALL: B16_B32, A950: f"bool {REALS} {MINIFLOATS} {COMPLEX}"},
    "Brcb": {NOT_310B: B16_B32, A950: REALS},
    "CreateVecIndex": {ALL: NUMBERS, A950: "i8 i64"},
    "VectorPadding": {A310P: B16_B32},
    "Gather": {ALL: f"{WORDS} {FLOATS}", A2: "bf16", A310B: BYTES, A950: REALS},
    "Gatherb": {A2: "u16 u32", A310B: f"{BYTES} {B16_B32} i64", A950: REALS},
    "Scatter": {A310P: f"u16 u32 {FLOATS}", A310B: f"{BYTES} {WORDS} {FLOATS}", A950: REALS},
    "GatherMask": {ALL: f"{WORDS} {FLOATS}", A950 | A2: "bf16", A950: BYTES},
    "Interleave, DeInterleave": {A950: REALS},
    "Transpose": {ALL: "i16 u16 f16"},
    "Transpose of images": {NOT_310B: f"{BYTES} {WORDS} {FLOATS}", A950: f"i4 bf16 {MINIFLOATS} c32"},
    "TransDataTo5HD": {ALL: f"{BYTES} {WORDS} {FLOATS}", A950: "bf16"},
}

CUBE: Table = {
    "LoadData with LoadData2DParams": {NOT_310P: UP_TO_32_BITS, A310P: f"i4 {BYTES} i16 u16 f16"},
    "LoadData with LoadData2DParamsV2, LoadData with LoadData2DMxParams": {A950: UP_TO_32_BITS},
    "LoadData with LoadData3DParamsV1": {A310P: f"{BYTES} f16"},
    "LoadData with LoadData3DParamsV2": {ALL: f"{BYTES} f16", NOT_310P: FRACTALS, NOT_950: "i4", A950: FP8},
    "LoadDataWithTranspose": {NOT_310P: FRACTALS, A2 | A310B: "i4", A950: f"{FP8} {FP4}"},
    "LoadDataWithTranspose with LoadData2dTransposeParamsV2": {A950: f"{FRACTALS} {FP8} {FP4}"},
    "LoadData from GM to L0, LoadDataWithTranspose into L0A, Fill of L0": NOT_950,
    "SetLoadDataRepeatWithStride, Mmad with disableGemv": A950,
    "LoadDataWithStride": {A950: f"{FRACTALS} {FP8}"},
    "LoadDataWithSparse": {A2: "i8"},
    "MmadWithSparse": {A2: "i8*i8>i32"},
    "LoadDataUnzip, LoadUnzipIndex": A310P,
    "LoadImageToLocal": {ALL: "i8 f16", A950 | A310P: "u8"},
    "SetLoadDataBoundary": A2 | A310P,
    "SetLoadDataRepeat, SetFmatrix with FMATRIX_RIGHT": NOT_310P,
    "Fill of a matrix": {ALL: "i16 u16 f16", NOT_310P: B16_B32},
    "Mmad": {
        ALL: "i8*i8>i32 f16*f16>f32",
        NOT_310P: "bf16*bf16>f32 f32*f32>f32",
        NOT_950: "i4*i4>i32",
        A310P: "u8*i8/u8>i32 f16*f16>f16",
        A950: "e4m3/e5m2*e4m3/e5m2>f32 hif8*hif8>f32",
    },
    "MmadMx": {A950: "e4m3/e5m2*e4m3/e5m2>f32 e2m1/e1m2*e2m1/e1m2>f32"},
    "BroadCastVecToMM": {A310P: f"i32 {FLOATS}"},
    "Fixpipe, DataCopy with DataCopyCO12DstParams": {
        NOT_310P: "f32>f32/f16/bf16/i8/u8 i32>i32/f16/i8/u8",
        A950: "f32>e4m3/hif8 i32>bf16",
    },
    "Fixpipe with FixpipeParamsArch3510, Fixpipe that scales floats": A950,
    "SetFixPipeConfig, SetFixpipeNz2ndFlag, SetHF32Mode": NOT_310P,
    "SetFixPipeAddr, SetFixPipeClipRelu": A310B,
}

SYSTEM: Table = {
    "CrossCoreSetFlag, CrossCoreWaitFlag, GroupBarrier": A950 | A2,
    "SyncAll, IBSet, IBWait, InitDetermineComputeWorkspace, WaitPreBlock, NotifyNextBlock": NOT_310B,
    "DataSyncBarrier": NOT_310P,
    "ReadGmByPassDCache, WriteGmByPassDCache": {A950 | A2: INTEGERS},
    "AtomicAdd, AtomicMax, AtomicMin": {A950: f"i32 u32 {LONGS} f32"},
    "AtomicCas, AtomicExch": {A950: "u32 u64"},
    "CheckLocalMemoryIA": NOT_950,
    "Mutex::Lock, Mutex::Unlock": A950,
}

FUNCTIONS: Table = {
    "Floor": {ALL: FLOATS},
    "Acos, Acosh, Asin, Asinh, Atan, Atanh, Cos, Cosh, Sin, Sinh, Tan, Tanh, Digamma, Erf, Erfc, Lgamma, "
    "Log, Log2, Log10, Axpy, Ceil, Round, Trunc, Frac, Fmod, ClampMax, ClampMin, CumSum": {NOT_310B: FLOATS},
    "Exp": {A950 | A2: FLOATS},
    "Sign": {NOT_310B: FLOATS, A950: "i64"},
    "Power": {NOT_310B: f"i32 {FLOATS}", A950: f"{BYTES} {B16_B32}"},
    "Xor": {ALL: "i16 u16"},
    "Fma, Rint, SinCos, IsInf, IsNan": {A950: FLOATS},
    "Hypot, IsFinite": {A950: f"{FLOATS} bf16"},
    "Clamp": {A950: REALS},
    "BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseNot": {A950: INTEGERS},
    "LogicalAnd, LogicalOr, LogicalXor, LogicalNot, LogicalAnds, LogicalOrs, Where": {A950: f"bool {REALS}"},
    "Gelu, FasterGelu, FasterGeluV2, GeGLU, SwiGLU, Sigmoid, Silu, Swish": {NOT_310B: FLOATS},
    "ReGlu": {NOT_310B: f"{FLOATS} bf16"},
}

ROUTINES: Table = {
    "SoftMax, SimpleSoftMax, SoftmaxFlashV2, SoftmaxGrad, SoftmaxGradFront": {ALL: FLOATS},
    "LogSoftMax, SoftmaxFlash, AdjustSoftMaxRes": {NOT_310B: FLOATS},
    "SoftmaxFlashV3": {A950 | A2: "f16"},
    "RmsNorm, BatchNorm, DeepNorm, LayerNormGrad, LayerNormGradBeta": {NOT_310B: FLOATS},
    "LayerNorm, Normalize, WelfordUpdate": {NOT_310B: FLOATS, A950: "bf16"},
    "WelfordFinalize": {NOT_310B: "f32"},
    "GroupNorm": {A950 | A2: FLOATS},
    "Sum, Mean": {NOT_310B: FLOATS},
    "ReduceSum": {A950 | A2: "f32", A950: f"i32 u32 {LONGS}"},
    "ReduceMax, ReduceMin": {A950 | A2: FLOATS, A950: REALS},
    "ReduceMean, ReduceProd": {A950 | A2: "f32"},
    "ReduceAny, ReduceAll": {A950 | A2: "u8 f32"},
    "ReduceXorSum": {NOT_310B: "i16"},
    "Sort, TopK": {NOT_310B: FLOATS, A950: REALS},
    "Extract, Select": {NOT_310B: FLOATS},
    "DropOut": {NOT_310B: FLOATS, A950: "bf16"},
    # The reference leaves out the 310B, for which Huawei's LinSpace calls it.
    "Arange": {ALL: NUMBERS, A950: "i64"},
    "Broadcast": {NOT_310B: f"{BYTES} {B16_B32}", A950: "any"},
    "Fill of GM": {NOT_310B: B16_B32, A950: REALS},
    "Pad, UnPad": {NOT_310B: f"{WORDS} {FLOATS}"},
    "Transpose": {NOT_310B: f"{WORDS} {FLOATS}", A950: f"{BYTES} bf16"},
    "TransData": {A950 | A2: "i16 u16 f16 bf16"},
    "AscendQuant": {NOT_310B: FLOATS, A950: "bf16"},
    "AscendDequant": {NOT_310B: f"{FLOATS} bf16"},
    "AscendAntiQuant": {NOT_310B: "f16 bf16", A950: "f32"},
    "Quantize, Dequantize, AntiQuantize": A950,
    "PhiloxRandom": {A950: "i32 u32 f32"},
}

MATMUL: Table = {
    "Matmul": {
        ALL: "f16*f16>f16/f32 i8*i8>i32/f16/i8/u8",
        NOT_310P: " ".join(f"{it}*{it}>f16/bf16/f32/i8/u8" for it in ("f16", "bf16", "f32")),
        NOT_950: "i4*i4>i32/f16/i8/u8",
        A310P: "f16*i8>f16/f32",
        A950: "i8*i8>bf16 e2m1/e1m2*e2m1/e1m2>f16/bf16/f32 "
        + " ".join(f"{it}*{it}>f16/bf16/f32/e4m3/hif8" for it in ("f16", "bf16", "f32", "e4m3/e5m2", "hif8")),
    },
    "SetAntiQuantScalar, SetAntiQuantVector": A310P,
}
