add_unit_test(cpugen_tests
  SOURCES harness.cpp gang_test.cpp image_test.cpp random_kernels_test.cpp rounds_test.cpp
          waiting_test.cpp warp_lockstep_test.cpp
  LIBRARIES mekc_cpugen mekong_cpu_image cuda_headers)
target_compile_definitions(cpugen_tests PRIVATE MEKC_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
