# Finds the CUDA toolkit. Only its headers are used here: nothing links NVIDIA's runtime.
find_path(MEKC_CUDA_ROOT include/cuda_runtime_api.h
  HINTS ENV CUDA_PATH ENV CUDA_HOME ${PROJECT_SOURCE_DIR}/.toolkit/cuda /usr/local/cuda
  DOC "Root of the CUDA toolkit" REQUIRED)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${MEKC_CUDA_ROOT}/include)

# add_toolkit_view(TO) fills the build tree's TO, which lies two folders below lib/, with links to
# the toolkit, except that libmekong takes the place of its runtime.
function(add_toolkit_view to)
  set(view ${PROJECT_BINARY_DIR}/${to})
  file(MAKE_DIRECTORY ${view}/lib64)
  foreach(folder bin include nvvm)
    file(CREATE_LINK ${MEKC_CUDA_ROOT}/${folder} ${view}/${folder} SYMBOLIC)
  endforeach()
  file(GLOB libraries ${MEKC_CUDA_ROOT}/lib64/lib* ${MEKC_CUDA_ROOT}/lib64/stubs)
  list(FILTER libraries EXCLUDE REGEX "/libcudart[^/]*$")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(CREATE_LINK ${library} ${view}/lib64/${name} SYMBOLIC)
  endforeach()
  foreach(name libcudart.so libcudart_static.a libmekong.so)
    file(CREATE_LINK ../../../libmekong.so ${view}/lib64/${name} SYMBOLIC)
  endforeach()
endfunction()
