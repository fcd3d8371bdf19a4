"""The words that information files use."""


def words_of(text: str) -> tuple[str, ...]:
    return tuple(text.split())


CONVERTER_DTYPES = words_of(
    """float16 float float32 bfloat16 double bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
    int2 int4 uint1 qint8 qint16 qint32 quint8 quint16 complex32 complex64 complex128 string string_ref
    resource dual dual_sub_int8 dual_sub_uint8 hifloat8 float8_e4m3fn float8_e5m2 float8_e8m0
    float4_e2m1 float4_e1m2"""
)
"""What CANN's `.ini` converter accepts. CANN's own files use a few more."""
DTYPES = (*CONVERTER_DTYPES, "float6_e3m2", "float6_e2m3")

PLAIN_FORMATS = words_of("ND NCHW NHWC HWCN CHWN NDHWC NCDHW DHWCN DHWNC")
CONVERTER_FORMATS = PLAIN_FORMATS + words_of(
    """NC1HWC0 NC1HWC0_C04 NDC1HWC0 C1HWNCoC0 C1HWNC0 NHWC1C0 NC1C0HWPAD NC1KHKWHWC0 FSR_NCHW
    FRACTAL_NZ FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8 FRACTAL_Z FRACTAL_Z_C04 FRACTAL_Z_3D
    FRACTAL_Z_3D_TRANSPOSE FRACTAL_Z_G FRACTAL_ZZ FRACTAL_ZN_LSTM FRACTAL_ZN_RNN FRACTAL_DECONV
    FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS FRACTAL_DECONV_SP_STRIDE8_TRANS BN_WEIGHT
    FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE
    HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS MD CN NC NULL"""
)
FORMATS = CONVERTER_FORMATS + words_of(
    "ND_RNN_BIAS C1HWC0 FRACTAL_Z_WINO FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 NCL ALL"
)

ATTRIBUTE_TYPES = words_of(
    "int float bool str listInt listFloat listBool listStr listListInt type listType tensor listTensor"
)
PATTERNS = words_of("formatAgnostic broadcast broadcastEnhanced reduce rangeAgnostic dynamic")

FLAGS = words_of(
    """dynamicFormat needCheckSupport heavyOp dynamicShapeSupport dynamicRankSupport dynamicCompileStatic
    softsync inputMemContinues outputMemContinues precision_reduce enableVectorCore partial async"""
)
"""Groups whose `flag` is `true` or `false`."""
TENSOR_KEYS = words_of(
    """name paramType dtype format unknownshape_format reshapeType valueDepend shape needCompile shapesType
    sub_format tuneformatSwitch initValue virtual for_bin_dtype for_bin_format outputShapeDependOnCompute
    type"""
)
ATTRIBUTE_KEYS = words_of("type value paramType defaultValue")
OPERATOR_KEYS = tuple(f"{group}.flag" for group in FLAGS) + words_of(
    """attr.list opFile.value opInterface.value op.pattern jitCompile.flag coreType.value
    prebuildPattern.value slicePattern.value rangeLimit.value aclnnSupport.value promoteType.value
    opImplSwitch.value multiKernelSupportDynamicGraph.value compute.cost binfile.name kernel.name
    sgatKeyAttr.list mc2.ctx imp_path.path"""
)

# Names from NumPy, torch, msopgen and C++ that no measure of likeness would match to the right word.
_OTHER_DTYPE_NAMES = {
    "fp16": "float16",
    "half": "float16",
    "fp32": "float32",
    "bf16": "bfloat16",
    "fp64": "double",
    "float64": "double",
    "int": "int32",
    "long": "int64",
}


def numpy_name(dtype: str) -> str:
    """NumPy's name for a dtype of an information file, msopgen or GE (`DT_FLOAT`)."""
    word = dtype.lower().removeprefix("dt_")
    word = _OTHER_DTYPE_NAMES.get(word, word)
    return {"float": "float32", "double": "float64"}.get(word, word)


def library_name(dtype: str) -> str:
    """The word that an information file uses for a dtype."""
    name = numpy_name(dtype)
    return _OTHER_DTYPE_NAMES.get(name, name)


def usual_spelling(word: str) -> str:
    """A dtype or format from another tool, such as `DT_BF16`, as an information file would spell it."""
    bare = word.lower().removeprefix("dt_").removeprefix("format_")
    return _OTHER_DTYPE_NAMES.get(bare, bare)
