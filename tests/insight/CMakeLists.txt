find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(program ${CMAKE_CURRENT_BINARY_DIR}/observed)

# add_insight_test(NAME SCRIPT CLASS [WRAPPER]) runs one class of a script's tests.
function(add_insight_test name script class)
  add_test(NAME insight/${name} COMMAND ${ARGN} ${Python3_EXECUTABLE} -B
    ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${class})
  set_tests_properties(insight/${name} PROPERTIES LABELS insight SKIP_RETURN_CODE 77
    FIXTURES_REQUIRED insight/observed ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endfunction()

add_test(NAME insight/observed:compile COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/observed.cu -o ${program})
set_tests_properties(insight/observed:compile PROPERTIES
  FIXTURES_SETUP insight/observed ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")

add_insight_test(cpu test_runs.py OnCpuDevices)
add_insight_test(stand-in test_runs.py OnStandInGpus)
add_insight_test(ranks test_runs.py OnRanks ${PROJECT_SOURCE_DIR}/tests/cluster/confine.sh)
add_insight_test(long_runs test_runs.py LongRuns)
add_insight_test(eviction test_runs.py Eviction)
add_insight_test(bad_paths test_runs.py BadPaths)
add_insight_test(advice test_page.py Advice)
add_insight_test(pictures test_page.py Pictures)
add_insight_test(bad_reports test_page.py BadReports)
add_insight_test(browser test_page.py InBrowser)
add_insight_test(tutorial test_tutorial.py Tutorial)
if(cublas IN_LIST MEKC_DESCRIBED_LIBRARIES)
  add_insight_test(solver_tutorial test_solver_tutorial.py SolverTutorial
    ${PROJECT_SOURCE_DIR}/tests/cluster/confine.sh)
endif()

add_script_test(insight/stored stored.sh)
