# Declares an object library of the files that need metal-cpp.
function(anymetal_add_metal_backend target)
  set(sources
    apple.cpp
    batches.cpp
    capture.cpp
    compiler.cpp
    data_types.cpp
    devices.cpp
    encoder.cpp
    kernel.cpp
    memory.cpp
    metal_backend.cpp
    metal_cpp.cpp
    metallib.cpp
    queue.cpp
    reflection.cpp)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  add_library(${target} OBJECT ${sources})
  anymetal_configure_target(${target})
  # metal-cpp calls member functions on null pointers, as Objective-C sends messages to nil.
  target_compile_options(${target} PRIVATE -fno-delete-null-pointer-checks)
  target_link_libraries(${target} PRIVATE metal_cpp)
endfunction()
