"""Kernels that serve several operators. Each function gives a `Launch`, and takes symbolic sizes too."""
