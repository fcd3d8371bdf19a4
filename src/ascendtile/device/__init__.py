"""Where kernels run, and what becomes of a launch: its arrays, findings and profile."""
