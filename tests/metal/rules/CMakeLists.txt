# The emulator's own tests. They use metal-cpp directly, and none of the backend.
add_executable(metal_rules_test
  command_buffer_cases.cpp command_buffer_test.cpp compiler_test.cpp dispatch_cases.cpp harness.cpp lifetime_test.cpp
  memory_test.cpp ordering_test.cpp resource_cases.cpp system_test.cpp violations_test.cpp)
anymetal_configure_test(metal_rules_test metal_emulator)
anymetal_use_metal_cpp(metal_rules_test)
target_compile_options(metal_rules_test PRIVATE -O0)

add_test(NAME metal_rules_test COMMAND metal_rules_test --gtest_brief=1)
# Many faults in the emulator would show as a wait that never ends.
set_tests_properties(metal_rules_test PROPERTIES LABELS metal TIMEOUT 300)
