// Which ranks a job has lost. Rank 0 alone decides that, and tells the others.
#pragma once

#include "runtime/cluster/wire.h"
#include "runtime/devices/device.h"
#include "runtime/devices/survival.h"

#include <mutex>

namespace mekong::cluster {

/// Any thread may use it. Only rank 0 uses it as a `Survival`.
class Roster final : public Survival {
public:
  /// Posts a frame for the `hear` of another rank's roster.
  using Tell = std::function<void(int rank, std::string_view frame)>;

  /// `before_end` is called before this process ends for a loss.
  Roster(int rank, int ranks, Tell tell, std::function<void()> before_end)
      : rank_(rank), is_lost_(ranks), tell_(std::move(tell)), before_end_(std::move(before_end)) {}

  /// A loss interrupts the queues that report to this latch.
  void report_to(FaultLatch& faults) { faults_ = &faults; }
  /// This rank can no longer reach that one. If the job cannot go on, this ends it.
  void miss(int rank);
  void hear(Frame& frame);
  bool is_lost(int rank) const { return is_lost_[rank]; }

  void cover() override;
  bool uncover() override;
  bool is_interrupted() const override { return is_interrupted_; }
  unsigned losses() const override { return losses_; }
  bool resume(unsigned losses) override;
  [[noreturn]] void give_up(const std::string& cause) const override;

private:
  enum class News : std::uint32_t { missed, lost, resumed };

  [[noreturn]] void end(const std::string& message) const;
  void lose(int rank);
  void tell_all(News news, int rank);

  int rank_;
  std::vector<std::atomic<bool>> is_lost_;
  Tell tell_;
  std::function<void()> before_end_;
  std::atomic<FaultLatch*> faults_ = nullptr;
  std::mutex mutex_; ///< Keeps the news in one order for all ranks.
  bool is_covered_ = false;
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<unsigned> losses_ = 0;
};

} // namespace mekong::cluster
