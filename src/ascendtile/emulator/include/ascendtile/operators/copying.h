// For a class whose copying is compiled once, in `src/cann/operators/definitions.cpp`.
#pragma once

#define ASCENDTILE_COPYING(Class) \
  Class(const Class&);            \
  Class& operator=(const Class&); \
  ~Class();
