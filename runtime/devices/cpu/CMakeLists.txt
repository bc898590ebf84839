target_sources(mekong_core PRIVATE
  cores.cpp
  cpu_changes.cpp
  cpu_device.cpp
  cpu_queue.cpp
  limit_checker.cpp
  progress.cpp
  team.cpp)
