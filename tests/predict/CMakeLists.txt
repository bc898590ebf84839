find_package(Python3 3.11 COMPONENTS Interpreter)
if(NOT Python3_FOUND OR NOT TARGET mekc-simulate)
  message(WARNING "SimGrid or Python 3.11 was not found, so mekc-predict is not tested")
  return()
endif()

add_test(NAME predict/cases:compile COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/cases.cu -o cases)
add_test(NAME predict/lists:compile COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/lists.cu -o lists)
add_test(NAME predict/solvers:compile
  COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/solvers.cu -o solvers)
add_test(NAME predict/waiting:compile
  COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/waiting.cu -o waiting)
add_test(NAME predict/routines:compile
  COMMAND mekc ${PROJECT_SOURCE_DIR}/tests/cluster/routines.cu -o routines)
add_test(NAME predict/adi_diffusion:compile
  COMMAND mekc ${PROJECT_SOURCE_DIR}/benchmarks/programs/adi_diffusion.cu -o adi_diffusion)
set_tests_properties(predict/cases:compile predict/lists:compile predict/routines:compile
  predict/adi_diffusion:compile predict/waiting:compile predict/solvers:compile PROPERTIES
  FIXTURES_SETUP predict/cases ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")

# These check their own results, which described devices must keep right.
set(programs samples/conjugate_gradient samples/heat irregular/histogram irregular/spmv_power
  hazards/device_symbols hazards/streams_and_events hazards/partial_copies api/textures)
add_test(NAME predict/command
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_predict.py
          ${PROJECT_BINARY_DIR} ${programs})
set_tests_properties(predict/command PROPERTIES LABELS predict
  FIXTURES_REQUIRED "predict/cases;${programs}" ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
