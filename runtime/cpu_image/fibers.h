// Runs each device thread as a fiber: slow, but right for any pattern of synchronisation.
#pragma once

#include "runtime/cpu_image/residency.h"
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

  /// `context` describes the launch. For `known_need`, see `Residency`.
  FiberScheduler(Worker& worker, const format::KernelEntry& kernel, const format::Context& context,
                 BlockSupply& supply, std::atomic<std::size_t>& known_need);
  FiberScheduler(const FiberScheduler&) = delete;
  FiberScheduler& operator=(const FiberScheduler&) = delete;
  ~FiberScheduler();

  /// Runs blocks until the supply is empty. A deadlock fails the worker.
  void run();

  // The running fiber calls these.

  /// `threads` is how many take part, or zero for all that are alive.
  void barrier(unsigned id, unsigned threads, bool wait);
  /// Waits for the live threads among `lanes` of this warp.
  Meeting exchange(std::uint32_t lanes, std::uint64_t value);
  /// Waits until the whole warp is waiting, and returns the lanes that are at the same `site`.
  /// Threads in deeper calls go first, and then lower sites, which imitates a warp's lockstep.
  std::uint32_t converge(std::uint32_t site);
  /// Adds to the depth of the thread's calls.
  void count_calls(int change) { running_->depth += change; }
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
    unsigned lane, depth;
    std::uint32_t key; ///< The barrier, lanes or site that it waits for.
    std::uint64_t value;
    Meeting meeting;
    Block* block;
    format::Context context;
  };
  struct Block {
    BlockMemory* memory = nullptr;
    std::vector<Fiber> fibers;
    std::size_t alive = 0;
    std::array<unsigned, barrier_count> arrived{}, expected{};
  };

  /// A place with memory for one more block. Null if there is no memory.
  Block* vacant_block();
  /// Starts up to `count` blocks from the supply.
  void admit(std::size_t count);
  void start_block(Block& block, std::uint64_t number);
  void run_block(Block& block);
  void suspend(State state, std::uint32_t key);
  bool pass_on(boost::context::detail::fcontext_t& own);
  bool run_warp(std::span<Fiber> warp);
  bool release_exchanges(std::span<Fiber> warp);
  static bool release_lowest_site(std::span<Fiber> warp);
  static bool release_barriers(Block& block);

  Worker& worker_;
  const format::KernelEntry& kernel_;
  format::Context launch_;
  BlockSupply& supply_;
  std::array<unsigned, 2> rows_; ///< And layers.
  std::size_t threads_per_block_, stack_stride_;
  Residency residency_;
  std::deque<Block> blocks_;
  std::vector<Block*> resident_, vacant_;
  bool spun_ = false, thread_ended_ = false; ///< In this pass over the resident blocks.
  Fiber* running_ = nullptr;
  std::span<Fiber> unvisited_;                            ///< The rest of its warp.
  boost::context::detail::fcontext_t* leaving_ = nullptr; ///< Where the context that was left goes.
  boost::context::detail::fcontext_t scheduler_ = nullptr;
  /// Released threads run before any other warp does, so one buffer serves all.
  std::array<std::uint64_t, format::warp_size> exchanged_{};
};

} // namespace mekong::cpu
