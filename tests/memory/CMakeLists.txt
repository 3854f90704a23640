anymetal_add_test(memory_test
  SOURCES packing_test.cpp planner_test.cpp scope_test.cpp verify_test.cpp
  LIBRARIES anymetal)
target_compile_options(memory_test PRIVATE -O0)
