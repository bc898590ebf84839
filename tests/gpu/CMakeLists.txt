find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(stand_in $<TARGET_FILE_DIR:stand_in_driver>)

# add_gpu_test(NAME COMMAND...)
function(add_gpu_test name)
  add_test(NAME gpu/${name} COMMAND ${ARGN})
  set_tests_properties(gpu/${name} PROPERTIES
    LABELS gpu SKIP_RETURN_CODE 77 ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endfunction()

add_executable(gpu_tests device_test.cpp memory_limit_test.cpp stand_in_test.cpp)
target_link_libraries(gpu_tests PRIVATE catch_main mekong_core ${CMAKE_DL_LIBS})
add_dependencies(gpu_tests stand_in_driver)
foreach(seed 0 3)
  add_gpu_test(devices:${seed} ${CMAKE_COMMAND} -E env --unset=CUDA_VISIBLE_DEVICES
    LD_LIBRARY_PATH=${stand_in} STAND_IN_GPUS=4 STAND_IN_ISLAND=2 STAND_IN_PAGE=65536
    STAND_IN_MEBIBYTES=40 STAND_IN_MAX_PITCH=2200 STAND_IN_SEED=${seed} $<TARGET_FILE:gpu_tests>)
endforeach()

add_gpu_test(early_free ${CMAKE_COMMAND} -E env --unset=CUDA_VISIBLE_DEVICES
  LD_LIBRARY_PATH=${stand_in} STAND_IN_GPUS=2 STAND_IN_PAGE=65536 STAND_IN_SEED=0
  $<TARGET_FILE:gpu_tests> [lazy-seed])

foreach(kind imports looks_up asks_driver by_name harmless aware_mpi uses_mpi nccl interposes_next
             interposes_libc)
  add_library(outsider_${kind} MODULE outsider.c)
  target_compile_definitions(outsider_${kind} PRIVATE ${kind})
  target_link_libraries(outsider_${kind} PRIVATE stand_in_driver cuda_headers ${CMAKE_DL_LIBS})
  set_target_properties(outsider_${kind} PROPERTIES
    OUTPUT_NAME ${kind} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_gpu_test(driver_user:compile mekc ${CMAKE_CURRENT_SOURCE_DIR}/driver_user.cu
  -L${stand_in} -lcuda -o driver_user)
add_gpu_test(basics:compile mekc -Wno-unsplit-kernel ${CMAKE_CURRENT_SOURCE_DIR}/hardware/basics.cu
  -o basics)
add_gpu_test(scenarios:compile mekc ${CMAKE_CURRENT_SOURCE_DIR}/scenarios.cu -o scenarios)
add_gpu_test(sanitized:compile mekc -Xcompiler -fsanitize=address
  ${CMAKE_CURRENT_SOURCE_DIR}/scenarios.cu -o sanitized)
add_gpu_test(library:compile mekc -shared -Xcompiler -fPIC -DAS_LIBRARY
  ${CMAKE_CURRENT_SOURCE_DIR}/scenarios.cu -o libscenarios.so)
add_gpu_test(fixed_host:compile ${CMAKE_C_COMPILER} -fno-pic -no-pie
  ${CMAKE_CURRENT_SOURCE_DIR}/fixed_host.c ${CMAKE_CURRENT_BINARY_DIR}/libscenarios.so -ldl
  -o fixed_host)
add_gpu_test(late_host:compile ${CMAKE_C_COMPILER} ${CMAKE_CURRENT_SOURCE_DIR}/late_host.c -rdynamic
  -ldl -o late_host)
set_tests_properties(gpu/library:compile PROPERTIES FIXTURES_SETUP gpu/library)
set_tests_properties(gpu/fixed_host:compile PROPERTIES FIXTURES_REQUIRED gpu/library)
add_gpu_test(scenarios Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_scenarios.py
  ${CMAKE_CURRENT_BINARY_DIR}/scenarios ${stand_in})
set_tests_properties(gpu/basics:compile gpu/driver_user:compile gpu/fixed_host:compile
  gpu/late_host:compile gpu/sanitized:compile gpu/scenarios:compile
  PROPERTIES FIXTURES_SETUP gpu/scenarios)
set_tests_properties(gpu/scenarios PROPERTIES FIXTURES_REQUIRED gpu/scenarios)

set(sliced mekc -O2 -Wno-unsplit-kernel ${CMAKE_CURRENT_SOURCE_DIR}/sliced_search.cu)
add_gpu_test(sliced_search:compile ${sliced} -o sliced_search)
add_gpu_test(sliced_search_sanitized:compile ${sliced} -Xcompiler -fsanitize=address
  -o sliced_search_sanitized)
add_gpu_test(sliced_search Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_sliced_search.py
  ${CMAKE_CURRENT_BINARY_DIR}/sliced_search ${stand_in})
set_tests_properties(gpu/sliced_search:compile gpu/sliced_search_sanitized:compile
  PROPERTIES FIXTURES_SETUP gpu/sliced_search)
set_tests_properties(gpu/sliced_search PROPERTIES FIXTURES_REQUIRED gpu/sliced_search)

file(GLOB samples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/samples/*.cu)
foreach(sample IN LISTS samples)
  cmake_path(GET sample STEM name)
  add_gpu_test(registers:${name} Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_registers.py
    $<TARGET_FILE:mekc> -arch=sm_90 -Xptxas -v -c ${sample} -o ${name}.o)
endforeach()

add_gpu_test(with_nvcc bash ${CMAKE_CURRENT_SOURCE_DIR}/with_nvcc.sh
  $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT} ${stand_in}
  ${PROJECT_SOURCE_DIR}/tests/programs/regular/conv_constant.cu)
add_gpu_test(hardware_check bash ${CMAKE_CURRENT_SOURCE_DIR}/hardware_check.sh
  $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT} ${stand_in})
add_gpu_test(without_llvm bash ${CMAKE_CURRENT_SOURCE_DIR}/without_llvm.sh
  $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT})
