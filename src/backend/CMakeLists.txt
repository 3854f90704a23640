anymetal_add_layer(backend
  cuda/nvrtc.cpp
  cuda/toolkit.cpp)

include(cpu/kernels.cmake)
