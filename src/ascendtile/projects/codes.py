"""CANN's numbers for dtypes and formats, which are those of `graph/types.h`."""

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import ALL
from ascendtile.opdef.info.vocabulary import numpy_name, words_of

GE_DTYPES = words_of(
    """FLOAT FLOAT16 INT8 INT32 UINT8 UNUSED INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING
    DUAL_SUB_INT8 DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF
    DUAL VARIANT BF16 UNDEFINED INT4 UINT1 INT2 UINT2 COMPLEX32 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN
    FLOAT8_E8M0 FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1 FLOAT4_E1M2 HIFLOAT4"""
)
DTYPES = tuple(map(numpy_name, GE_DTYPES))
FORMATS = words_of(
    """NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0
    FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN
    FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS
    HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD
    NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC FRACTAL_Z_3D_TRANSPOSE
    FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN NYUV NYUV_A NCL FRACTAL_Z_WINO
    C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8"""
)
UNDEFINED = "undefined"

_CPP_TYPES = {dtype.name: dtype.cpp for dtype in ALL} | {
    "float64": "double",
    "int4": "AscendC::int4b_t",
    "float8_e4m3fn": "fp8_e4m3fn_t",
    "float8_e5m2": "fp8_e5m2_t",
    "float8_e8m0": "fp8_e8m0_t",
    "hifloat8": "hifloat8_t",
    "float4_e2m1": "fp4x2_e2m1_t",
    "float4_e1m2": "fp4x2_e1m2_t",
    "complex32": "complex32",
    "complex64": "complex64",
}
_HOST_NAMES = {"float8_e8m0": "float8_e8m0fnu", "float4_e2m1": "float4_e2m1fn"}
_CANN_NAMES = {host: cann for cann, host in _HOST_NAMES.items()}


def dtype_at(code: int) -> str:
    return DTYPES[code] if 0 <= code < len(DTYPES) else UNDEFINED


def format_at(code: int) -> str:
    return FORMATS[code] if 0 <= code < len(FORMATS) else "RESERVED"


def ge_dtype(dtype: str) -> str:
    """GE's name for a dtype, such as `DT_FLOAT`."""
    return f"DT_{GE_DTYPES[DTYPES.index(dtype)]}"


def cpp_type(dtype: str) -> str:
    """A kernel's name for a dtype. A dtype that the chip lacks is an error only if a kernel uses it."""
    return _CPP_TYPES.get(dtype, "unknown")


def host_name(dtype: str) -> str:
    """The name that ml_dtypes and torch give a dtype."""
    return _HOST_NAMES.get(dtype, dtype)


def cann_name(host: str) -> str:
    return _CANN_NAMES.get(host, host)


def host_dtype(dtype: str) -> np.dtype:
    # Importing it teaches NumPy the names.
    import ml_dtypes  # noqa: F401

    try:
        return np.dtype(host_name(dtype))
    except TypeError:
        raise Error(Kind.TYPE, f"NumPy has no dtype for {dtype}") from None


def macros() -> str:
    """Macros for the dtypes and formats, which a kernel compares with `ORIG_DTYPE_X` and `FORMAT_X`."""
    numbers = [(f"DT_{name}", code) for code, name in enumerate(GE_DTYPES)]
    numbers += [(f"FORMAT_{name}", code) for code, name in enumerate(FORMATS)]
    return "".join(f"#ifndef {name}\n#define {name} {code}\n#endif\n" for name, code in numbers)
