"""What the lowerings for the cube core share: matrices of fractals, and the copies that move them."""
