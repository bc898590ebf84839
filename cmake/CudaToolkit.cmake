# Finds the CUDA toolkit. Only its headers are used here: nothing links NVIDIA's runtime.
find_path(MEKC_CUDA_ROOT include/cuda_runtime_api.h
  HINTS ENV CUDA_PATH ENV CUDA_HOME ${PROJECT_SOURCE_DIR}/.toolkit/cuda /usr/local/cuda
  DOC "Root of the CUDA toolkit" REQUIRED)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${MEKC_CUDA_ROOT}/include)

# link_each(FOLDER EXCEPT FILE...) links the files from FOLDER, unless their names match EXCEPT.
function(link_each folder except)
  file(MAKE_DIRECTORY ${folder})
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    if(NOT name MATCHES "${except}")
      file(CREATE_LINK ${file} ${folder}/${name} SYMBOLIC)
    endif()
  endforeach()
endfunction()

# Makes lib/mekc/toolkit in the build tree: links to the toolkit, except that mekc is its nvcc and
# libmekong its runtime. It serves builds that take the root of a toolkit, not a compiler.
function(add_toolkit_view)
  set(view ${PROJECT_BINARY_DIR}/lib/mekc/toolkit)
  file(REMOVE_RECURSE ${view})
  file(GLOB tools ${MEKC_CUDA_ROOT}/bin/*)
  file(GLOB libraries ${MEKC_CUDA_ROOT}/lib64/lib* ${MEKC_CUDA_ROOT}/lib64/stubs)
  link_each(${view} "^$" ${MEKC_CUDA_ROOT}/include ${MEKC_CUDA_ROOT}/nvvm)
  link_each(${view}/bin "^nvcc" ${tools})
  link_each(${view}/lib64 "^libcudart" ${libraries})
  file(CREATE_LINK ../../../../bin/mekc ${view}/bin/nvcc SYMBOLIC)
  file(CREATE_LINK ../../../libmekong.so ${view}/lib64/libmekong.so SYMBOLIC)
  # Linker scripts. C programs link with gcc, but Clang's objects may need the C++ library.
  foreach(name libcudart.so libcudart_static.a)
    file(WRITE ${view}/lib64/${name} "INPUT(libmekong.so AS_NEEDED(-lstdc++))\n")
  endforeach()
endfunction()
