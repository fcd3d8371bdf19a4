import os
import signal

# Every pass's result is verified, and any hazard fails the test that meets it.
os.environ.setdefault("ASCENDTILE_VERIFY", "1")
# A shell starts a background job with interrupts ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
