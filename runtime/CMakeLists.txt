stage_headers(mekong_headers ${CMAKE_CURRENT_SOURCE_DIR}/include include/mekc)
add_subdirectory(cpu_image)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_path(MEKC_SPDLOG_INCLUDE_DIR spdlog/logger.h REQUIRED)
find_path(MEKC_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(MEKC_HWLOC_LIBRARY hwloc REQUIRED)

# Everything but the entry points, so that tests can reach it.
add_library(mekong_core STATIC
  support/log.cpp
  support/settings.cpp
  regions/lattice.cpp
  regions/region.cpp
  regions/region_bundles.cpp
  regions/region_forms.cpp
  planner/alternatives.cpp
  planner/copy_planner.cpp
  planner/cut.cpp
  planner/footprint.cpp
  planner/launch_planner.cpp
  planner/merge_planner.cpp
  planner/overlap.cpp
  planner/page_placement.cpp
  planner/policy.cpp
  planner/sharing.cpp
  planner/texels.cpp
  planner/tracker.cpp
  planner/waves.cpp
  graph/graph.cpp
  graph/order.cpp
  lower/edges.cpp
  lower/lower.cpp
  lower/merges.cpp
  lower/transfers.cpp
  scheduling/balance.cpp
  scheduling/cost_policy.cpp
  scheduling/costs.cpp
  scheduling/cycle_policy.cpp
  scheduling/describe_machine.cpp
  scheduling/early_launches.cpp
  scheduling/forecast.cpp
  scheduling/host_work.cpp
  scheduling/kernel_profile.cpp
  scheduling/machine_model.cpp
  scheduling/meter.cpp
  scheduling/model_file.cpp
  scheduling/payoff.cpp
  scheduling/performance_model.cpp
  scheduling/rehearsal.cpp
  scheduling/scheduler.cpp
  scheduling/task_placement.cpp
  scheduling/upload_placement.cpp
  devices/discovery.cpp
  devices/library_kernel.cpp
  devices/library_modules.cpp
  devices/queue.cpp
  insight/distribution.cpp
  insight/findings.cpp
  insight/lane.cpp
  insight/ledger.cpp
  insight/observer.cpp
  insight/output_file.cpp
  insight/trace.cpp
  engine/address_space.cpp
  engine/arena.cpp
  engine/binder.cpp
  engine/case_cache.cpp
  engine/copier.cpp
  engine/cycle_finder.cpp
  engine/device_arguments.cpp
  engine/direct_path.cpp
  engine/dispatcher.cpp
  engine/engine.cpp
  engine/engine_memory.cpp
  engine/executor.cpp
  engine/held_work.cpp
  engine/host_views.cpp
  engine/known_values.cpp
  engine/launch_case.cpp
  engine/launch_limits.cpp
  engine/launch_request.cpp
  engine/launcher.cpp
  engine/lender.cpp
  engine/ordered_pool.cpp
  engine/pager.cpp
  engine/pointer_cache.cpp
  engine/pointer_walk.cpp
  engine/prefetcher.cpp
  engine/program.cpp
  engine/registry.cpp
  engine/repetition.cpp
  engine/report.cpp
  engine/scratch.cpp
  engine/snapshot_pool.cpp
  engine/streams.cpp
  engine/submission.cpp
  engine/textures.cpp
  engine/upload_stage.cpp
  engine/value_reader.cpp
  engine/virtual_device.cpp)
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
  api/contexts.cpp
  api/device.cpp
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
