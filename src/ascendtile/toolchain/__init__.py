"""From C++ text to objects and libraries: the compilers, the rewriting of sources, and the cache."""
