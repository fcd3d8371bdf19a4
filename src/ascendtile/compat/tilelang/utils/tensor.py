from ascendtile.runtime.samples import TensorSupplyType

__all__ = ["TensorSupplyType"]
