anymetal_add_layer(backend
  cpu/cpu_backend.cpp
  cpu/execute.cpp
  cpu/memory.cpp
  cpu/queue.cpp
  cuda/blas.cpp
  cuda/cuda_backend.cpp
  cuda/driver_api.cpp
  cuda/graph.cpp
  cuda/memory.cpp
  cuda/pinning.cpp
  cuda/queue.cpp
  cuda/toolkit.cpp
  failure.cpp
  registry.cpp)

include(compilers.cmake)
