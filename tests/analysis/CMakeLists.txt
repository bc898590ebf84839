# The cases are compiled by mekc, so the test runs the footprint functions that users get.
foreach(cases block_cases index_cases matrix_cases scratch_cases work_cases)
  add_custom_command(OUTPUT ${cases}.o DEPENDS mekc ${cases}.cu cases.cuh index_cases.h VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env ${MEKC_TEST_ENVIRONMENT}
            $<TARGET_FILE:mekc> -std=c++17 -w -Xcompiler -fPIC
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${cases}.cu -o ${cases}.o)
endforeach()
add_unit_test(footprint_tests
  SOURCES footprint_test.cpp block_cases.o index_cases.o matrix_cases.o scratch_cases.o work_cases.o
  LIBRARIES mekong)

add_unit_test(model_tests SOURCES model_test.cpp LIBRARIES mekc_analysis)
add_script_test(analysis/rejections rejections.sh)
add_script_test(analysis/waiting waiting.sh)
add_script_test(analysis/remarks remarks.sh)
add_script_test(analysis/polylib_failure polylib_failure.sh)
