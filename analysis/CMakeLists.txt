add_library(mekc_analysis STATIC
  analyse.cpp
  grid_readers.cpp
  kernel_analysis.cpp
  effects/effects.cpp
  effects/escapes.cpp
  effects/extents.cpp
  effects/inline_ptx.cpp
  effects/matrix_fragments.cpp
  effects/pointers.cpp
  effects/probing.cpp
  effects/ptx_accesses.cpp
  effects/pure_calls.cpp
  effects/retry_loops.cpp
  effects/surface_accesses.cpp
  effects/texture_fetches.cpp
  effects/waiting.cpp
  indices/constraints.cpp
  indices/digits.cpp
  indices/evaluate_control.cpp
  indices/evaluate_counts.cpp
  indices/evaluate_division.cpp
  indices/evaluate_floats.cpp
  indices/evaluate_instructions.cpp
  indices/evaluate_loops.cpp
  indices/evaluate_updates.cpp
  indices/evaluate_values.cpp
  indices/footprints.cpp
  indices/images.cpp
  indices/isl_repair.cpp
  indices/loop_shapes.cpp
  indices/own_writes.cpp
  indices/polynomial.cpp
  indices/subscripts.cpp
  indices/symbols.cpp
  model/model.cpp
  model/model_yaml.cpp
  model/words.cpp
  prepare/bit_fields.cpp
  prepare/known_callees.cpp
  prepare/local_fields.cpp
  prepare/pinned_loads.cpp
  prepare/prepare.cpp
  prepare/saturating_loops.cpp
  prepare/stored_calls.cpp
  prepare/tidying.cpp
  prepare/unrolling.cpp
  remarks/culprits.cpp
  remarks/losses.cpp
  remarks/shapes.cpp
  remarks/source_indices.cpp
  work/last_block.cpp
  work/point_counts.cpp
  work/thread_guards.cpp
  work/work.cpp)

option(MEKC_USE_POLYLIB "Count work exactly with PolyLib, which puts mekc itself under the GPL" ON)
if(MEKC_USE_POLYLIB)
  find_library(MEKC_POLYLIB_LIBRARY polylib64)
endif()
if(MEKC_USE_POLYLIB AND MEKC_POLYLIB_LIBRARY)
  target_sources(mekc_analysis PRIVATE work/ehrhart.cpp)
  target_link_libraries(mekc_analysis PRIVATE ${MEKC_POLYLIB_LIBRARY})
else()
  message(STATUS "Building without PolyLib: work counts are sampled at launch")
  target_sources(mekc_analysis PRIVATE work/ehrhart_absent.cpp)
endif()

target_link_libraries(mekc_analysis PUBLIC llvm_library isl_library)
# See indices/isl_repair.cpp.
set(repaired isl_tab_detect_implicit_equalities)
if(MEKC_LLVM_HAS_ISL)
  target_link_options(mekc_analysis INTERFACE
    LINKER:--wrap=${repaired} LINKER:--undefined=__wrap_${repaired})
else()
  set_source_files_properties(indices/isl_repair.cpp PROPERTIES COMPILE_DEFINITIONS MEKC_SHARED_ISL)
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
