find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_library(HIGHWAY_LIBRARY hwy REQUIRED)

anymetal_add_layer(ops
  array/copies.cpp
  array/pad.cpp
  array/resize.cpp
  array/take.cpp
  attention/attention.cpp
  attention/cached.cpp
  attention/cached_cpu.cpp
  attention/cached_cuda.cpp
  attention/flash.cpp
  attention/rope.cpp
  common/checks.cpp
  common/cuda_kernel.cpp
  common/index_space.cpp
  common/kernels.cpp
  common/result.cpp
  common/teams.cpp
  elementwise/add_cpu.cpp
  elementwise/elementwise.cpp
  elementwise/formulas.cpp
  elementwise/source.cpp
  embedding/embedding.cpp
  embedding/embedding_cpu.cpp
  linear/linear.cpp
  linear/linear_cpu.cpp
  linear/linear_cuda.cpp
  matmul/host_product.cpp
  matmul/matmul.cpp
  matmul/matmul_cpu.cpp
  matmul/matmul_cuda.cpp
  norm/heads_cpu.cpp
  norm/norm.cpp
  norm/softmax.cpp
  norm/softmax_cpu.cpp
  reduce/argmax_cpu.cpp
  reduce/dense.cpp
  reduce/dense_cpu.cpp
  reduce/passes.cpp
  reduce/reduce.cpp
  sample/sample.cpp
  sample/sample_cpu.cpp
  sample/sample_row.cpp
  weights/formats.cpp
  weights/layout.cpp
  weights/super_block.cpp
  weights/weight_matrix.cpp
  window/conv.cpp
  window/geometry.cpp
  window/pool.cpp)

anymetal_embed(anymetal_ops anymetal::ops kernel_files
  array/take.metal
  attention/arguments.h
  attention/cached.metal
  attention/decode.cu
  attention/flash.cu
  attention/flash.metal
  attention/flash_arguments.h
  common/cuda_device.cuh
  common/elements.metal
  common/quads.metal
  common/team.metal
  common/tensor_cores.cuh
  common/tiles.h
  common/tiles.metal
  common/total.metal
  common/walk.h
  common/walk.metal
  elementwise/functions.metal
  elementwise/special.metal
  embedding/embedding.metal
  linear/arguments.h
  linear/linear.metal
  linear/matmul_stages.metal
  linear/matvec.cu
  linear/matvec_items.cuh
  linear/tiled.metal
  matmul/arguments.h
  matmul/matmul.metal
  norm/arguments.h
  norm/norm.metal
  norm/softmax.metal
  reduce/arguments.h
  reduce/dense.metal
  reduce/reduce.metal
  sample/arguments.h
  sample/sample.metal
  weights/matrix.metal
  window/arguments.h
  window/window.metal)

target_include_directories(anymetal_ops SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_link_libraries(anymetal PRIVATE $<BUILD_INTERFACE:${HIGHWAY_LIBRARY}> $<INSTALL_INTERFACE:anymetal::highway>)
# Quantising must round as llama.cpp's reference does, which a fused multiply-add would not.
set_source_files_properties(weights/formats.cpp weights/super_block.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
set_source_files_properties(elementwise/add_cpu.cpp matmul/matmul_cpu.cpp reduce/argmax_cpu.cpp reduce/dense_cpu.cpp
  PROPERTIES COMPILE_OPTIONS -O3)  # To vectorise.
# A score must be the same rounded number where it is the largest and where that is subtracted from it.
set_source_files_properties(norm/softmax_cpu.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
