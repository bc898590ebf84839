stage_files(predict_command ${CMAKE_CURRENT_SOURCE_DIR} bin mekc-predict)
stage_files(predict_parts ${CMAKE_CURRENT_SOURCE_DIR} share/mekc *.py *.toml)
add_dependencies(predict_command predict_parts)

find_path(MEKC_SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
find_library(MEKC_SIMGRID_LIBRARY simgrid)
if(NOT MEKC_SIMGRID_INCLUDE_DIR OR NOT MEKC_SIMGRID_LIBRARY)
  message(STATUS "SimGrid was not found, so mekc-predict will ask for it")
  return()
endif()

add_executable(mekc-simulate simulator/main.cpp simulator/network.cpp simulator/simulation.cpp)
target_include_directories(mekc-simulate SYSTEM PRIVATE ${MEKC_SIMGRID_INCLUDE_DIR})
target_link_libraries(mekc-simulate PRIVATE mekong_job ${MEKC_SIMGRID_LIBRARY})
set_target_properties(mekc-simulate PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mekc)
install(TARGETS mekc-simulate DESTINATION lib/mekc)
add_dependencies(predict_command mekc-simulate)
