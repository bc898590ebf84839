#include "runtime/devices/cpu/cpu_queue.h"

#include "runtime/cpu_image/float_environment.h"
#include "runtime/devices/cpu/cpu_changes.h"
#include "runtime/devices/cpu/cpu_function.h"
#include "runtime/devices/cpu/limit_checker.h"

#include <algorithm>
#include <cstring>

namespace mekong::cpu {
namespace {

/// Less than this is copied sooner than another thread can wake.
constexpr Offset small_move_bytes = 32 << 10;
/// The unit in which a large copy is shared among threads.
constexpr Offset move_chunk_bytes = 256 << 10;
/// With this many rows of blocks for each thread, they take whole rows.
constexpr std::uint64_t rows_to_share_evenly = 8;

} // namespace

CpuQueue::CpuQueue(const Cores& cores, FaultLatch& faults, const AllocationMap* allocations)
    : faults_(faults), allocations_(allocations), team_(cores), server_([this, cores] {
        stay_on(cores);
        const DeviceFloatEnvironment environment;
        serve();
      }) {}

CpuQueue::~CpuQueue() {
  next_task(Task::Kind::stop);
  tasks_.submit();
  server_.join();
}

CpuQueue::Task& CpuQueue::next_task(Task::Kind kind) {
  Task& task = tasks_.vacant();
  task.kind = kind;
  return task;
}

void CpuQueue::launch(const GridLaunch& launch) {
  Task& task = next_task(launch.cooperative ? Task::Kind::cooperative_launch : Task::Kind::launch);
  task.kernel = &static_cast<const CpuFunction*>(launch.function)->kernel();
  const std::span<const ParameterSlot> slots = task.kernel->parameters();
  const std::size_t bytes = slots.empty() ? 0 : slots.back().offset + slots.back().size;
  task.parameters.resize(bytes / sizeof(ParameterLine) + 1);
  auto* const packed = reinterpret_cast<std::byte*>(task.parameters.data());
  for (std::size_t i = 0; i < slots.size(); ++i)
    std::memcpy(packed + slots[i].offset, launch.arguments[i], slots[i].size);
  task.launch = {launch.grid, launch.block, launch.dynamic_shared_bytes, packed};
  task.launch.largest_allocation = launch.largest_allocation;
  task.limits = launch.limits;
  tasks_.submit();
}

void CpuQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  Task& task = next_task(Task::Kind::copy);
  task.from = from.base;
  task.to = to.base;
  task.boxes.assign(boxes.begin(), boxes.end());
  submit_move(task);
}

void CpuQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  Task& task = next_task(Task::Kind::fill);
  task.to = target.base;
  task.value = value;
  task.boxes.clear();
  for (const Box& box : boxes) task.boxes.push_back({box.shape, {}, box.layout});
  submit_move(task);
}

void CpuQueue::submit_move(Task& task) {
  Offset bytes = 0;
  for (const BoxCopy& box : task.boxes) bytes += box.shape.bytes();
  if (bytes <= small_move_bytes && reached(tasks_.submitted()))
    run_move(task);
  else
    tasks_.submit();
}

void CpuQueue::call(std::function<void()> function) {
  next_task(Task::Kind::call).function = std::move(function);
  tasks_.submit();
}

void CpuQueue::stamp(std::function<void(Instant)> note) {
  next_task(Task::Kind::stamp).note = std::move(note);
  tasks_.submit();
}

template <class Step>
void CpuQueue::submit_merge_step(const Changes& changes, Step step) {
  call([this, step, kept = changes,
        boxes = std::vector(changes.boxes.begin(), changes.boxes.end())]() mutable {
    kept.boxes = boxes;
    step(kept, team_);
  });
}

void CpuQueue::fill_identity(const Changes& changes) {
  submit_merge_step(changes, cpu::fill_identity);
}

void CpuQueue::pack_changes(const Changes& changes) {
  submit_merge_step(changes, cpu::pack_changes);
}

