cmake_minimum_required(VERSION 3.25)
project(mekc VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Compiler that runs single-GPU CUDA programs on many devices")

option(MEKC_BUILD_COMPILER "Build mekc itself; libmekong alone needs no LLVM" ON)
option(MEKC_BUILD_TESTS "Build the tests" ON)
set(MEKC_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=")
set(MEKC_CONDA_TOOLS "" CACHE PATH "A conda environment with the compiler and the libraries")
if(MEKC_CONDA_TOOLS)
  list(PREPEND CMAKE_PREFIX_PATH ${MEKC_CONDA_TOOLS})
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation: bin/, lib/, include/ and share/. Programs find
# the other parts relative to themselves, so these names are fixed and the tree can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the path with empty entries, which load libraries from the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(MEKC_SANITIZERS)
  add_compile_options(-fsanitize=${MEKC_SANITIZERS} -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=${MEKC_SANITIZERS})
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)

include(cmake/CudaToolkit.cmake)
include(cmake/Precompile.cmake)
include(cmake/Staging.cmake)
add_subdirectory(runtime)

if(MEKC_BUILD_COMPILER)
  include(cmake/Llvm.cmake)
  add_subdirectory(analysis)
  add_subdirectory(rewriter)
  add_subdirectory(cpugen)
  add_subdirectory(patches)
  add_subdirectory(mekc)
endif()

add_subdirectory(tools/predict)
add_subdirectory(tools/report)
add_subdirectory(cmake/package)

if(MEKC_BUILD_TESTS)
  enable_testing()
  set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF) # Tests are not installed, and lie elsewhere.
  add_subdirectory(tests)
endif()
