// Under MESPLIT=always, the launch that first uses an array decides where it is divided, and a
// later one with fewer and larger blocks could not follow. So such a launch waits for the next few
// calls. The program cannot tell: those kernels use only device memory, and any other call releases
// them.
#pragma once

#include "runtime/launch/launcher.h"

namespace mekong {

class LookAhead {
public:
  LookAhead(const Settings& settings, AddressSpace& memory, const Textures& textures,
            Executor& executor, Pager& pager, Launcher& launcher);

  bool holds_any() const { return !held_.empty(); }
  /// Whether it holds launches of another stream than this.
  bool holds_others_than(const Frontier& stream) const { return holds_any() && stream_ != &stream; }
  /// If false, the caller must `release` the others before it launches this one. A launch is held
  /// only once its memory is backed, so that running out of that is still the error of its own
  /// call.
  bool try_hold(const LoadedKernel& kernel, const LaunchRequest& request, Frontier& stream);
  void release();

private:
  /// A launch, and its cut as it would be without those that follow.
  struct Held {
    std::unique_ptr<const KernelCall> call;
    std::vector<SharedAllocation> allocations;
    std::vector<Place> devices;
    Division division;
  };

  SharedTracker state_of(const SharedAllocation& allocation) const;

  bool is_on_;
  AddressSpace& memory_;
  const Textures& textures_;
  Executor& executor_;
  Pager& pager_;
  Launcher& launcher_;
  Frontier* stream_ = nullptr;
  std::vector<Held> held_;
  std::map<SharedAllocation, SharedTracker> states_; ///< As those cuts would leave them.
};

} // namespace mekong
