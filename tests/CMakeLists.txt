find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(msl)
add_subdirectory(kernels)
add_subdirectory(runtime)
add_subdirectory(conformance)
add_subdirectory(ops)
add_subdirectory(models)
