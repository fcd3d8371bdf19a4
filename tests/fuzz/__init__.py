"""Random TileLang kernels, checked against their meaning in NumPy. `python -m tests.fuzz --help` runs them.

A case is the text of a module. It defines `kernel`, in `VALUES` its scalar arguments and symbolic sizes,
and in `SWITCHES` any pass switches.
"""
