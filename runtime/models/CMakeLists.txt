target_sources(mekong PRIVATE
  footprint.cpp
  interpreter.cpp
  launch_values.cpp
  real_ranges.cpp
  sample_points.cpp)
set_source_files_properties(footprint.cpp launch_values.cpp TARGET_DIRECTORY mekong PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS -fno-semantic-interposition) # Exported members may then be inlined.
# A register that was stored in halves cannot be loaded as one vector without a stall.
set_source_files_properties(interpreter.cpp TARGET_DIRECTORY mekong PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-mno-implicit-float>)
