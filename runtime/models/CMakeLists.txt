target_sources(mekong PRIVATE
  footprint.cpp
  launch_values.cpp
  real_ranges.cpp
  sample_points.cpp)
set_source_files_properties(footprint.cpp launch_values.cpp TARGET_DIRECTORY mekong PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS -fno-semantic-interposition) # Exported members may then be inlined.
