find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_library(HIGHWAY_LIBRARY hwy REQUIRED)

anymetal_add_layer(ops
  attention/attention.cpp
  attention/attention_cpu.cpp
  attention/attention_cuda.cpp
  common/checks.cpp
  common/cuda_kernel.cpp
  common/kernels.cpp
  elementwise/add.cpp
  embedding/embedding.cpp
  linear/linear.cpp
  linear/linear_cpu.cpp
  linear/linear_cuda.cpp
  norm/rms_norm.cpp
  reduce/argmax.cpp
  weights/formats.cpp
  weights/layout.cpp
  weights/weight_matrix.cpp)

anymetal_embed(anymetal_ops anymetal::ops kernel_files
  attention/arguments.h
  attention/attention.metal
  attention/decode.cu
  attention/prefill.cu
  common/cuda_device.cuh
  common/group_reduce.metal
  elementwise/add.metal
  embedding/embedding.metal
  linear/arguments.h
  linear/linear.metal
  linear/matmul_stages.metal
  linear/matvec.cu
  linear/silu.metal
  norm/rms_norm.metal
  reduce/argmax.metal
  weights/matrix.metal)

target_include_directories(anymetal_ops SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_link_libraries(anymetal PRIVATE ${HIGHWAY_LIBRARY})
# Quantising must round as llama.cpp's reference does, which a fused multiply-add would not.
set_source_files_properties(weights/formats.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
set_source_files_properties(elementwise/add.cpp reduce/argmax.cpp PROPERTIES COMPILE_OPTIONS -O3)  # To vectorise.
