# Gives a target of this project its warnings and access to the private headers.
function(anymetal_configure_target target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  if(fmt_VERSION VERSION_GREATER_EQUAL 12)
    # Newer versions leave fmt::format out of <fmt/core.h>. In older ones that header is the quicker to compile.
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE)
  endif()
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports overlaps that cannot happen inside std::string (GCC bug 105329).
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(ANYMETAL_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Declares one layer of the core library. Layers are object libraries, so each can be built and tested alone.
function(anymetal_add_layer name)
  add_library(anymetal_${name} OBJECT ${ARGN})
  anymetal_configure_target(anymetal_${name})
  # Its objects become part of the library, so an installed package does not name it.
  target_link_libraries(anymetal PRIVATE $<BUILD_INTERFACE:anymetal_${name}>)
endfunction()

# Makes a program a GoogleTest one, which links the further arguments.
function(anymetal_configure_test target)
  anymetal_configure_target(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
endfunction()

# Declares one GoogleTest program: anymetal_add_test(NAME SOURCES a.cpp ... LIBRARIES anymetal ...).
function(anymetal_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  anymetal_configure_test(${name} ${ARG_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
