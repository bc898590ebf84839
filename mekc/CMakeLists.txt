add_custom_command(OUTPUT options.inc DEPENDS options.td VERBATIM
  COMMAND llvm-tblgen -gen-opt-parser-defs -I ${LLVM_INCLUDE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/options.td -o options.inc)

# The parts that include Clang's or LLVM's large headers.
add_library(mekc_passes OBJECT
  clang_instance.cpp device_images.cpp device_link.cpp front_end.cpp header_cache.cpp
  dialect/builtin_variables.cpp dialect/complaints.cpp dialect/execution_spaces.cpp
  dialect/reading.cpp gpu_tuning.cpp ptx_loops.cpp new_warnings.cpp
  kernel_linkage.cpp managed_variables.cpp module_edits.cpp nvcc_semantics.cpp object_files.cpp
  remarks.cpp run_clang.cpp source_files.cpp system_influence.cpp)
target_link_libraries(mekc_passes PUBLIC mekc_analysis mekc_rewriter mekc_cpugen clang_library)
target_precompile_headers(mekc_passes PRIVATE
  <clang/Frontend/CompilerInstance.h> <clang/Frontend/FrontendActions.h> <clang/Lex/Preprocessor.h>
  <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> <llvm/Object/ObjectFile.h> <filesystem>)

add_executable(mekc
  arguments.cpp build.cpp cuda_source.cpp files.cpp gpu_targets.cpp installation.cpp main.cpp
  nvcc_fallback.cpp options.cpp queries.cpp steps.cpp stored_source.cpp toolchain.cpp toolkit_view.cpp words.cpp
  options.inc)
target_include_directories(mekc SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mekc PRIVATE mekc_passes ${CMAKE_DL_LIBS})
target_precompile_headers(mekc PRIVATE
  <llvm/ADT/StringExtras.h> <llvm/Support/Error.h> <llvm/Support/FileSystem.h>
  <llvm/Support/Path.h> <filesystem> <functional> <map> <set>)
target_compile_definitions(mekc PRIVATE
  MEKC_VERSION="${PROJECT_VERSION}"
  MEKC_CUDA_ROOT="${MEKC_CUDA_ROOT}"
  MEKC_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}"
  MEKC_LLVM_LIBRARIES="${LLVM_LIBRARY_DIR}")
add_dependencies(mekc mekong_headers patch_headers)
install(TARGETS mekc DESTINATION bin)

# The driver spends its time inside LLVM, so optimising it would only slow the build.
target_compile_options(mekc_passes PRIVATE -O0)
target_compile_options(mekc PRIVATE -O0)
