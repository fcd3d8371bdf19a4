from ascendtile.device.samples import TensorSupplyType

__all__ = ["TensorSupplyType"]
