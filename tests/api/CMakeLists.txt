# Tests of the runtime that need more than one program's source. They use the driver tests' helpers.
foreach(name IN ITEMS loading libraries)
  add_test(NAME api/${name}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh $<TARGET_FILE:mekc> ${MEKC_CUDA_ROOT}
            $<TARGET_FILE_DIR:stand_in_driver>)
  set_tests_properties(api/${name} PROPERTIES
    ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77)
endforeach()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME api/supported_cuda
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/supported_cuda.py
          ${PROJECT_SOURCE_DIR}/docs/supported-cuda.md ${CMAKE_NM} $<TARGET_FILE:mekong>
          ${MEKC_CUDA_ROOT}/include/cuda_runtime_api.h)
add_script_test(api/kernel_effects kernel_effects.sh)
add_test(NAME api/listed_calls
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/listed_calls.py
          ${PROJECT_SOURCE_DIR}/docs/libraries.md ${CMAKE_NM} $<TARGET_FILE:mekong_libraries>
          ${MEKC_DESCRIBED_LIBRARIES})
