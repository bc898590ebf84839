// Runs each device thread as a fiber: slow, but right for any pattern of synchronisation.
#pragma once

#include "runtime/cpu_image/worker.h"

#include <array>
#include <vector>

namespace mekong::cpu {

class FiberScheduler {
public:
  /// What the threads that met in `exchange` brought, by lane.
  struct Meeting {
    std::uint32_t lanes;
    const std::uint64_t* values;
  };

  /// Makes room for `block_count` blocks of the shape in `context`, all alive at once.
  FiberScheduler(Worker& worker, const format::KernelEntry& kernel, const format::Context& context,
                 std::size_t block_count);

  /// Makes the threads of the block that `context` describes ready to run, in the given place.
  void start_block(std::size_t place, const format::Context& context);
  /// Returns when all started blocks have finished. A deadlock fails the worker.
  void run();

  // The running fiber calls these.

  /// `threads` is how many take part, or zero for all that are alive.
  void barrier(unsigned id, unsigned threads, bool wait);
  /// Waits for the live threads among `lanes` of this warp.
  Meeting exchange(std::uint32_t lanes, std::uint64_t value);
  /// Waits until the whole warp is waiting, and returns the lanes that are at the same `site`.
  /// Lower sites go first, which imitates the lockstep of a warp.
  std::uint32_t converge(std::uint32_t site);
  /// Lets other threads run.
  void yield();
  [[noreturn]] void exit_thread();
  unsigned lane() const { return running_->lane; }

private:
  static constexpr unsigned barrier_count = 16;
  enum class State : std::uint8_t { ready, yielded, at_barrier, exchanging, converging, done };

  struct Block;
  struct Fiber {
    boost::context::detail::fcontext_t resume;
    State state;
    unsigned lane;
    std::uint32_t key; ///< The barrier, lanes or site that it waits for.
    std::uint64_t value;
    Meeting meeting;
    Block* block;
    format::Context context;
  };
  struct Block {
    std::span<Fiber> fibers;
    std::size_t alive = 0;
    std::array<unsigned, barrier_count> arrived{}, expected{};
  };

  void suspend(State state, std::uint32_t key);
  bool run_warp(std::span<Fiber> warp);
  bool release_exchanges(std::span<Fiber> warp);
  static bool release_lowest_site(std::span<Fiber> warp);
  static bool release_barriers(Block& block);

  Worker& worker_;
  const format::KernelEntry& kernel_;
  std::size_t threads_per_block_, stack_stride_;
  std::byte* stacks_;
  std::vector<Fiber> fibers_;
  std::vector<Block> blocks_;
  Fiber* running_ = nullptr;
  boost::context::detail::fcontext_t scheduler_ = nullptr;
  /// Released threads run before any other warp does, so one buffer serves all.
  std::array<std::uint64_t, format::warp_size> exchanged_{};
};

} // namespace mekong::cpu
