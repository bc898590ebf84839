# The simulator reads jobs too.
add_library(mekong_job STATIC job.cpp)
target_link_libraries(mekong_job PUBLIC nlohmann_json::nlohmann_json)
set_target_properties(mekong_job PROPERTIES CXX_VISIBILITY_PRESET hidden)

target_sources(mekong_core PRIVATE
  described_device.cpp described_queue.cpp described_routine.cpp recorder.cpp
  simulator_process.cpp)
target_link_libraries(mekong_core PRIVATE mekong_job)
