cmake_minimum_required(VERSION 3.22)

# The oldest supported systems, for which `make cross-apple` compiles. CMake reads this in project().
if(CMAKE_SYSTEM_NAME STREQUAL "iOS")
  set(CMAKE_OSX_DEPLOYMENT_TARGET 17.0 CACHE STRING "The oldest iOS to run on")
elseif(CMAKE_HOST_APPLE AND NOT DEFINED ENV{MACOSX_DEPLOYMENT_TARGET})
  set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "The oldest macOS to run on")
endif()

project(anymetal VERSION 0.1.0 LANGUAGES CXX)

option(ANYMETAL_PYTHON "Build the Python module" OFF)
option(ANYMETAL_TESTS "Build the C++ tests and examples" OFF)
option(ANYMETAL_METAL_EMULATOR "With the tests, build the Metal backend on an emulator (x86-64 Linux)" OFF)
option(ANYMETAL_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

include(cmake/Targets.cmake)
include(cmake/Embed.cmake)
include(cmake/Unity.cmake)

add_subdirectory(src)
if(ANYMETAL_PYTHON)
  add_subdirectory(python)
endif()
if(ANYMETAL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(ANYMETAL_TESTS OR ANYMETAL_PYTHON)
  add_subdirectory(bench)
endif()
