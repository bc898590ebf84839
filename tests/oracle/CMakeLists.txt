# add_oracle_test(NAME SCRIPT ARGUMENT...)
function(add_oracle_test name script)
  add_test(NAME oracle/${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script}
    $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT} $<TARGET_FILE_DIR:stand_in_driver> ${ARGN})
  set_tests_properties(oracle/${name} PROPERTIES
    ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 LABELS oracle)
endfunction()

add_oracle_test(intrinsics intrinsics.sh)
add_oracle_test(intrinsics:fast intrinsics.sh -arch=sm_90 --use_fast_math)
foreach(program regular/heat2d_tiled irregular/histogram merging/contests language/warps)
  add_oracle_test(${program} program.sh ${PROJECT_SOURCE_DIR}/tests/programs/${program}.cu)
endforeach()
