# Compiles text files into a target:
#
#   anymetal_embed(TARGET NAMESPACE FUNCTION FILE...)
#
# defines `std::span<const anymetal::EmbeddedFile> NAMESPACE::FUNCTION()`. Each file is named by its path relative to
# the calling folder. This file is also the script that writes the table at build time.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    file(READ "${ROOT}/${file}" text)
    string(APPEND entries "    {\"${file}\", R\"embedded(${text})embedded\"sv},\n")
  endforeach()
  file(WRITE "${OUTPUT}"
    "#include \"support/embedded_file.h\"\n"
    "using namespace std::literals;\n"
    "namespace ${NAMESPACE} {\n"
    "std::span<const anymetal::EmbeddedFile> ${FUNCTION}() {\n"
    "  static constexpr anymetal::EmbeddedFile files[] = {\n${entries}  };\n"
    "  return files;\n"
    "}\n"
    "}\n")
  return()
endif()

function(anymetal_embed target namespace function)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${ARGN}" -DNAMESPACE=${namespace}
            -DFUNCTION=${function} -DOUTPUT=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
