# Only Open MPI's header is needed: its library is loaded at run time, and only under a launcher.
find_path(MEKC_OPEN_MPI_INCLUDE_DIR mpi.h
  HINTS ENV MPI_HOME /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openmpi
  PATH_SUFFIXES include openmpi openmpi-${CMAKE_SYSTEM_PROCESSOR})
if(MEKC_OPEN_MPI_INCLUDE_DIR)
  file(STRINGS ${MEKC_OPEN_MPI_INCLUDE_DIR}/mpi.h is_open_mpi REGEX "^#define OPEN_MPI 1")
endif()

add_library(mekong_cluster OBJECT
  chunks.cpp compressor.cpp dispatcher.cpp hub.cpp isolation.cpp job.cpp link.cpp
  network.cpp porter.cpp protocol.cpp remote_device.cpp remote_queue.cpp remote_routine.cpp
  scripts.cpp server.cpp surroundings.cpp)
if(is_open_mpi)
  target_sources(mekong_cluster PRIVATE open_mpi.cpp)
  target_include_directories(mekong_cluster SYSTEM PRIVATE ${MEKC_OPEN_MPI_INCLUDE_DIR})
  target_compile_definitions(mekong_cluster PRIVATE OMPI_SKIP_MPICXX)
else()
  message(WARNING "Open MPI's headers were not found, so programs cannot be spread over ranks")
  target_sources(mekong_cluster PRIVATE no_mpi.cpp)
endif()
target_include_directories(mekong_cluster SYSTEM PRIVATE ${MEKC_SPDLOG_INCLUDE_DIR})
target_link_libraries(mekong_cluster PRIVATE cuda_headers)
set_target_properties(mekong_cluster PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_sources(mekong_core PRIVATE $<TARGET_OBJECTS:mekong_cluster>)
