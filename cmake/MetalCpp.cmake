# Defines the target metal_cpp, for Apple's headers.
set(ANYMETAL_METAL_CPP_DIR "" CACHE PATH "Apple's metal-cpp 26; if empty, pip downloads it into the build folder")

set(metal_cpp_dir ${ANYMETAL_METAL_CPP_DIR})
if(NOT metal_cpp_dir)
  set(metal_cpp_dir ${PROJECT_BINARY_DIR}/metal-cpp)
  if(NOT EXISTS ${metal_cpp_dir})
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch_metal_cpp.sh ${Python_EXECUTABLE} ${metal_cpp_dir})
  endif()
endif()
if(NOT EXISTS ${metal_cpp_dir}/Metal/Metal.hpp)
  message(FATAL_ERROR "${metal_cpp_dir} has no metal-cpp. Unpack "
    "https://developer.apple.com/metal/cpp/files/metal-cpp_26.zip, and name the folder in ANYMETAL_METAL_CPP_DIR.")
endif()

add_library(metal_cpp INTERFACE)
target_include_directories(metal_cpp SYSTEM INTERFACE ${metal_cpp_dir})
