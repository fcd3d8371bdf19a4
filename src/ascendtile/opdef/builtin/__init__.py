"""The built-in library. Each module is an `opFile`, whose functions give formulas over stored tensors."""
