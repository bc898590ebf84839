# command_line/ reads what is asked for, tools/ knows each tool's command, and planning/ turns both
# into steps. The steps read sources with parsing/ and dialect/, and finish their code with code/.
add_custom_command(OUTPUT options.inc DEPENDS command_line/options.td VERBATIM
  COMMAND llvm-tblgen -gen-opt-parser-defs -I ${LLVM_INCLUDE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/command_line/options.td -o options.inc)

# The parts that include Clang's or LLVM's large headers.
add_library(mekc_passes OBJECT
  code/gpu_tuning.cpp code/host_source.cpp code/kernel_linkage.cpp code/managed_variables.cpp
  code/device_heap.cpp
  code/module_edits.cpp code/nvcc_semantics.cpp code/object_files.cpp code/ptx_loops.cpp
  code/reserved_shared.cpp dialect/builtin_variables.cpp dialect/complaints.cpp
  dialect/execution_spaces.cpp
  dialect/reading.cpp parsing/clang_instance.cpp parsing/front_end.cpp parsing/header_cache.cpp
  parsing/new_warnings.cpp parsing/run_clang.cpp parsing/source_files.cpp
  parsing/system_influence.cpp planning/device_images.cpp planning/device_link.cpp remarks.cpp)
target_link_libraries(mekc_passes PUBLIC mekc_analysis mekc_rewriter mekc_cpugen clang_library)
target_precompile_headers(mekc_passes PRIVATE
  <clang/Frontend/CompilerInstance.h> <clang/Frontend/FrontendActions.h> <clang/Lex/Preprocessor.h>
  <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> <llvm/Object/ObjectFile.h> <filesystem>)

add_executable(mekc
  command_line/arguments.cpp command_line/options.cpp command_line/queries.cpp main.cpp
  planning/build.cpp planning/cuda_source.cpp planning/nvcc_fallback.cpp planning/stored_source.cpp
  support/files.cpp support/steps.cpp support/words.cpp tools/gpu_targets.cpp tools/installation.cpp
  tools/toolchain.cpp tools/toolkit_view.cpp options.inc)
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

# isl and LLVM spend a sixth of their time in the C library's allocator.
find_library(MEKC_MIMALLOC_LIBRARY mimalloc)
if(MEKC_MIMALLOC_LIBRARY)
  target_link_libraries(mekc PRIVATE
    -Wl,--push-state,--no-as-needed ${MEKC_MIMALLOC_LIBRARY} -Wl,--pop-state)
endif()
