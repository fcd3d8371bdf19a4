# What `find_package(ASC)` finds in place of CANN's package: the language ASC, built by `ascendtile cc`.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# Host code in C++ files goes straight to the C++ compiler, and needs the emulator's `acl/acl.h`.
get_filename_component(ASCENDTILE_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../emulator/include" ABSOLUTE)
include_directories(BEFORE "${ASCENDTILE_INCLUDE_DIR}")
if(NOT DEFINED CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 17)
endif()

function(ascendc_compile_definitions target)
  target_compile_definitions(${target} ${ARGN})
endfunction()
