"""The built-in library. Each module here is an `opFile`; the kernels that they share are in `kernels`."""
