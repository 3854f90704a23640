anymetal_add_test(bad_input_test
  SOURCES file_limits_test.cpp fuzz_targets.cpp kept_inputs_test.cpp source_limits_test.cpp
  LIBRARIES anymetal_llm)
target_compile_options(bad_input_test PRIVATE -O0)
target_compile_definitions(bad_input_test PRIVATE ANYMETAL_KEPT_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")

# Only the fuzz preset can link it.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp fuzz_targets.cpp)
anymetal_configure_target(fuzzer)
target_include_directories(fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzzer PRIVATE anymetal_llm -fsanitize=fuzzer)
