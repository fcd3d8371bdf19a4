# CMake requires this file. There is nothing to try: `ascendtile cc` itself reports a missing C++ compiler.
