# The cases are compiled by mekc, so the test runs the footprint functions that users get.
add_custom_command(OUTPUT index_cases.o DEPENDS mekc index_cases.cu index_cases.h VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env ${MEKC_TEST_ENVIRONMENT}
          $<TARGET_FILE:mekc> -std=c++17 -w -Xcompiler -fPIC
          -c ${CMAKE_CURRENT_SOURCE_DIR}/index_cases.cu -o index_cases.o)
add_unit_test(footprint_tests SOURCES footprint_test.cpp index_cases.o LIBRARIES mekong)

add_unit_test(model_tests SOURCES model_test.cpp LIBRARIES mekc_analysis)
add_script_test(analysis/rejections rejections.sh)