void CpuQueue::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  submit_merge_step(changes, [&arrived](const Changes& kept, Team& team) {
    arrived += cpu::apply_changes(kept, team);
  });
}

void CpuQueue::await_foreign(Fence fence) {
  if (fence.queue->reached(fence.ticket)) return;
  next_task(Task::Kind::await).fence = fence;
  tasks_.submit();
}

void CpuQueue::serve() {
  for (;;) {
    Task& task = tasks_.take();
    switch (task.kind) {
    case Task::Kind::launch:
    case Task::Kind::cooperative_launch:
      run_kernel(task);
      break;
    case Task::Kind::copy:
    case Task::Kind::fill:
      run_move(task);
      break;
    case Task::Kind::call:
      task.function();
      task.function = nullptr;
      break;
    case Task::Kind::stamp:
      task.note(std::chrono::steady_clock::now());
      task.note = nullptr;
      break;
    case Task::Kind::await:
      task.fence.queue->wait(task.fence.ticket);
      break;
    case Task::Kind::stop:
      return;
    }
    tasks_.finish();
  }
}

void CpuQueue::run_kernel(const Task& task) {
  Launch launch = task.launch;
  std::optional<LimitChecker> checker;
  if (task.limits) launch.checker = &checker.emplace(*task.limits, faults_);
  launch.allocations = allocations_;
  const bool needs_lockstep = task.kernel->needs_lockstep(launch);
  launch.needs_lockstep = needs_lockstep;
  if (needs_lockstep && logs(Topic::reasons) && explained_.insert(task.kernel).second)
    log(Topic::reasons, "'{}' runs slowly, since threads of a warp may touch the same bytes",
        task.kernel->name());
  const auto [x, y, z] = task.launch.grid;
  const std::uint64_t rows = std::uint64_t{y} * z;
  const auto raise = [&](const std::optional<Fault>& fault) {
    if (fault) faults_.raise(static_cast<cudaError_t>(fault->cuda_error), fault->message);
  };
  if (const bool cooperative = task.kind == Task::Kind::cooperative_launch;
      cooperative || task.kernel->may_wait()) {
    BlockSupply supply(0, rows * x, cooperative);
    const auto draw = [&](std::uint64_t, std::uint64_t) {
      if (faults_.code() == cudaSuccess) raise(task.kernel->run_supplied(launch, supply));
    };
    return team_.run(std::min(team_.size(), rows * x), std::ref(draw));
  }
  // Blocks that are neighbours along x go through memory together.
  const std::uint64_t unit = rows >= rows_to_share_evenly * team_.size() && x > 0 ? x : 1;
  const auto run = [&](std::uint64_t first, std::uint64_t end) {
    if (faults_.code() == cudaSuccess)
      raise(task.kernel->run_blocks(launch, first * unit, end * unit));
  };
  team_.run(rows * x / unit, std::ref(run));
}

void CpuQueue::run_move(const Task& task) {
  for (const BoxCopy& box : task.boxes) {
    const Shape& shape = box.shape;
    const auto move = [&](std::uint64_t first_chunk, std::uint64_t end_chunk) {
      Offset at = first_chunk * move_chunk_bytes;
      const Offset end = std::min<Offset>(end_chunk * move_chunk_bytes, shape.bytes());
      Offset column = at % shape.width, row = at / shape.width % shape.rows;
      Offset slice = at / shape.width / shape.rows;
      while (at < end) {
        const Offset width = std::min(shape.width - column, end - at);
        void* const to = reinterpret_cast<void*>(task.to + box.to.row_start(row, slice) + column);
        const Address from = task.from + box.from.row_start(row, slice) + column;
        if (task.kind == Task::Kind::fill)
          std::memset(to, task.value, width);
        else
          std::memmove(to, reinterpret_cast<const void*>(from), width);
        at += width;
        column = 0;
        if (++row == shape.rows) {
          row = 0;
          ++slice;
        }
      }
    };
    team_.run(round_up(shape.bytes(), move_chunk_bytes) / move_chunk_bytes, std::ref(move));
  }
}

} // namespace mekong::cpu
