"""Builds and launches kernels. What is public here is so under `ascendtile` or `tilelang`."""
