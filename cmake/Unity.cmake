# Unless CMAKE_UNITY_BUILD says otherwise, the sources of each target are compiled as one file. Most of a file's time
# goes to templates that its neighbours instantiate too. `make lint` checks that each file also compiles alone.
#
# The files of a target then share their anonymous namespaces. Where two names clash, rename one, or take a file out
# with anymetal_compile_alone(). CMake itself takes out the files that have options of their own.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(APPLE)
  # `make cross-apple` checks files one by one, so nothing would find a clash in the code for Apple's systems.
  set(CMAKE_UNITY_BUILD OFF)
endif()

# anymetal_compile_alone(TARGET FILE...), with paths relative to the target's folder.
function(anymetal_compile_alone target)
  get_target_property(folder ${target} SOURCE_DIR)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${folder})
    set_source_files_properties(${file} TARGET_DIRECTORY ${target} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
endfunction()

# A macro that is defined before an #include configures that header, and is lost if a neighbour has read it already.
function(anymetal_separate_header_settings folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(files ${target} SOURCES)
    list(FILTER files INCLUDE REGEX "\\.cpp$")
    foreach(file IN LISTS files)
      cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${folder})
      if(EXISTS ${file})
        file(READ ${file} text)
        if(text MATCHES "(^|\n)#define .*\n#include ")
          anymetal_compile_alone(${target} ${file})
        endif()
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    anymetal_separate_header_settings(${child})
  endforeach()
endfunction()
cmake_language(DEFER CALL anymetal_separate_header_settings ${PROJECT_SOURCE_DIR})
