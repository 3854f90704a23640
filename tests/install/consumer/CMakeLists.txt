# Someone else's project. It fetches AnyMetal if REPOSITORY and COMMIT are set, and else finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(anymetal GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(anymetal)
else()
  find_package(anymetal 0.1 REQUIRED)
endif()

add_executable(run_kernel run_kernel.cpp)
target_link_libraries(run_kernel PRIVATE anymetal::anymetal)
target_compile_options(run_kernel PRIVATE -Wall -Wextra -Wpedantic -Werror)

add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE anymetal::llm)
