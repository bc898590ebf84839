// A callback holds its stream for as long as the program likes. Work behind it is neither planned
// nor queued until then, because planning may wait for data, and a device's queue serves other
// streams too. A host thread runs the callback, and then submits what has piled up behind it.
#pragma once

#include "runtime/engine/streams.h"

namespace mekong {

/// Called under the engine's lock, apart from `wait_until_submitted`.
class HeldWork {
public:
  /// Runs on a host thread, without the engine's lock, once all earlier work of its stream has been
  /// submitted. It is given that work, adds its own, and must not throw.
  using Step = std::function<void(Frontier&)>;

  HeldWork();
  ~HeldWork();

  /// Whether any of the stream's work has yet to be submitted. If not, its frontier is left with
  /// only the fences of devices.
  bool holds(Stream& stream) { return !lanes_.empty() && !resolve(stream.frontier); }
  /// Adds `step` to the work of stream number `stream`.
  void defer(unsigned long long stream, Frontier& work, Step step);
  /// Likewise for the program's callback, which runs when `work` has finished.
  void call(unsigned long long stream, Frontier& work, std::function<void()> callback);

  /// Covers all steps so far, and what they submit.
  Frontier everything() const;
  /// Blocks until the steps that `work` covers have run.
  static void wait_until_submitted(const Frontier& work);
  /// Replaces the fences of steps that have run by the work that they submitted. False if any has
  /// not run.
  static bool resolve(Frontier& work);
  /// Likewise, and leaves out those that have not run.
  static void drop_unsubmitted(Frontier& work);

private:
  class Lane;

  Lane& lane_for(unsigned long long stream);

  std::mutex callback_mutex_; ///< Programs count on CUDA running one callback at a time.
  std::vector<std::unique_ptr<Lane>> lanes_;
};

} // namespace mekong
