# Each script is one test of the command line; see common.sh.
file(GLOB scripts CONFIGURE_DEPENDS *.sh)
list(FILTER scripts EXCLUDE REGEX "/common\\.sh$")
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME driver/${name} COMMAND bash ${script} $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT})
  set_tests_properties(driver/${name} PROPERTIES
    ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 LABELS driver)
endforeach()
