stage_headers(mekong_headers ${CMAKE_CURRENT_SOURCE_DIR}/include include/mekc)
add_subdirectory(cpu_image)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_path(MEKC_SPDLOG_INCLUDE_DIR spdlog/logger.h REQUIRED)
find_path(MEKC_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(MEKC_HWLOC_LIBRARY hwloc REQUIRED)

# Everything but the entry points, so that tests can reach it.
add_library(mekong_core STATIC
  support/fiber.cpp
  support/log.cpp
  support/settings.cpp
  regions/lattice.cpp
  regions/region.cpp
  regions/region_bundles.cpp
  regions/region_forms.cpp
  regions/region_patterns.cpp
  operations/alternatives.cpp
  operations/cut.cpp
  operations/footprint.cpp
  operations/launch_request.cpp
  operations/merge_planner.cpp
  operations/sharing.cpp
  operations/small_gaps.cpp
  operations/texels.cpp
  coherence/page_placement.cpp
  coherence/tracker.cpp
  graph/graph.cpp
  graph/order.cpp
  lower/copy_planner.cpp
  lower/edges.cpp
  lower/launch_planner.cpp
  lower/lower.cpp
  lower/merges.cpp
  lower/overlap.cpp
  lower/transfers.cpp
  lower/waves.cpp
  devices/discovery.cpp
  devices/library_kernel.cpp
  devices/library_modules.cpp
  devices/queue.cpp
  policy/alignment.cpp
  policy/balance.cpp
  policy/cost_policy.cpp
  policy/costs.cpp
  policy/cycle_policy.cpp
  policy/dealing.cpp
  policy/describe_machine.cpp
  policy/early_launches.cpp
  policy/even_policy.cpp
  policy/forecast.cpp
  policy/host_work.cpp
  policy/kernel_profile.cpp
  policy/lap_meter.cpp
  policy/machine_model.cpp
  policy/meter.cpp
  policy/model_file.cpp
  policy/payoff.cpp
  policy/performance_model.cpp
  policy/rehearsal.cpp
  policy/scheduler.cpp
  policy/task_placement.cpp
  policy/upload_placement.cpp
  memory/address_space.cpp
  memory/arena.cpp
  memory/host_views.cpp
  memory/known_values.cpp
  memory/ordered_pool.cpp
  memory/replica.cpp
  memory/snapshot_pool.cpp
  memory/textures.cpp
  insight/distribution.cpp
  insight/findings.cpp
  insight/lane.cpp
  insight/ledger.cpp
  insight/observer.cpp
  insight/output_file.cpp
  insight/report.cpp
  insight/trace.cpp
  program/program.cpp
  program/registry.cpp
  program/tracked_heap.cpp
  program/virtual_device.cpp
  execute/copier.cpp
  execute/executor.cpp
  execute/pager.cpp
  execute/prefetcher.cpp
  execute/repetition.cpp
  execute/scratch.cpp
  execute/stale_pages.cpp
  execute/submission.cpp
  execute/value_reader.cpp
  launch/binder.cpp
  launch/cycle_finder.cpp
  launch/cycle_search.cpp
  launch/device_arguments.cpp
  launch/eligibility.cpp
  launch/fitter.cpp
  launch/footprints.cpp
  launch/graph_cache.cpp
  launch/launch_limits.cpp
  launch/launch_work.cpp
  launch/launcher.cpp
  launch/look_ahead.cpp
  launch/planner.cpp
  launch/pointer_cache.cpp
  launch/pointer_walk.cpp
  launch/trials.cpp
  engine/checkpoint.cpp
  engine/direct_path.cpp
  engine/dispatcher.cpp
  engine/engine.cpp
  engine/engine_memory.cpp
  engine/graph_bundler.cpp
  engine/held_work.cpp
  engine/recovery.cpp
  engine/streams.cpp
  engine/upload_stage.cpp)
target_link_libraries(mekong_core
  PUBLIC cuda_headers Threads::Threads
  PRIVATE mekong_cpu_image nlohmann_json::nlohmann_json ${MEKC_HWLOC_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(mekong_core PROPERTIES CXX_VISIBILITY_PRESET hidden)
# One file compiles spdlog and fmt from their headers, so programs depend on neither library.
set_source_files_properties(support/log.cpp PROPERTIES
  COMPILE_DEFINITIONS "FMT_HEADER_ONLY;SPDLOG_FMT_EXTERNAL")
target_include_directories(mekong_core SYSTEM PUBLIC ${MEKC_SPDLOG_INCLUDE_DIR} ${MEKC_HWLOC_INCLUDE_DIR})

add_subdirectory(devices/cpu)
add_subdirectory(devices/gpu)
add_subdirectory(cluster)
add_subdirectory(prediction)

# The names of the toolkit's error codes, for cudaGetErrorName.
file(STRINGS ${MEKC_CUDA_ROOT}/include/driver_types.h error_names
  REGEX "^ +cuda(Success|Error[A-Za-z0-9]+) += +[0-9]")
list(TRANSFORM error_names REPLACE "^ +([A-Za-z0-9]+) .*" "{\\1, \"\\1\"},")
list(JOIN error_names "\n" error_names)
file(CONFIGURE OUTPUT cuda_error_names.inc CONTENT "${error_names}\n")

set(stream_ordered_api
  api/ordered/copies.cpp
  api/ordered/graphs.cpp
  api/ordered/launches.cpp
  api/ordered/memory.cpp
  api/ordered/streams.cpp)
add_library(mekong_per_thread_api OBJECT ${stream_ordered_api})
target_compile_definitions(mekong_per_thread_api PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
target_link_libraries(mekong_per_thread_api PRIVATE mekong_core)
set_target_properties(mekong_per_thread_api PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(mekong SHARED
  api/algorithms.cpp
  api/contexts.cpp
  api/device.cpp
  api/driver_guard.cpp
  api/errors.cpp
  api/functions.cpp
  api/graphs/capture.cpp
  api/graphs/graph.cpp
  api/graphs/nodes.cpp
  api/handles.cpp
  api/libraries.cpp
  api/machine.cpp
  api/memory.cpp
  api/memory_pools.cpp
  api/operations.cpp
  api/plugins.cpp
  api/process.cpp
  api/properties.cpp
  api/registration.cpp
  api/textures.cpp
  ${stream_ordered_api})
target_include_directories(mekong PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mekong PRIVATE mekong_core mekong_per_thread_api)
add_subdirectory(models)
# Its threads outlive any dlclose, so the library stays loaded.
target_link_options(mekong PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map
  LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
if(NOT MEKC_SANITIZERS) # Their functions come from the program.
  target_link_options(mekong PRIVATE LINKER:-z,defs)
endif()
set_target_properties(mekong PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
add_dependencies(mekong mekong_headers)
install(TARGETS mekong DESTINATION lib)

precompile_standard_headers(mekong mekong_core mekong_cluster mekong_gpu mekong_per_thread_api)
target_precompile_headers(mekong_core PRIVATE <boost/container/small_vector.hpp>)

if(MEKC_BUILD_COMPILER)
  add_subdirectory(libraries)
endif()
