#include "runtime/support/fiber.h"

#include <sys/mman.h>

#include <csignal>
#include <new>
#include <utility>

// Null unless the program runs under AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** stack,
                                                   std::size_t* size);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace mekong {
namespace {

/// As for a thread. Only the pages that are touched take memory.
constexpr std::size_t stack_bytes = 8 << 20, guard_bytes = 64 << 10;

struct Cancelled {};

thread_local Fiber* running = nullptr;

/// Tells AddressSanitizer that a switch has ended, and learns from it which stack was left.
void arrive(void* saved, ucontext_t& left) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(saved, const_cast<const void**>(&left.uc_stack.ss_sp),
                                    &left.uc_stack.ss_size);
}

/// Like `swapcontext`, of which AddressSanitizer warns. Unless that is told of the new stack, it
/// also cannot clean up after an exception there.
void switch_context(ucontext_t& from, ucontext_t& to, bool is_final = false) {
  void* saved = nullptr;
  volatile bool is_back = false;
  getcontext(&from);
  if (is_back) return arrive(saved, to);
  is_back = true;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(is_final ? nullptr : &saved, to.uc_stack.ss_sp,
                                   to.uc_stack.ss_size);
  setcontext(&to);
}

} // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      stack_(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0)) {
  if (stack_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack_, guard_bytes, PROT_NONE);
  getcontext(&inside_);
  inside_.uc_stack = {.ss_sp = stack_, .ss_size = stack_bytes};
  makecontext(&inside_, enter, 0);
}

Fiber::~Fiber() {
  is_cancelled_ = true;
  if (has_started_ && !has_ended_) switch_to_body();
  munmap(stack_, stack_bytes);
}

void Fiber::enter() noexcept {
  Fiber& fiber = *running;
  arrive(nullptr, fiber.outside_);
  try {
    fiber.body_();
  } catch (...) {
    fiber.failure_ = std::current_exception();
  }
  fiber.has_ended_ = true;
  switch_context(fiber.inside_, fiber.outside_, true);
}

void Fiber::switch_to_body() {
  // A context brings its own mask of signals, and the program may have changed the thread's.
  pthread_sigmask(SIG_SETMASK, nullptr, &inside_.uc_sigmask);
  has_started_ = true;
  Fiber* const outer = std::exchange(running, this);
  switch_context(outside_, inside_);
  running = outer;
}

bool Fiber::resume(std::function<bool()> is_time_up) {
  is_time_up_ = std::move(is_time_up);
  if (!has_ended_) switch_to_body();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return has_ended_;
}

void Fiber::checkpoint() {
  Fiber* const fiber = running;
  if (!fiber || !fiber->is_time_up_()) return;
  switch_context(fiber->inside_, fiber->outside_);
  if (fiber->is_cancelled_) throw Cancelled{};
}

} // namespace mekong
