find_package(Catch2 2.13 REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Test code gains nothing from optimisation, and compiles three times faster without it.
add_library(catch_main STATIC support/catch_main.cpp)
target_link_libraries(catch_main PUBLIC Catch2::Catch2)
target_compile_options(catch_main PUBLIC -O0)

# add_unit_test(NAME SOURCES ... LIBRARIES ...) builds one Catch2 program and registers it.
function(add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE catch_main ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Tests keep what they cache out of the user's home.
set(MEKC_TEST_ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)

# add_script_test(NAME SCRIPT) registers a test of the command line; see driver/common.sh.
function(add_script_test name script)
  cmake_path(ABSOLUTE_PATH script)
  cmake_path(GET name PARENT_PATH label)
  add_test(NAME ${name} COMMAND bash ${script} $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 LABELS ${label})
endfunction()

add_subdirectory(runtime)
if(MEKC_BUILD_COMPILER)
  add_subdirectory(analysis)
  add_subdirectory(rewriter)
  add_subdirectory(cpugen)
  add_subdirectory(driver)
  add_subdirectory(install)
  add_subdirectory(structure)
  add_subdirectory(stand_in)
  add_subdirectory(gpu)
  add_subdirectory(oracle)
  add_subdirectory(api)
  add_subdirectory(programs)
  add_subdirectory(cluster)
  add_subdirectory(predict)
  add_subdirectory(differential)
  add_subdirectory(insight)
endif()
