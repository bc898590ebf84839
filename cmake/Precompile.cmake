# precompile_standard_headers(TARGET...). Parsing these is half the time of a runtime source.
function(precompile_standard_headers)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory>
      <mutex> <optional> <set> <span> <string> <thread> <unordered_map> <variant> <vector>)
  endforeach()
endfunction()
