// Objects that each thread has its own copy of.
#pragma once

#include <memory>

namespace ascendtile {

// The calling thread's one `T`. Every library that `ascendtile cc` builds holds a runtime, whose thread-local
// variables all take from a reserve of under 2 KB for the whole process. So a large one lives on the heap.
template <typename T>
T& OfThisThread() {
  thread_local const std::unique_ptr<T> object = std::make_unique<T>();
  return *object;
}

}  // namespace ascendtile
