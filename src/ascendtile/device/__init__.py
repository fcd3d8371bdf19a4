"""Where kernels run, and what becomes of a launch: its arrays, findings and profile.

`base.py` has the interface, `emulator.py` and `npu.py` implement it, and `current.py` chooses between them.
"""
