// A queue that a team of host threads works through.
#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/devices/cpu/task_ring.h"
#include "runtime/devices/cpu/team.h"
#include "runtime/devices/device.h"

#include <set>

namespace mekong::cpu {

/// Both ends of its copies must be in this process's memory. Only its destructor waits for its
/// threads, so a process can exit while a queue that it has not destroyed is still at work.
class CpuQueue final : public Queue {
public:
  CpuQueue(const Cores& cores, FaultLatch& faults, const AllocationMap* allocations = nullptr);
  ~CpuQueue() override;

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override;
  void call(std::function<void()> function) override;
  void stamp(std::function<void(Instant)> note) override;

  bool can_merge() const override { return true; }
  void fill_identity(const Changes& changes) override;
  void pack_changes(const Changes& changes) override;
  void apply_changes(const Changes& changes, std::atomic<Offset>& arrived) override;

  Fence mark() override { return {this, tasks_.submitted()}; }
  bool reached(std::uint64_t ticket) override { return tasks_.finished().value() >= ticket; }
  void wait(std::uint64_t ticket) override { tasks_.finished().wait_for(ticket); }

private:
  struct alignas(64) ParameterLine {
    std::byte bytes[64];
  };

  struct Task {
    enum class Kind { launch, cooperative_launch, copy, fill, call, stamp, await, stop } kind{};
    const Kernel* kernel = nullptr;
    Launch launch;
    std::shared_ptr<const AccessLimits> limits;
    std::vector<ParameterLine> parameters;
    Address from = 0, to = 0;
    std::uint8_t value = 0;
    std::vector<BoxCopy> boxes;
    std::function<void()> function;
    std::function<void(Instant)> note;
    Fence fence;
  };

  void await_foreign(Fence fence) override;
  Task& next_task(Task::Kind kind);
  void submit_move(Task& task);
  template <class Step>
  void submit_merge_step(const Changes& changes, Step step);
  void serve();
  void run_kernel(const Task& task);
  void run_move(const Task& task);

  FaultLatch& faults_;
  const AllocationMap* allocations_;
  std::set<const Kernel*> explained_; ///< Those whose lockstep has been logged.
  Team team_;
  TaskRing<Task> tasks_;
  std::thread server_;
};

} // namespace mekong::cpu
