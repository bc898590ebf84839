#include "runtime/support/fiber.h"

#include <sys/mman.h>

#include <csignal>
#include <new>
#include <utility>

namespace mekong {
namespace {

/// As for a thread. Only the pages that are touched take memory.
constexpr std::size_t stack_bytes = 8 << 20, guard_bytes = 64 << 10;

struct Cancelled {};

thread_local Fiber* running = nullptr;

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
  try {
    fiber.body_();
  } catch (...) {
    fiber.failure_ = std::current_exception();
  }
  fiber.has_ended_ = true;
  swapcontext(&fiber.inside_, &fiber.outside_);
}

void Fiber::switch_to_body() {
  // A context brings its own mask of signals, and the program may have changed the thread's.
  pthread_sigmask(SIG_SETMASK, nullptr, &inside_.uc_sigmask);
  has_started_ = true;
  Fiber* const outer = std::exchange(running, this);
  swapcontext(&outside_, &inside_);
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
  swapcontext(&fiber->inside_, &fiber->outside_);
  if (fiber->is_cancelled_) throw Cancelled{};
}

} // namespace mekong
