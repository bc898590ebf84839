add_library(mekong_cluster OBJECT
  chunks.cpp compressor.cpp dispatcher.cpp hub.cpp isolation.cpp job.cpp link.cpp
  network.cpp placement.cpp transfer_agent.cpp protocol.cpp remote_device.cpp remote_queue.cpp
  remote_routine.cpp commands.cpp roster.cpp server.cpp surroundings.cpp transport.cpp)
target_include_directories(mekong_cluster SYSTEM PRIVATE ${MEKC_SPDLOG_INCLUDE_DIR})
target_link_libraries(mekong_cluster PRIVATE cuda_headers)
set_target_properties(mekong_cluster PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_sources(mekong_core PRIVATE $<TARGET_OBJECTS:mekong_cluster>)

stage_files(mpi_adapter_source ${CMAKE_CURRENT_SOURCE_DIR}/adapter share/mekc *.c *.h)

function(is_of_family result folder)
  file(STRINGS ${folder}/mpi.h found REGEX "^#define ${family_macro} ")
  if(NOT found)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Builds the adapter for a family of MPIs whose mpi.h defines `family_macro`. It is linked to no
# library, because the members of a family share an ABI, but not a file name.
function(add_mpi_adapter family family_macro variable)
  find_path(${variable} mpi.h VALIDATOR is_of_family
    HINTS ENV MPI_HOME /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/${family}
    PATH_SUFFIXES include ${family} ${family}-${CMAKE_SYSTEM_PROCESSOR})
  if(NOT ${variable})
    message(STATUS "The headers of ${family} were not found, so its adapter is not built")
    return()
  endif()
  add_library(mekong_${family} MODULE adapter/mpi_adapter.c)
  target_include_directories(mekong_${family} SYSTEM PRIVATE ${${variable}})
  add_dependencies(mekong_core mekong_${family})
  install(TARGETS mekong_${family} DESTINATION lib)
endfunction()
add_mpi_adapter(openmpi OPEN_MPI MEKC_OPEN_MPI_INCLUDE_DIR)
add_mpi_adapter(mpich MPICH_NAME MEKC_MPICH_INCLUDE_DIR)
