find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME structure/layers
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_SOURCE_DIR})
