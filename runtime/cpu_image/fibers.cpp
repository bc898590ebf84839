#include "runtime/cpu_image/fibers.h"

#include <driver_types.h>

#include <algorithm>
#include <limits>
#include <thread>

namespace mekong::cpu {

namespace fcontext = boost::context::detail;

namespace {
/// Keeps the tops of neighbouring stacks out of each other's cache sets.
constexpr std::size_t stack_stagger = 320;
} // namespace

FiberScheduler::FiberScheduler(Worker& worker, const format::KernelEntry& kernel,
                               const format::Context& context, BlockSupply& supply,
                               std::atomic<std::size_t>& known_need)
    : worker_(worker), kernel_(kernel), launch_(context), supply_(supply),
      rows_(distinct_rows(kernel, context)),
      threads_per_block_(context.block_size[0] * rows_[0] * rows_[1]),
      stack_stride_(kernel.stack_bytes + stack_stagger),
      residency_(supply, threads_per_block_, known_need) {
  launch_.grid_workspace = supply.grid_workspace();
}

FiberScheduler::~FiberScheduler() {
  while (worker_.block_memories.size() > residency_.promised_blocks())
    worker_.block_memories.pop_back();
}

FiberScheduler::Block* FiberScheduler::vacant_block() try {
  if (!vacant_.empty()) return vacant_.back();
  if (blocks_.size() == worker_.block_memories.size()) worker_.block_memories.emplace_back();
  BlockMemory& memory = worker_.block_memories[blocks_.size()];
  memory.shared_for(kernel_, launch_);
  memory.fiber_stacks.reserve(stack_stride_ * threads_per_block_);
  resident_.reserve(blocks_.size() + 1);
  vacant_.reserve(blocks_.size() + 1);
  blocks_.push_back({&memory, std::vector<Fiber>(threads_per_block_)});
  return vacant_.emplace_back(&blocks_.back());
} catch (const std::bad_alloc&) {
  return nullptr;
}

void FiberScheduler::admit(std::size_t count) {
  for (; count > 0 && !supply_.is_empty(); --count) {
    Block* block = vacant_block();
    if (!block && resident_.size() < residency_.promised_blocks())
      worker_.fail(cudaErrorLaunchOutOfResources,
                   "no memory for the stacks of the kernel's threads");
    const std::optional<std::uint64_t> number = block ? supply_.take() : std::nullopt;
    if (!number) return;
    vacant_.pop_back();
    resident_.push_back(block);
    start_block(*block, *number);
  }
}

void FiberScheduler::start_block(Block& block, std::uint64_t number) {
  const auto enter = [](fcontext::transfer_t from) {
    FiberScheduler& self = *static_cast<FiberScheduler*>(from.data);
    *self.leaving_ = from.fctx;
    self.kernel_.run_thread(self.running_->context.parameters);
    self.exit_thread();
  };
  format::Context context = launch_;
  select_block(context, number);
  context.shared = block.memory->shared_for(kernel_, context);
  std::byte* stacks = block.memory->fiber_stacks.reserve(stack_stride_ * threads_per_block_);
  block.alive = threads_per_block_;
  block.arrived = block.expected = {};
  for (unsigned index = 0; index < threads_per_block_; ++index) {
    Fiber& fiber = block.fibers[index];
    std::byte* top = stacks + (index + 1) * stack_stride_;
    fiber.resume = fcontext::make_fcontext(top, stack_stride_, enter);
    fiber.state = State::ready;
    fiber.lane = index % format::warp_size;
    fiber.depth = 0;
    fiber.block = &block;
    fiber.context = context;
    const unsigned row = index / context.block_size[0];
    fiber.context.thread[0] = index % context.block_size[0];
    fiber.context.thread[1] = row % rows_[0];
    fiber.context.thread[2] = row / rows_[0];
  }
}

void FiberScheduler::run() {
  while (!supply_.abandoned) {
    admit(residency_.blocks_to_admit(resident_.size(), spun_, thread_ended_));
    if (resident_.empty() && supply_.is_empty()) return;
    spun_ = thread_ended_ = false;
    for (Block* block : resident_) {
      run_block(*block);
      if (block->alive == 0) vacant_.push_back(block);
    }
    std::erase_if(resident_, [](const Block* block) { return block->alive == 0; });
  }
}

void FiberScheduler::run_block(Block& block) {
  worker_.block_memory = block.memory;
  bool progress = false;
  for (std::size_t first = 0; first < threads_per_block_; first += format::warp_size)
    progress |= run_warp(
        std::span(block.fibers)
            .subspan(first, std::min<std::size_t>(format::warp_size, threads_per_block_ - first)));
  if (!release_barriers(block) && !progress)
    worker_.fail(cudaErrorLaunchFailure,
                 "deadlock: threads wait at a barrier or warp operation that others never reach");
}

/// Leaves for the warp's next fiber that is ready, and from the last for the scheduler. Going back
/// there each time would take twice as many switches. False if there is nowhere to go.
bool FiberScheduler::pass_on(fcontext::fcontext_t& own) {
  const auto next = std::ranges::find(unvisited_, State::ready, &Fiber::state);
  fcontext::fcontext_t target = scheduler_;
  if (next != unvisited_.end()) {
    running_ = &*next;
    worker_.context = &next->context;
    target = next->resume;
    unvisited_ = {next + 1, unvisited_.end()};
  } else if (&own == &scheduler_) {
    return false;
  }
  leaving_ = &own;
  const fcontext::transfer_t from = fcontext::jump_fcontext(target, this);
  *leaving_ = from.fctx;
  return true;
}

bool FiberScheduler::run_warp(std::span<Fiber> warp) {
  for (Fiber& fiber : warp)
    if (fiber.state == State::yielded) fiber.state = State::ready;
  bool progress = false;
  do {
    unvisited_ = warp;
    progress |= pass_on(scheduler_);
  } while (release_exchanges(warp) || release_lowest_site(warp));
  return progress;
}

bool FiberScheduler::release_exchanges(std::span<Fiber> warp) {
  std::uint32_t alive = 0;
  for (const Fiber& fiber : warp)
    if (fiber.state != State::done) alive |= 1U << fiber.lane;

  bool released = false;
  std::uint32_t seen = 0;
  for (const Fiber& leader : warp) {
    if (leader.state != State::exchanging || (seen >> leader.lane & 1)) continue;
    std::uint32_t present = 0;
    for (const Fiber& fiber : warp)
      if (fiber.state == State::exchanging && fiber.key == leader.key) present |= 1U << fiber.lane;
    seen |= present;
    if (leader.key & alive & ~present) continue;
    for (Fiber& fiber : warp) {
      if (!(present >> fiber.lane & 1)) continue;
      exchanged_[fiber.lane] = fiber.value;
      fiber.meeting = {present, exchanged_.data()};
      fiber.state = State::ready;
    }
    released = true;
  }
  return released;
}

bool FiberScheduler::release_lowest_site(std::span<Fiber> warp) {
  std::uint64_t first = std::numeric_limits<std::uint64_t>::max();
  std::uint32_t present = 0;
  for (const Fiber& fiber : warp) {
    const std::uint64_t turn = std::uint64_t{~fiber.depth} << 32 | fiber.key;
    if (fiber.state != State::converging || turn > first) continue;
    present = (turn == first ? present : 0) | 1U << fiber.lane;
    first = turn;
  }
  for (Fiber& fiber : warp) {
    if (!(present >> fiber.lane & 1)) continue;
    fiber.meeting.lanes = present;
    fiber.state = State::ready;
  }
  return present != 0;
}

bool FiberScheduler::release_barriers(Block& block) {
  bool released = false;
  for (unsigned id = 0; id < barrier_count; ++id) {
    const std::size_t wanted = block.expected[id] ? block.expected[id] : block.alive;
    if (block.arrived[id] == 0 || block.arrived[id] < wanted) continue;
    block.arrived[id] = 0;
    for (Fiber& fiber : block.fibers)
      if (fiber.state == State::at_barrier && fiber.key == id) fiber.state = State::ready;
    released = true;
  }
  return released;
}

void FiberScheduler::suspend(State state, std::uint32_t key) {
  running_->state = state;
  running_->key = key;
  pass_on(running_->resume);
}

void FiberScheduler::barrier(unsigned id, unsigned threads, bool wait) {
  id %= barrier_count;
  Block& block = *running_->block;
  block.expected[id] = std::min<std::size_t>(threads, threads_per_block_);
  ++block.arrived[id];
  // A counted barrier opens at once, because the next arrival belongs to its next use.
  if (threads != 0 && block.arrived[id] == block.expected[id]) {
    release_barriers(block);
  } else if (wait) {
    suspend(State::at_barrier, id);
  }
}

FiberScheduler::Meeting FiberScheduler::exchange(std::uint32_t lanes, std::uint64_t value) {
  running_->value = value;
  suspend(State::exchanging, lanes);
  return running_->meeting;
}

std::uint32_t FiberScheduler::converge(std::uint32_t site) {
  if (running_->block->alive == 1) return 1U << running_->lane;
  suspend(State::converging, site);
  return running_->meeting.lanes;
}

void FiberScheduler::yield() {
  // What it waits for may come from a host thread that needs this core.
  constexpr unsigned yields_per_system_call = 4096;
  thread_local unsigned yields = 0;
  if (++yields % yields_per_system_call == 0) std::this_thread::yield();
  spun_ = true;
  suspend(State::yielded, 0);
}

void FiberScheduler::exit_thread() {
  --running_->block->alive;
  thread_ended_ = true;
  suspend(State::done, 0);
  __builtin_unreachable();
}

} // namespace mekong::cpu
