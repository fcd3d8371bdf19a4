from ascendtile.language.memory import make_nz_layout, make_zn_layout

__all__ = ["make_nz_layout", "make_zn_layout"]
