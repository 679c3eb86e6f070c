# embed_files(TARGET TABLE FILE...) compiles the files into TARGET as `const EmbeddedFile TABLE[]`
# (base/embedded.h), so that the programs need no data folder. The build runs this file as a script.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(embed_files target table)
    list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${table}.c)
    add_custom_command(OUTPUT ${output} VERBATIM DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMAND ${CMAKE_COMMAND} -Dtable=${table} -Doutput=${output} "-Dfiles=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(${target} PRIVATE ${output})
  endfunction()
  return()
endif()

set(source "#include \"base/embedded.h\"\n\nconst EmbeddedFile ${table}[] = {\n")
foreach(path IN LISTS files)
  get_filename_component(name "${path}" NAME)
  file(SIZE "${path}" size)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "    {\"${name}\", \"${bytes}\", ${size}},\n")
endforeach()
file(WRITE "${output}" "${source}    {NULL, NULL, 0},\n};\n")
