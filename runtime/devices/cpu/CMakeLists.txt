target_sources(mekong_core PRIVATE
  cores.cpp
  cpu_changes.cpp
  cpu_device.cpp
  cpu_queue.cpp
  limit_checker.cpp
  progress.cpp
  race_detector.cpp
  team.cpp
  trial_run.cpp)
