# The quick set. `tests/differential/run` on its own is the long one.
add_test(NAME differential
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --mekc $<TARGET_FILE:mekc> --programs 2 --kernels 50)
set_tests_properties(differential PROPERTIES ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
