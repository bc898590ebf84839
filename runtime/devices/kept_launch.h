#pragma once

#include "runtime/devices/device.h"

namespace mekong {

/// A launch with its own copy of the arguments.
class KeptLaunch {
public:
  explicit KeptLaunch(const GridLaunch& launch) : launch_(launch) {
    const std::vector<unsigned>& sizes = launch.function->traits().parameter_sizes;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      values_.emplace_back(static_cast<const char*>(launch.arguments[i]), sizes[i]);
  }

  /// Calls `use` with the launch. Its varying arguments are taken from `others`, if given.
  template <class Use>
  void lend(const Use& use, const void* const* others = nullptr) const {
    std::vector<const void*> arguments;
    arguments.reserve(values_.size());
    for (std::uint64_t varying = others ? launch_.varying : 0; const std::string& value : values_) {
      arguments.push_back(varying & 1 ? others[arguments.size()] : value.data());
      varying >>= 1;
    }
    GridLaunch launch = launch_;
    launch.arguments = arguments.data();
    use(launch);
  }

private:
  GridLaunch launch_;
  std::vector<std::string> values_;
};

} // namespace mekong
