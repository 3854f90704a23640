add_executable(bench_runtime EXCLUDE_FROM_ALL runtime.cpp)
anymetal_configure_target(bench_runtime)
target_include_directories(bench_runtime PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_runtime PRIVATE anymetal::anymetal)
