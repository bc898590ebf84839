# libmekong's own kernels run from the same source as on a GPU.
set(merge_kernels ${PROJECT_SOURCE_DIR}/runtime/devices/gpu/merge_kernels.cu)
add_custom_command(OUTPUT merge_kernels.code
  DEPENDS mekc ${merge_kernels} ${PROJECT_SOURCE_DIR}/runtime/devices/gpu/merge_step.h
          ${PROJECT_SOURCE_DIR}/runtime/devices/gpu/scan_kernel.cuh
          ${PROJECT_SOURCE_DIR}/runtime/devices/gpu/collect_kernel.cuh
          ${PROJECT_SOURCE_DIR}/runtime/devices/gpu/scan_step.h
  COMMAND ${CMAKE_COMMAND} -E env ${MEKC_TEST_ENVIRONMENT} $<TARGET_FILE:mekc> -std=c++20 -Wno-unsplit-kernel
          -I${PROJECT_SOURCE_DIR} -c ${merge_kernels} -o merge_kernels.code
  VERBATIM)

add_library(stand_in_driver SHARED
  copies.cpp entry_points.cpp gpus.cpp graphs.cpp hazards.cpp images.cpp kernels.cpp memory.cpp streams.cpp
  managed.cpp textures.cpp merge_kernels.code)
target_link_libraries(stand_in_driver PRIVATE mekong_cpu_image cuda_headers ${CMAKE_DL_LIBS})
target_link_options(stand_in_driver PRIVATE LINKER:--wrap=fwrite LINKER:-z,defs LINKER:-Bsymbolic)
# Not beside libmekong, where programs would find it unasked.
set_target_properties(stand_in_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
precompile_standard_headers(stand_in_driver)
include(${CMAKE_CURRENT_SOURCE_DIR}/ptx/sources.cmake OPTIONAL)

# The real libraries cannot run on this driver.
function(add_stand_in_library name version)
  if(NOT EXISTS ${MEKC_CUDA_ROOT}/include/${name}.h)
    return()
  endif()
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "lib${name}.so.${version} { global: ${name}*; local: *; };")
  add_library(stand_in_${name} SHARED ${name}.cpp)
  target_link_libraries(stand_in_${name} PRIVATE cuda_headers ${CMAKE_DL_LIBS})
  target_compile_definitions(stand_in_${name} PRIVATE
    STAND_IN_REAL_LIBRARY="${MEKC_CUDA_ROOT}/lib64/lib${name}.so.${version}")
  target_link_options(stand_in_${name} PRIVATE LINKER:--version-script=${script})
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(stand_in_driver stand_in_${name})
endfunction()
add_stand_in_library(cublas 13)
add_stand_in_library(cublasLt 13)
add_stand_in_library(cufft 12)
add_stand_in_library(curand 10)
add_stand_in_library(cusparse 12)
