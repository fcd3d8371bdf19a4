"""What the lowerings for the vector cores share: views of UB, and instructions over a view of any shape."""
