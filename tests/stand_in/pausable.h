#pragma once

#include <functional>
#include <semaphore>
#include <thread>

namespace stand_in {

/// Runs a function in instalments, on a thread of its own that takes turns with its callers. So a
/// kernel can wait for the host without keeping the host inside the driver.
class Pausable {
public:
  explicit Pausable(std::function<void(Pausable&)> body)
      : thread_([this, body = std::move(body)] {
          resumed_.acquire();
          body(*this);
          has_ended_ = true;
          paused_.release();
        }) {}
  /// Only once it has ended.
  ~Pausable() { thread_.join(); }

  /// Runs it until it pauses or ends, and says whether it has ended.
  bool resume() {
    resumed_.release();
    paused_.acquire();
    return has_ended_;
  }
  /// For the function itself.
  void pause() {
    paused_.release();
    resumed_.acquire();
  }

private:
  std::binary_semaphore resumed_{0}, paused_{0};
  bool has_ended_ = false;
  std::thread thread_;
};

} // namespace stand_in
