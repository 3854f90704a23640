anymetal_add_test(ops_test
  SOURCES built_in_kernels_test.cpp checked_kernels_test.cpp cpu_targets_test.cpp every_op.cpp program_test.cpp
    ../conformance/forwarding_backend.cpp
  LIBRARIES anymetal ${HIGHWAY_LIBRARY})
target_include_directories(ops_test SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
