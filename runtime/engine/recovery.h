// Lets a job go on without a lost rank. It keeps a checkpoint of device memory, and a journal of
// all work since then, which the remaining devices do again.
#pragma once

#include "runtime/devices/survival.h"
#include "runtime/engine/checkpoint.h"
#include "runtime/engine/direct_path.h"

namespace mekong {

/// Called under the engine's lock, with which it waits for devices. Each download ends before its
/// call returns, so the program never sees what a loss has spoilt. Work that the host can see in
/// another way cannot be done twice, and leaves the job uncovered until the next checkpoint.
class Recovery {
public:
  struct Parts {
    const Devices& devices;
    FaultLatch& faults;
    Queue& host_queue;
    AddressSpace& memory;
    Program& program;
    Launcher& launcher;
    Copier& copier;
    const DirectPath& direct;
  };
  /// Submits some work, and may be called again after a recovery.
  using Submit = std::function<void()>;

  /// Null unless the settings ask for it, and there are other ranks.
  static std::unique_ptr<Recovery> open(const Settings& settings, const Parts& parts);
  Recovery(std::string folder, Survival& survival, const Parts& parts);

  void launch(LaunchRequest request, const std::function<void(const LaunchRequest&)>& submit);
  /// For these two, `stream` covers the work once it is submitted.
  void copy(const Located& target, const Located& source, const Shape& shape,
            const Frontier& stream, const Submit& submit);
  void fill(const Located& target, std::uint8_t value, const Shape& shape, const Frontier& stream,
            const Submit& submit);
  /// Comes before anything else that changes device memory, or that destroys what work has used.
  void uncover();

  /// The program frees device memory. If this returns true, it lives on until the next checkpoint.
  bool keeps(const SharedAllocation& allocation);
  /// Frees that memory if so many further bytes would not fit.
  void make_room(std::size_t bytes);
  /// For a reset, which frees all memory.
  void clear();

private:
  using Clock = std::chrono::steady_clock;
  using Entry = std::function<void(Frontier& stream)>;

  /// Returns once no rank was lost from the start of `submit` to its end.
  void submit_whole(const Submit& submit);
  void submit_on_host(const Frontier& stream, const Submit& submit) const;
  /// Keeps the host's bytes on the disk. Nothing if that fails, which uncovers the job.
  std::optional<Entry> upload_entry(const Located& device, const Located& host, const Shape& shape);
  void note_download(const Located& host, const Located& device, const Shape& shape);

  /// Makes the checkpoint that is due, if any.
  void prepare(bool must_save = false);
  bool is_due() const;
  void save();
  void save_new_variables();
  void note_disk_failure(const std::system_error& failure);
  void forget_journal();

  void recover();
  void replay();
  void drain() const;

  std::string folder_;
  Survival& survival_;
  Parts parts_;
  std::optional<Checkpoint> checkpoint_; ///< Nothing while the job is uncovered.
  Offset saved_bytes_ = 0;
  Clock::time_point saved_at_ = Clock::now();
  Clock::duration saving_time_{};
  std::uint64_t known_variables_ = 0;
  bool has_told_of_disk_ = false;

  std::vector<Entry> journal_;
  std::set<SharedAllocation> freed_;
  Offset freed_bytes_ = 0;
  /// The journal has sums of floating-point numbers, which other devices round in another way.
  bool may_round_otherwise_ = false;
  bool may_race_ = false; ///< It has kernels whose results may depend on the order of their blocks.
};

} // namespace mekong
