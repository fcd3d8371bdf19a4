"""Functions that the chip has no instruction for, each as one formula in those that it has."""
