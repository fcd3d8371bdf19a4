from ascendtile.language import PrimFunc
from ascendtile.language.memory import decl_buffer
from ascendtile.language.tiles import Tile as Buffer
from ascendtile.language.values import Scalar as PrimExpr

__all__ = ["Buffer", "PrimExpr", "PrimFunc", "decl_buffer"]
