anymetal_add_test(msl_tests
  SOURCES
    cpp_rules_test.cpp
    divergence_test.cpp
    error_test.cpp
    host_compiler_test.cpp
    indirect_test.cpp
    language_test.cpp
    math_test.cpp
    matrix_test.cpp
    parameter_use_test.cpp
    plain_loop_test.cpp
    random_program.cpp
    rarer_features_test.cpp
    reflection_test.cpp
    threads_test.cpp
  LIBRARIES anymetal)
target_compile_options(msl_tests PRIVATE -O0)
anymetal_compile_alone(msl_tests random_program.cpp)

# The tests above take clang++ where there is one. Kernels must mean the same under g++, which on a Mac is only
# another name for clang++.
find_program(ANYMETAL_GXX g++)
if(ANYMETAL_GXX AND NOT APPLE)
  add_test(NAME msl_tests_with_gxx COMMAND msl_tests --gtest_filter=*/cpu)
  set_tests_properties(msl_tests_with_gxx PROPERTIES ENVIRONMENT ANYMETAL_CXX=${ANYMETAL_GXX})
endif()
