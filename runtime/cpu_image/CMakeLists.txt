find_library(MEKC_BOOST_CONTEXT_ARCHIVE NAMES libboost_context.a boost_context REQUIRED)

add_library(mekong_cpu_image STATIC
  compiled_kernel.cpp deferred_atomics.cpp device_printf.cpp exchange_test.cpp fibers.cpp image.cpp
  residency.cpp sampler.cpp services.cpp stray_accesses.cpp surfaces.cpp worker.cpp)
target_link_libraries(mekong_cpu_image
  PRIVATE ${MEKC_BOOST_CONTEXT_ARCHIVE} ${CMAKE_DL_LIBS} cuda_headers)
target_link_options(mekong_cpu_image INTERFACE LINKER:--exclude-libs,libboost_context.a)
set_target_properties(mekong_cpu_image PROPERTIES CXX_VISIBILITY_PRESET hidden)
# Directed rounding changes the rounding mode.
set_source_files_properties(services.cpp PROPERTIES COMPILE_OPTIONS -frounding-math)
