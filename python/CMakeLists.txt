find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(anymetal_python NOMINSIZE NB_SUPPRESS_WARNINGS
  bindings/array_ops.cpp
  bindings/arrays.cpp
  bindings/buffer.cpp
  bindings/buffer_arguments.cpp
  bindings/capture.cpp
  bindings/commands.cpp
  bindings/convert.cpp
  bindings/device.cpp
  bindings/dlpack.cpp
  bindings/elementwise.cpp
  bindings/events.cpp
  bindings/failures.cpp
  bindings/imports.cpp
  bindings/interpreter.cpp
  bindings/kernels.cpp
  bindings/llm.cpp
  bindings/mapping.cpp
  bindings/memory_scope.cpp
  bindings/module.cpp
  bindings/op_arguments.cpp
  bindings/operands.cpp
  bindings/ops.cpp
  bindings/pipeline_call.cpp
  bindings/planner.cpp
  bindings/program.cpp
  bindings/queue.cpp
  bindings/reflection.cpp
  bindings/sources.cpp
  bindings/strict.cpp
  bindings/tensor.cpp
  bindings/transfers.cpp
  bindings/values.cpp
  bindings/views.cpp
  bindings/waiting.cpp
  bindings/weights.cpp)
anymetal_configure_target(anymetal_python)
target_link_libraries(anymetal_python PRIVATE anymetal anymetal_llm)
set_target_properties(anymetal_python PROPERTIES OUTPUT_NAME _core)

if(SKBUILD)
  install(TARGETS anymetal_python LIBRARY DESTINATION anymetal COMPONENT python)
else()
  # Beside the Python sources, so that the checkout's python/ folder is an importable package.
  set_target_properties(anymetal_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/anymetal)
endif()

anymetal_compile_alone(anymetal_python
  bindings/events.cpp bindings/imports.cpp bindings/queue.cpp bindings/tensor.cpp bindings/weights.cpp)
# Beside the others, GCC 12 wrongly reports an uninitialised std::variant in it.
anymetal_compile_alone(anymetal_python bindings/operands.cpp)
