anymetal_add_test(kernels_test
  SOURCES
    bundle_format_test.cpp
    bundle_test.cpp
    disk_cache_test.cpp
    library_test.cpp
  LIBRARIES anymetal)
target_compile_options(kernels_test PRIVATE -O0)
