// What a program built by `ascendtile cc` is told by its build and by the environment.
#pragma once

#include "generated.h"

namespace ascendtile {

struct NamedChip {
  const char* name;
  const char* spellings;  // The names that it answers to, in lower case, each between two spaces.
  const char* platform;   // As `hardware/platform_config.py` describes it.
  Chip chip;
};

// `cc/linking.py` writes one into each program and library.
struct BuildRecord {
  const NamedChip* chips;  // The first is the default.
  uint32_t chipCount;
  bool isLibrary;
};

// Null in the runtime that Python loads, where each launch brings its own `Stream`.
const BuildRecord* ThisBuild();
inline bool IsProgram() { return ThisBuild() && !ThisBuild()->isLibrary; }
// In a program or library, the address after which all code is its own. Otherwise 0.
uintptr_t EndOfRuntime();

const NamedChip& CurrentChip();

// A stream with no memory yet. The environment is read each time, so a program may set it late.
Stream StreamFromEnvironment(bool autoSync = true);
bool WantsTrace();
bool WantsRecording();

// The process's one `T`. It is never destroyed, since the destructors of a program's globals may use it.
template <typename T>
T& Immortal() {
  static T* object = new T;
  return *object;
}

}  // namespace ascendtile
