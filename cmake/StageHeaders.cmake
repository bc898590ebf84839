# stage_headers(TARGET FROM TO) keeps a copy of the headers under FROM in the build tree's TO.
function(stage_headers target from to)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${from} ${from}/*.h ${from}/*.hpp)
  set(copies)
  foreach(header IN LISTS headers)
    set(copy ${PROJECT_BINARY_DIR}/${to}/${header})
    add_custom_command(OUTPUT ${copy} DEPENDS ${from}/${header}
      COMMAND ${CMAKE_COMMAND} -E copy ${from}/${header} ${copy} VERBATIM)
    list(APPEND copies ${copy})
  endforeach()
  add_custom_target(${target} ALL DEPENDS ${copies})
endfunction()
