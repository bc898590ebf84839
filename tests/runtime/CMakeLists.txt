add_unit_test(runtime_tests
  SOURCES region_test.cpp planner_test.cpp merge_test.cpp graph_test.cpp scheduling_test.cpp
          payoff_test.cpp fiber_test.cpp model_file_test.cpp engine_test.cpp settings_test.cpp native_kernels.cpp
          cpu_device_test.cpp
  LIBRARIES mekong_core)
precompile_standard_headers(runtime_tests)
target_precompile_headers(runtime_tests PRIVATE <catch2/catch.hpp>)

add_unit_test(runtime_api_tests SOURCES api_test.cpp LIBRARIES mekong cuda_headers)
set_tests_properties(runtime_api_tests PROPERTIES ENVIRONMENT MEDEVICES=cpu:3)

add_test(NAME runtime_process_tests
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/process_test.sh $<TARGET_FILE:runtime_api_tests>)
