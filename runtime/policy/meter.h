// Times work in the devices' queues, without holding them up.
#pragma once

#include "runtime/devices/queue.h"

#include <mutex>
#include <optional>

namespace mekong {

class Meter {
public:
  using Use = std::function<void(double seconds)>;

  struct Reading {
    Use use{};
    std::optional<Instant> start{};
    Instant end{}, submitted{};
    std::optional<double> seconds{}; ///< Once it has come in, unless it tells nothing.

    /// `next` is called now or by a later `deliver`, or never.
    void then(Use next) { seconds ? next(*seconds) : void(use = std::move(next)); }
  };

  /// Times what `submit` puts into `queue`.
  std::shared_ptr<Reading> time(Queue& queue, const std::function<void()>& submit);
  /// Passes on the times that have come in.
  void deliver();

private:
  /// Shared with the queues, which may outlive the meter.
  struct Inbox {
    std::mutex mutex;
    std::vector<std::shared_ptr<Reading>> readings;
    std::atomic<bool> has_readings = false;
  };

  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
};

} // namespace mekong
