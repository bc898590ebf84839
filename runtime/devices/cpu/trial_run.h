// Runs a kernel's blocks on the calling thread, on a private copy of their data, to see what they
// touch. The real launch touches the same, because a trial fails as soon as a thread meets anything
// that could differ there: another thread's write, or the clock.
#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/cpu_image/mapping.h"
#include "runtime/devices/cpu/race_detector.h"
#include "runtime/devices/device.h"
#include "runtime/regions/region.h"

#include <exception>

namespace mekong::cpu {

class TrialRun final : AccessChecker {
public:
  enum class Use {
    read,
    accumulated, ///< Only by atomics whose results are unused, so its contents do not matter.
    written,     ///< In any other way, and perhaps read.
  };
  struct Array {
    Address base = 0; ///< Of offset 0, on the function's device.
    ByteRange payload;
    Use use = Use::read;
    bool is_variable = false; ///< It is current at `base`, and is only read, so it needs no copy.
    bool is_recorded = false;
  };
  /// Brings the current contents of some bytes of an array to this address. False if they are
  /// not to be trusted.
  using Fetch = std::function<bool(std::size_t array, ByteRange, std::byte*)>;

  /// Whether it is a CPU device's, and its threads can pass values only through global memory.
  static bool can_run(const Function& function);

  /// Throws std::bad_alloc if the process has no addresses left for the copies.
  TrialRun(const Function& function, std::span<const Array> arrays, Fetch fetch);

  /// Where pointers into an array must lead, for its offset 0.
  Address base_of(std::size_t array) const { return copies_[array].base; }
  void set_launch(const GridLaunch& launch);
  /// Blocks are numbered with x fastest. False if the trial has failed.
  bool run_block(std::uint64_t number);
  /// Why it has, for the user.
  const std::string& failure() const { return failure_; }

  /// Covers what the blocks since the last call have touched of a recorded array.
  Region take_touched(std::size_t array);
  /// The bytes of all those regions together.
  Offset distinct_bytes() const { return distinct_bytes_; }

private:
  struct Copy : Array {
    unsigned granule_bits = 0;
    std::vector<bool> is_fetched{};            ///< For each chunk.
    std::vector<bool> is_listed{}, was_seen{}; ///< For each granule.
    std::vector<Offset> listed{};
  };

  bool allows(const Event& event) override;
  void note_clock() override { fail("it reads the clock"); }
  bool fail(const char* why);
  void record(Copy& copy, ByteRange bytes);
  bool provide(Copy& copy, Offset chunk);
  void drop_copies();

  const Kernel& kernel_;
  Fetch fetch_;
  Mapping memory_;
  std::span<std::byte> copied_; ///< The part of `memory_` in which the copies lie.
  std::vector<Copy> copies_;
  Copy* latest_ = nullptr; ///< The next access is likely to be to the same one.
  Mapping parameters_;
  Launch launch_;
  RaceDetector races_;
  Offset all_bytes_ = 0, held_bytes_ = 0, fetched_bytes_ = 0, distinct_bytes_ = 0;
  std::string failure_;
  std::exception_ptr fetch_error_;
};

} // namespace mekong::cpu
