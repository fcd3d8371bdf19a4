"""Random PyTorch functions, compiled and compared with eager torch."""
