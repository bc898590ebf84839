add_library(mekc_analysis STATIC
  analyse.cpp
  bit_fields.cpp
  constraints.cpp
  culprits.cpp
  digits.cpp
  effects.cpp
  escapes.cpp
  evaluate_control.cpp
  evaluate_division.cpp
  evaluate_floats.cpp
  evaluate_instructions.cpp
  evaluate_loops.cpp
  evaluate_updates.cpp
  evaluate_values.cpp
  extents.cpp
  footprints.cpp
  grid_readers.cpp
  images.cpp
  inline_ptx.cpp
  isl_repair.cpp
  kernel_analysis.cpp
  losses.cpp
  model.cpp
  model_yaml.cpp
  point_counts.cpp
  pointers.cpp
  polynomial.cpp
  pinned_loads.cpp
  prepare.cpp
  retry_loops.cpp
  shapes.cpp
  source_indices.cpp
  subscripts.cpp
  symbols.cpp
  unrolling.cpp
  waiting.cpp
  words.cpp
  work.cpp)

option(MEKC_USE_POLYLIB "Count work exactly with PolyLib, which puts mekc itself under the GPL" ON)
if(MEKC_USE_POLYLIB)
  find_library(MEKC_POLYLIB_LIBRARY polylib64)
endif()
if(MEKC_USE_POLYLIB AND MEKC_POLYLIB_LIBRARY)
  target_sources(mekc_analysis PRIVATE ehrhart.cpp)
  target_link_libraries(mekc_analysis PRIVATE ${MEKC_POLYLIB_LIBRARY})
else()
  message(STATUS "Building without PolyLib: work counts are sampled at launch")
  target_sources(mekc_analysis PRIVATE ehrhart_absent.cpp)
endif()

target_link_libraries(mekc_analysis PUBLIC llvm_library isl_library)
# See isl_repair.cpp.
set(repaired isl_tab_detect_implicit_equalities)
if(MEKC_LLVM_HAS_ISL)
  target_link_options(mekc_analysis INTERFACE
    LINKER:--wrap=${repaired} LINKER:--undefined=__wrap_${repaired})
else()
  set_source_files_properties(isl_repair.cpp PROPERTIES COMPILE_DEFINITIONS MEKC_SHARED_ISL)
  target_link_options(mekc_analysis INTERFACE
    LINKER:--defsym=${repaired}=__wrap_${repaired} LINKER:--export-dynamic-symbol=${repaired})
endif()
target_precompile_headers(mekc_analysis PRIVATE
  <isl/cpp.h>
  <llvm/Analysis/LoopInfo.h>
  <llvm/Analysis/PostDominators.h>
  <llvm/Analysis/ValueTracking.h>
  <llvm/IR/IRBuilder.h>
  <llvm/IR/IntrinsicInst.h>
  <llvm/IR/PatternMatch.h>)
