// Runs a function in slices of time, on a stack of its own but on the caller's thread. So it needs
// no locks, and between two slices its caller may do anything that leaves its references valid.
#pragma once

#include <ucontext.h>

#include <exception>
#include <functional>

namespace mekong {

class Fiber {
public:
  explicit Fiber(std::function<void()> body);
  /// Unwinds a body that has not ended.
  ~Fiber();
  Fiber(const Fiber&) = delete;

  /// Runs the body until it ends, or reaches a checkpoint at which `is_time_up`. Returns whether it
  /// has ended, and throws what the body throws.
  bool resume(std::function<bool()> is_time_up);

  /// Does nothing outside of a fiber. No lock may be held here that the fiber has taken, and no
  /// exception be in flight, since the next slice may run on another thread.
  static void checkpoint();

private:
  static void enter() noexcept;
  void switch_to_body();

  std::function<void()> body_;
  std::function<bool()> is_time_up_;
  void* stack_;
  ucontext_t inside_{}, outside_{};
  std::exception_ptr failure_;
  bool has_started_ = false, has_ended_ = false, is_cancelled_ = false;
};

} // namespace mekong
