anymetal_add_test(runtime_test
  SOURCES cache_test.cpp command_list_test.cpp device_test.cpp dispatch_test.cpp dlpack_test.cpp hazards_test.cpp
  shared_memory_test.cpp tensor_test.cpp
  LIBRARIES anymetal)
file(GLOB python_dlpack ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/tvm_ffi/include)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${python_dlpack})
if(DLPACK_INCLUDE_DIR)
  target_include_directories(runtime_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
endif()

anymetal_add_test(cuda_abi_test SOURCES cuda_abi_test.cpp)
find_path(CUDA_INCLUDE_DIR cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_INCLUDE_DIR)
  target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()
