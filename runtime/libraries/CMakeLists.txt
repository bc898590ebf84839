# libmekong_libraries stands in front of cuBLAS and its kin: mekc links it before them.
# It wraps those whose headers the toolkit has.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB library_headers CONFIGURE_DEPENDS
  ${MEKC_CUDA_ROOT}/include/cublas.h ${MEKC_CUDA_ROOT}/include/cufft.h
  ${MEKC_CUDA_ROOT}/include/curand.h ${MEKC_CUDA_ROOT}/include/cusparse.h
  ${MEKC_CUDA_ROOT}/include/cusolverDn.h ${MEKC_CUDA_ROOT}/include/cudnn.h)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(MEKC_HEADER_READER ${CMAKE_CXX_COMPILER})
else()
  find_program(MEKC_HEADER_READER NAMES clang++-22 clang++ REQUIRED)
endif()
add_custom_command(OUTPUT wrappers.cpp
  DEPENDS write_wrappers.py ${library_headers}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_wrappers.py
          ${MEKC_HEADER_READER} ${MEKC_CUDA_ROOT}/include wrappers.cpp
  VERBATIM)

# Thousands of short functions, whose time goes to the libraries.
add_library(mekong_wrappers OBJECT wrappers.cpp)
target_compile_options(mekong_wrappers PRIVATE -O0 -w -fno-sanitize=all)
target_link_libraries(mekong_wrappers PRIVATE cuda_headers)
set_target_properties(mekong_wrappers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(mekong_libraries SHARED descriptor.cpp driver_calls.cpp library_call.cpp nvml.cpp)
find_path(MEKC_KISSFFT_INCLUDE_DIR kissfft/kissfft.hh)
set(described)
foreach(library cublas curand cusparse)
  if(EXISTS ${MEKC_CUDA_ROOT}/include/${library}.h)
    list(APPEND described ${library})
  endif()
endforeach()
if(EXISTS ${MEKC_CUDA_ROOT}/include/cufft.h AND MEKC_KISSFFT_INCLUDE_DIR)
  list(APPEND described cufft)
  target_include_directories(mekong_libraries SYSTEM PRIVATE ${MEKC_KISSFFT_INCLUDE_DIR})
endif()
set(MEKC_DESCRIBED_LIBRARIES ${described} CACHE INTERNAL "The libraries that have descriptors")
foreach(library IN LISTS described)
  file(GLOB descriptors CONFIGURE_DEPENDS ${library}/*.cpp)
  target_sources(mekong_libraries PRIVATE ${descriptors})
endforeach()
target_include_directories(mekong_libraries SYSTEM PRIVATE ${MEKC_SPDLOG_INCLUDE_DIR})
target_link_libraries(mekong_libraries PRIVATE mekong_wrappers mekong cuda_headers ${CMAKE_DL_LIBS})
# The runtime keeps pointers to its models.
target_link_options(mekong_libraries PRIVATE LINKER:-z,nodelete)
precompile_standard_headers(mekong_libraries)
set_target_properties(mekong_libraries PROPERTIES INSTALL_RPATH "$ORIGIN;${MEKC_CUDA_ROOT}/lib64")
install(TARGETS mekong_libraries DESTINATION lib)
