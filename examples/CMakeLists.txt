add_executable(example_saxpy saxpy.cpp)
anymetal_configure_target(example_saxpy)
target_link_libraries(example_saxpy PRIVATE anymetal::anymetal)
add_test(NAME example_saxpy COMMAND example_saxpy ${CMAKE_CURRENT_SOURCE_DIR}/saxpy.metal)
