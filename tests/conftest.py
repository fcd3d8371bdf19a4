import os

# Every pass's result is verified, and any hazard fails the test that meets it.
os.environ.setdefault("ASCENDTILE_VERIFY", "1")
