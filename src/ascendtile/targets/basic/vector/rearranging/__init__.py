"""Affine copies within UB: strided, reversed, repeated, transposed and unaligned."""
