# Finds the CUDA toolkit. Only its headers are used here: nothing links NVIDIA's runtime.
find_path(MEKC_CUDA_ROOT include/cuda_runtime_api.h
  HINTS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda
  DOC "Root of the CUDA toolkit" REQUIRED)
file(STRINGS ${MEKC_CUDA_ROOT}/include/cuda_runtime_api.h toolkit_version
  REGEX "^#define CUDART_VERSION")
string(REGEX MATCH "[0-9]+" toolkit_version "${toolkit_version}")
if(NOT toolkit_version GREATER_EQUAL 13000)
  message(FATAL_ERROR "The CUDA toolkit in ${MEKC_CUDA_ROOT} is older than 13.0. "
                      "Name another with -DMEKC_CUDA_ROOT=, or let scripts/build install one.")
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${MEKC_CUDA_ROOT}/include)
