# Installs the libraries, their headers, and what `find_package(anymetal)` reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/anymetal)

set_target_properties(anymetal_llm PROPERTIES EXPORT_NAME llm)
if(BUILD_SHARED_LIBS AND NOT APPLE)
  # A program's own search path does not serve the libraries that it loads.
  set_property(TARGET anymetal_llm APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endif()

install(TARGETS anymetal anymetal_llm EXPORT anymetal-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/anymetal TYPE INCLUDE)
install(EXPORT anymetal-targets NAMESPACE anymetal:: DESTINATION ${package_dir})

get_target_property(library_type anymetal TYPE)
list(JOIN boost_components " " boost_component_words)
configure_file(${CMAKE_CURRENT_LIST_DIR}/anymetal-config.cmake.in package/anymetal-config.cmake @ONLY)
# Before 1.0, a new minor version may change the interface.
write_basic_package_version_file(package/anymetal-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
