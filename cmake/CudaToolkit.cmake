# Finds the CUDA toolkit. Only its headers are used here: nothing links NVIDIA's runtime.
find_path(MEKC_CUDA_ROOT include/cuda_runtime_api.h
  HINTS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda
  DOC "Root of the CUDA toolkit" REQUIRED)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${MEKC_CUDA_ROOT}/include)
