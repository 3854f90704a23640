anymetal_add_test(ops_test SOURCES cpu_targets_test.cpp built_in_kernels_test.cpp program_test.cpp LIBRARIES anymetal ${HIGHWAY_LIBRARY})
target_include_directories(ops_test SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
