// The work that enters streams. Each operation is checked at once, and then takes one of three
// ways: it is kept back behind a callback, goes straight to the home device, or is planned.
#pragma once

#include "runtime/engine/direct_path.h"
#include "runtime/engine/held_work.h"
#include "runtime/engine/recovery.h"
#include "runtime/engine/upload_stage.h"
#include "runtime/launch/look_ahead.h"
#include "runtime/memory/ordered_pool.h"
#include "runtime/memory/surfaces.h"

namespace mekong {

/// Called under the engine's lock.
class Dispatcher {
public:
  struct Parts {
    std::mutex& mutex; ///< The engine's, which work that was kept back takes again.
    FaultLatch& faults;
    Device& home;
    Queue& host_queue;
    Report& report;
    AddressSpace& memory;
    OrderedPool& pool;
    Program& program;
    Textures& textures;
    Surfaces& surfaces;
    Streams& streams;
    DirectPath& direct;
    Launcher& launcher;
    LookAhead& look_ahead;
    CycleFinder& cycles;
    Copier& copier;
    Prefetcher& prefetcher;
    Recovery* recovery; ///< Null unless the job is to outlast lost ranks.
  };

  explicit Dispatcher(const Parts& parts) : parts_(parts), stage_(parts.home) {}

  /// Must come before anything else looks at memory or streams, apart from a launch in `stream`.
  void release_launches(const Stream* stream = nullptr) {
    if (stream ? parts_.look_ahead.holds_others_than(stream->frontier)
               : parts_.look_ahead.holds_any())
      submit_late([this] { parts_.look_ahead.release(); });
  }

  void launch(const LaunchRequest& request, Stream& stream);
  /// False, with nothing submitted, if its nodes must be submitted one by one.
  bool try_launch(const BundledGraph& graph, Stream& stream);
  /// These return which of the host's memory the work still uses. With `may_stage`, that is not
  /// the pageable source of a small upload, nor of most in a stream that is held.
  HostInvolvement copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                       Stream& stream, bool may_stage);
  HostInvolvement fill(const MemoryOperand& target, std::uint8_t value, const Shape& shape,
                       Stream& stream);
  void prefetch(const SharedAllocation& managed, ByteRange bytes, bool to_host, Stream& stream);
  void record(Event& event, Stream& stream);
  void call_host(std::function<void()> function, Stream& stream);

  /// Without a stream, the memory can be used at once by all.
  SharedAllocation allocate(std::size_t bytes, Stream* stream);
  /// Without a stream, it follows all work.
  void free(const SharedAllocation& allocation, Stream* stream);

  /// Calls `submit` where a launch on the home device would go, with every allocation current
  /// there, and ordered against all work that has been submitted.
  void run_at_home(const char* name, const std::function<void()>& submit);
  /// Likewise with only one allocation.
  void run_at_home(const char* name, const SharedAllocation& reached,
                   const std::function<void()>& submit);
  /// Likewise with only these allocations, and ordered only against `stream`.
  void run_at_home(const char* name, Stream& stream,
                   const std::map<Address, SharedAllocation>& reached,
                   const std::function<void()>& submit);

  /// For a reset, after all work has finished or has been skipped.
  void clear() { deferred_frees_.clear(); }

  /// Covers the work that is kept back, and all that it submits.
  Frontier held_work() const { return held_.everything(); }

private:
  bool is_held(Stream& stream);
  Prefetcher::Order order_in(Stream& stream);
  void submit_late(const std::function<void()>& submit);
  void defer(Stream& stream, std::function<void(Stream&)> submit);
  void defer_free(const SharedAllocation& allocation, Stream& stream);
  // These go through the recovery, if there is one.
  void launch_now(const LoadedKernel& kernel, const LaunchRequest& request, Stream& stream);
  void copy_now(const Located& target, const Located& source, const Shape& shape, Stream& stream);
  void fill_now(const Located& target, std::uint8_t value, const Shape& shape, Stream& stream);

  void submit_launch(const LoadedKernel& kernel, const LaunchRequest& request, Stream& stream);
  void submit_copy(const Located& target, const Located& source, const Shape& shape,
                   Stream& stream);
  void submit_fill(const Located& target, std::uint8_t value, const Shape& shape, Stream& stream);
  void write_back_surfaces(Stream& stream);
  void refresh_textures(const SharedAllocation& array, Stream& stream);
  void run_at_home(const char* name, Frontier& work, const std::function<void()>& submit,
                   const std::map<Address, SharedAllocation>* only = nullptr);
  template <class Action>
  void with_room(Action action);

  Parts parts_;
  UploadStage stage_;
  /// By stream and size. That stream may take the memory again at once, which empties its slot.
  std::multimap<std::pair<unsigned long long, std::size_t>, std::shared_ptr<SharedAllocation>>
      deferred_frees_;
  HeldWork held_;
};

} // namespace mekong
