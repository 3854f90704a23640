target_sources(anymetal_backend PRIVATE
  cpu/checker/aligned_copies.cpp
  cpu/compiled_kernel.cpp
  cpu/compiler.cpp
  cpu/fiber.cpp
  cpu/host_compiler.cpp
  cpu/instruction_sets.cpp
  cpu/lane_scheduler.cpp
  cpu/processor.cpp
  cpu/static_memory.cpp
  cuda/bundled_kernel.cpp
  cuda/compiler.cpp
  cuda/function.cpp
  cuda/kernel.cpp
  cuda/nvrtc.cpp
  cuda/variants.cpp)

target_link_libraries(anymetal_backend PRIVATE Boost::context)
target_link_libraries(anymetal PRIVATE Boost::context)
