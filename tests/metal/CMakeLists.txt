# The Metal backend, built for this machine and run on an emulator. Nothing here is installed.
include(${PROJECT_SOURCE_DIR}/cmake/MetalCpp.cmake)
find_program(METAL_CPP_COMPILER NAMES clang++-19 clang++ REQUIRED)

# metal-cpp has blocks, which only clang reads. CMake has one C++ compiler, so a launcher swaps it for these targets.
function(anymetal_use_metal_cpp target)
  list(JOIN CMAKE_CXX_COMPILER_LAUNCHER " " launcher)
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/swap_compiler.sh "${launcher} ${METAL_CPP_COMPILER}")
  target_compile_options(${target} PRIVATE -fblocks -Wno-unknown-warning-option -fno-sanitize=function,vptr)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sdk)
  target_link_libraries(${target} PRIVATE metal_cpp)
endfunction()

add_subdirectory(emulator)
add_subdirectory(rules)

include(${PROJECT_SOURCE_DIR}/src/backend/metal/Sources.cmake)
anymetal_add_metal_backend(metal_backend)
anymetal_use_metal_cpp(metal_backend)

add_subdirectory(suites)
