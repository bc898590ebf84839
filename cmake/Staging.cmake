# Files that are used as they are go to the same place in the build tree and in an installation.

# stage_files(TARGET FROM TO PATTERN...) copies the files under FROM that match into the folder TO,
# such as share/mekc/machines. Those for bin are installed as programs.
function(stage_files target from to)
  list(TRANSFORM ARGN PREPEND ${from}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${from} ${ARGN})
  set(copies)
  foreach(file IN LISTS files)
    set(copy ${PROJECT_BINARY_DIR}/${to}/${file})
    add_custom_command(OUTPUT ${copy} DEPENDS ${from}/${file}
      COMMAND ${CMAKE_COMMAND} -E copy ${from}/${file} ${copy} VERBATIM)
    list(APPEND copies ${copy})
    cmake_path(GET file PARENT_PATH folder)
    if(to STREQUAL bin)
      install(PROGRAMS ${from}/${file} DESTINATION bin)
    else()
      install(FILES ${from}/${file} DESTINATION ${to}/${folder})
    endif()
  endforeach()
  add_custom_target(${target} ALL DEPENDS ${copies})
endfunction()

# stage_headers(TARGET FROM TO)
function(stage_headers target from to)
  stage_files(${target} ${from} ${to} *.h *.hpp)
endfunction()
