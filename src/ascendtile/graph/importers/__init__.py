"""Importers: one package for each source of models, such as ONNX.

An importer only translates. It builds a `Graph` with `input`, `constant`, `add_node` and `output`, and leaves
dtypes, formats and kernels to the engine. Neither the engine nor another importer imports it, and
`ascendtile.operators` re-exports its entry point.
"""
