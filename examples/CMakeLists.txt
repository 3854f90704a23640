set(arguments_of_serve ${PROJECT_BINARY_DIR}/tiny_model)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  anymetal_configure_target(example_${name})
  target_link_libraries(example_${name} PRIVATE anymetal::anymetal)
  add_test(NAME example_${name} COMMAND example_${name} ${arguments_of_${name}}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

target_link_libraries(example_serve PRIVATE anymetal::llm)
set_tests_properties(example_serve PROPERTIES FIXTURES_REQUIRED tiny_model)
