# Stock LLVM and Clang, and isl, as the targets llvm_library, clang_library and isl_library.
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(Clang REQUIRED CONFIG HINTS ${LLVM_INSTALL_PREFIX})

add_library(llvm_library INTERFACE)
target_include_directories(llvm_library SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(llvm_library INTERFACE LLVM)

add_library(clang_library INTERFACE)
target_include_directories(clang_library SYSTEM INTERFACE ${CLANG_INCLUDE_DIRS})
target_link_libraries(clang_library INTERFACE clang-cpp llvm_library)

add_library(isl_library INTERFACE)
include(CheckLibraryExists)
check_library_exists(${LLVM_LIBRARY_DIR}/libLLVM.so isl_ctx_alloc "" MEKC_LLVM_HAS_ISL)
if(MEKC_LLVM_HAS_ISL)
  # That is Polly's own copy. Every member of the static archive, hidden, keeps the two apart
  # whatever the order on the link line.
  find_library(MEKC_ISL_ARCHIVE libisl.a REQUIRED)
  find_library(MEKC_GMP_LIBRARY gmp REQUIRED)
  target_link_libraries(isl_library INTERFACE
    "$<LINK_LIBRARY:WHOLE_ARCHIVE,${MEKC_ISL_ARCHIVE}>" ${MEKC_GMP_LIBRARY})
  target_link_options(isl_library INTERFACE LINKER:--exclude-libs,libisl.a)
else()
  find_library(MEKC_ISL_LIBRARY isl REQUIRED)
  target_link_libraries(isl_library INTERFACE ${MEKC_ISL_LIBRARY} ${CMAKE_DL_LIBS})
endif()
