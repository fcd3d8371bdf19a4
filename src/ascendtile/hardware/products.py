"""The products that Huawei's API reference tells apart, and the element types that it names."""

from enum import Flag, auto
from functools import cache

from .arch import DAV_2002, DAV_2201, DAV_3002, DAV_3510, Arch
from .units import Core


class Product(Flag):
    """A set of products. A2 stands for the A3 too, which has the same calls."""

    A950 = auto()
    A2 = auto()
    A310B = auto()
    A310P_AI_CORE = auto()
    A310P_VECTOR_CORE = auto()


TITLES = {
    Product.A950: "Ascend 950",
    Product.A2: "Atlas A2/A3",
    Product.A310B: "Ascend 310B",
    Product.A310P_AI_CORE: "Ascend 310P",
    Product.A310P_VECTOR_CORE: "Ascend 310P's Vector Core",
}
PRODUCT_ARCHS = dict(zip(Product, (DAV_3510, DAV_2201, DAV_3002, DAV_2002, DAV_2002), strict=True))

ELEMENTS = {
    "struct": "this type",
    "bool": "bool",
    "i4": "int4",
    **{f"{sign[0]}{bits}": f"{sign}{bits}" for bits in (8, 16, 32, 64) for sign in ("int", "uint")},
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "e4m3": "float8_e4m3",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0",
    "hif8": "hifloat8",
    "e2m1": "float4_e2m1",
    "e1m2": "float4_e1m2",
    "c32": "complex32",
    "c64": "complex64",
}
"""The short name of each element type and its full name, in the order of the emulator's `DType`."""

# The compiler has no use for these, so `Arch.dtypes` leaves them out.
_EVERYWHERE = {"struct", "i4", "f64"}
_ONLY_950 = {"e4m3", "e5m2", "e8m0", "hif8", "e2m1", "e1m2", "c32", "c64"}


@cache
def elements_of(product: Product) -> frozenset[str]:
    """The short names of the types that a product's tensors can have."""
    names = {dtype.name for dtype in PRODUCT_ARCHS[product].dtypes}
    extra = _EVERYWHERE | _ONLY_950 if product is Product.A950 else _EVERYWHERE
    return frozenset(short for short, name in ELEMENTS.items() if name in names or short in extra)


def product_of(arch: Arch, core: Core | None = None) -> Product:
    """The product whose calls a kind of core has. Without one, it is the core that has the cube unit."""
    if arch is DAV_2002 and core is Core.VECTOR:
        return Product.A310P_VECTOR_CORE
    return next(product for product, its in PRODUCT_ARCHS.items() if its is arch)
