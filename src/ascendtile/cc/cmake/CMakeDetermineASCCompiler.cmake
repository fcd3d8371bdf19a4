# CMake runs this once for a build folder, and on later runs reads only the file that it leaves.
find_program(ASCENDTILE_COMMAND ascendtile DOC "The ascendtile command")
if(NOT ASCENDTILE_COMMAND)
  message(FATAL_ERROR "The ascendtile command is not on the path: name it with -DASCENDTILE_COMMAND=FILE")
endif()
set(CMAKE_ASC_COMPILER "${ASCENDTILE_COMMAND}")
set(CMAKE_ASC_COMPILER_ENV_VAR ASC)

set(_CMAKE_PROCESSING_LANGUAGE ASC)
include(CMakeFindBinUtils)
unset(_CMAKE_PROCESSING_LANGUAGE)

# The preference is above C++'s, so that `ascendtile cc` links whatever has a kernel in it.
file(WRITE "${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake" "
set(CMAKE_ASC_COMPILER [==[${CMAKE_ASC_COMPILER}]==])
set(CMAKE_ASC_COMPILER_ARG1 cc)
set(CMAKE_ASC_COMPILER_ENV_VAR ASC)
set(CMAKE_ASC_COMPILER_LOADED 1)
set(CMAKE_ASC_COMPILER_WORKS 1)
set(CMAKE_ASC_SOURCE_FILE_EXTENSIONS asc)
set(CMAKE_ASC_LINKER_PREFERENCE 90)
set(CMAKE_ASC_LINKER_PREFERENCE_PROPAGATES 1)
")
