file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mekc_cpugen STATIC ${sources})
target_link_libraries(mekc_cpugen PUBLIC llvm_library)
target_precompile_headers(mekc_cpugen PRIVATE llvm.h)
target_compile_definitions(mekc_cpugen PRIVATE
  MEKC_DEFAULT_LIBDEVICE="${MEKC_CUDA_ROOT}/nvvm/libdevice/libdevice.10.bc")
# Nearly all of the time goes to LLVM's own library, and this builds three times faster.
target_compile_options(mekc_cpugen PRIVATE -O0)
# The search for exchanges compares pairs of accesses, so its own time does count.
file(GLOB searches warps/*.cpp)
set_source_files_properties(${searches} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
