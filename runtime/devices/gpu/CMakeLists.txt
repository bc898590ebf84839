# The built-in kernels need only the toolkit, so that libmekong builds without LLVM.
find_program(MEKC_NVCC nvcc HINTS ${MEKC_CUDA_ROOT}/bin REQUIRED)
add_custom_command(OUTPUT merge_kernels.inc
  BYPRODUCTS merge_kernels.fatbin
  DEPENDS merge_kernels.cu merge_step.h collect_kernel.cuh collect_step.h scan_kernel.cuh scan_step.h
          ../value_scan.h embed.cmake
          ${PROJECT_SOURCE_DIR}/runtime/include/mekong/kernel_model.h
  COMMAND ${MEKC_NVCC} -fatbin -std=c++20 -arch=all-major -allow-unsupported-compiler
          -Wno-deprecated-gpu-targets -I${MEKC_CUDA_ROOT}/include -I${PROJECT_SOURCE_DIR}
          -I${PROJECT_SOURCE_DIR}/runtime/include ${CMAKE_CURRENT_SOURCE_DIR}/merge_kernels.cu
          -o merge_kernels.fatbin
  COMMAND ${CMAKE_COMMAND} -DINPUT=merge_kernels.fatbin -DOUTPUT=merge_kernels.inc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  VERBATIM)

add_library(mekong_gpu OBJECT
  backlog.cpp driver.cpp gpu_device.cpp gpu_interop.cpp gpu_module.cpp gpu_queue.cpp gpu_texture.cpp
  lane.cpp loaded_objects.cpp machine.cpp memory.cpp merger.cpp moves.cpp nominal_speed.cpp open.cpp
  outsiders.cpp pieces.cpp selection.cpp staging.cpp stopwatch.cpp submitter.cpp timeline.cpp
  gpu_bundle.cpp gpu_managed_memory.cpp merge_kernels.inc)
target_include_directories(mekong_gpu SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${MEKC_SPDLOG_INCLUDE_DIR})
target_link_libraries(mekong_gpu PRIVATE cuda_headers)
set_target_properties(mekong_gpu PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_sources(mekong_core PRIVATE $<TARGET_OBJECTS:mekong_gpu>)
