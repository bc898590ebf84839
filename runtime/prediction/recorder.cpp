#include "runtime/prediction/recorder.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/lower/plan.h"
#include "runtime/operations/footprint.h"
#include "runtime/prediction/described_queue.h"
#include "runtime/prediction/simulator_process.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

namespace mekong::prediction {
namespace {

using Kind = Operation::Kind;

std::atomic<Recorder*> recorder = nullptr;

/// Processor time, which a busy machine disturbs least.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

double wall_seconds() {
  return std::chrono::duration<double>(Instant::clock::now().time_since_epoch()).count();
}

/// Tells a thread's processor time, lap by lap. Asking the system for it takes as long as planning
/// a launch does, and empties the caches that planning needs. So a lap that is too short to have
/// been interrupted is read off the wall clock.
class LapTimer {
public:
  double lap() {
    constexpr double max_uninterrupted_seconds = 20e-6;
    const double now = wall_seconds(), elapsed = now - std::exchange(wall_, now);
    if (elapsed < max_uninterrupted_seconds) {
      processor_ += elapsed;
      return elapsed;
    }
    const double used = thread_seconds(), spent = used - processor_;
    wall_ = wall_seconds();
    processor_ = used;
    return std::clamp(spent, 0.0, elapsed);
  }

private:
  double wall_ = 0, processor_ = 0;
};

/// What a thread is doing, and where its time has gone since it last flushed.
struct Thread {
  unsigned calls = 0, pauses = 0;
  bool is_query = false, is_copy = false;
  bool does_work = false; ///< It is the real device's, so all earlier work has finished.
  int kernel = no_kernel;
  LapTimer timer;
  double runtime_seconds = 0, program_seconds = 0;
  double counted_seconds = 0; ///< Both of those, since the thread began.

  /// Ends a stretch of time, before `calls` or `pauses` changes.
  void lap() {
    const double spent = timer.lap();
    if (pauses > 0) return;
    (calls > 0 ? runtime_seconds : program_seconds) += spent;
    counted_seconds += spent;
  }
  void pause() {
    if (pauses == 0) lap();
    ++pauses;
  }
  void resume() {
    if (pauses == 1) lap();
    --pauses;
  }
};
thread_local Thread thread;

bool contains(const Partition& outer, const Partition& inner) {
  for (int axis = 0; axis < 3; ++axis)
    if (inner.first[axis] < outer.first[axis] || inner.end[axis] > outer.end[axis]) return false;
  return true;
}

/// What each part touches in memory that stays on the host.
std::vector<double> host_bytes_of(BoundLaunch launch, const Division& division) {
  std::vector<double> bytes(division.parts.size());
  const auto stays_on_host = [&](const Binding& of) {
    return of.on_host &&
           (of.allocation ? !launch.allocations[*of.allocation].migrates : !launch.alternatives);
  };
  if (!launch.model || std::ranges::none_of(launch.bindings, stays_on_host)) return bytes;
  // Each pointer gets an array of its own. An index without bounds counts as a page.
  constexpr Offset middle = Offset{1} << 48, page = 4096;
  const std::size_t first = launch.allocations.size();
  for (Binding& binding : launch.bindings) {
    if (!stays_on_host(binding)) continue;
    binding = {launch.allocations.size(), middle};
    launch.allocations.push_back({{0, 2 * middle}, {middle, middle + page}});
  }
  launch.values = {};
  for (std::size_t part = 0; part < bytes.size(); ++part) {
    const auto& boxes = division.parts[part].boxes;
    for (const Part& box : divide(launch, {boxes.data(), boxes.size()}).parts)
      for (const Use& use : std::span(box.uses).subspan(first))
        bytes[part] += static_cast<double>(use.needs.size() + use.writes.size());
  }
  return bytes;
}

} // namespace

Pause::Pause() { thread.pause(); }
Pause::~Pause() { thread.resume(); }
void Recorder::pause() { thread.pause(); }
void Recorder::resume() { thread.resume(); }

Instant Recorder::thread_time() const {
  thread.lap();
  return Instant(
      std::chrono::round<Instant::duration>(std::chrono::duration<double>(thread.counted_seconds)));
}

void Recorder::note_stall(double seconds) { thread.counted_seconds += seconds; }

double Recorder::seconds_so_far() {
  const Pause pause(this);
  flush();
  const std::lock_guard lock(mutex_);
  return simulate_so_far(job_.simulator, job_path_, path_);
}

void Call::begin() {
  if (thread.calls == 0) thread.lap();
  ++thread.calls;
}

void Call::end() {
  if (thread.calls == 1) {
    const Pause pause;
    if (recorder && !thread.does_work) recorder.load()->flush();
    thread.is_query = thread.is_copy = false;
    thread.kernel = no_kernel;
  }
  if (--thread.calls == 0 && recorder && !thread.does_work && recorder.load()->should_end_program())
    std::exit(0);
}

void Call::note_query() {
  if (are_timed) thread.is_query = true;
}

void Recorder::note_submitted() {
  const Pause pause(this);
  flush();
}

void Recorder::note_copy() { thread.is_copy = true; }

void Recorder::note_profiling(bool starts) {
  const Pause pause(this);
  flush();
  record({starts ? Kind::start_profile : Kind::stop_profile});
}

std::unique_ptr<Queue> Recorder::open_host_queue() {
  return std::make_unique<DescribedQueue>(*this, host_place,
                                          queue_number(job_.devices) + host_queues_++);
}

Recorder& Recorder::start(const std::string& job_path, FaultLatch& faults) {
  try {
    recorder = new Recorder(job_path, faults);
  } catch (const std::runtime_error& failure) {
    throw Error(cudaErrorInitializationError, text("MEPREDICT: {}", failure.what()));
  }
  return *recorder;
}

Recorder::Recorder(const std::string& job_path, FaultLatch& faults)
    : job_(read_job(job_path)), job_path_(job_path),
      path_(text("{}.{}.recording", job_path, getpid())),
      real_(cpu::open_device(cpu::deal_cores(1).front(), job_.memory_bytes, faults)),
      file_(path_, std::ios::binary) {
  if (!file_.write(reinterpret_cast<const char*>(&format_version), sizeof format_version).flush())
    throw std::runtime_error(text("cannot write beside '{}': {}", job_path, std::strerror(errno)));
  real_->compute_queue().call([] { thread.does_work = true; });
  started_ = real_->compute_queue().mark();
}

Address Recorder::arena(Offset bytes) {
  if (arena_.size() == 0) {
    const auto begin = static_cast<Offset>(real_->reserve(bytes));
    arena_ = {begin, begin + bytes};
  }
  return arena_.begin;
}

void Recorder::clear(ByteRange addresses) {
  const auto write_zeros = [](Offset begin, Offset end) {
    std::memset(reinterpret_cast<void*>(begin), 0, end - begin);
  };
  const Offset page = real_->traits().page_bytes;
  const Offset first = round_up(addresses.begin, page), end = round_down(addresses.end, page);
  if (first >= end || first < arena_.begin || end > arena_.end)
    return write_zeros(addresses.begin, addresses.end);
  write_zeros(addresses.begin, first);
  real_->release({first - arena_.begin, end - arena_.begin});
  write_zeros(end, addresses.end);
}

void Recorder::record(Operation operation) {
  operation.kernel = thread.kernel;
  const std::lock_guard lock(mutex_);
  unwritten_.push_back(operation);
}

void Recorder::note_launch(const std::string& name, const KernelModel* kernel,
                           const BoundLaunch& bound, const FootprintQuery& launch,
                           const Division& division) {
  const Pause pause(this);
  const KernelModel* const model = bound.model;
  has_model_ = model != nullptr;
  is_visible_ = std::ranges::any_of(bound.bindings, &Binding::on_host) ||
                std::ranges::any_of(bound.allocations, &AllocationBounds::is_lent);
  std::vector<double>& host_bytes = division.host_bytes;
  if (host_bytes.empty()) {
    BoundLaunch current = bound;
    current.arguments = launch.arguments;
    host_bytes = host_bytes_of(std::move(current), division);
  }
  const bool knows_work = kernel && kernel->work;
  const auto [x, y, z] = launch.block;
  loads_.clear();
  for (std::size_t index = 0; const Part& part : division.parts) {
    const auto bytes = static_cast<double>(part.touched_bytes());
    for (const Partition& box : part.boxes) {
      const Partition blocks = model ? box : launch.partition;
      const double share =
          part.boxes.size() == 1 ? 1 : double(block_count(box)) / double(block_count(part));
      Load& load = loads_.emplace_back(Load{blocks, 0, 0, share * host_bytes[index], 0});
      if (index > 0) load.remote_bytes = share * static_cast<double>(division.remote_bytes);
      load.bytes = share * bytes;
      if (knows_work) load.operations = kernel->work({blocks, {x, y, z}, launch.arguments});
    }
    ++index;
  }

  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = kernel_numbers_.try_emplace(name, kernel_numbers_.size());
  thread.kernel = known->second;
  ++launches_;
  unwritten_.push_back({.kind = Kind::begin_launch, .kernel = thread.kernel});
  if (!is_new) return;
  write({.kind = Kind::name, .whole = !model || !knows_work, .number = name.size()});
  file_ << name;
}

/// Sub-launches come in the order of their parts, so the search starts at the last one found.
const Recorder::Load& Recorder::load_containing(const Partition& blocks) {
  for (std::size_t tried = 0; tried < loads_.size(); ++tried, ++last_load_)
    if (const Load& load = loads_[last_load_ %= loads_.size()]; contains(load.blocks, blocks))
      return load;
  throw std::logic_error("a sub-launch belongs to no part of its launch");
}

Operation Recorder::describe(const GridLaunch& launch) {
  Partition blocks = loads_.at(0).blocks;
  const bool whole = is_whole(blocks);
  if (!whole) std::memcpy(&blocks, launch.arguments[0], sizeof blocks);
  const Load& load = load_containing(blocks);
  const auto count = static_cast<double>(block_count(blocks));
  const double share = count / static_cast<double>(block_count(load.blocks));
  return {.kind = Kind::launch,
          .whole = whole,
          .is_visible = is_visible_,
          // One that may reach any memory hardly reaches all of it.
          .bytes = has_model_ ? share * load.bytes : static_cast<double>(launch.largest_allocation),
          .operations = share * load.operations,
          .threads = count * launch.block[0] * launch.block[1] * launch.block[2],
          .host_bytes = share * load.host_bytes,
          .remote_bytes = share * load.remote_bytes};
}

bool Recorder::runs_kernels() const {
  return job_.runs_kernels || (job_.first_launches > 0 && launches_ <= job_.first_launches);
}

bool Recorder::fills_download() const {
  return job_.fills_results && thread.is_copy && launches_ > job_.first_launches;
}

bool Recorder::should_end_program() {
  return job_.max_launches > 0 && launches_ >= job_.max_launches && !is_ending_.exchange(true);
}

void Recorder::perform(Work work) {
  const std::lock_guard lock(mutex_);
  unstarted_.push_back(std::move(work));
}

void Recorder::write(const Operation& operation) {
  file_.write(reinterpret_cast<const char*>(&operation), sizeof operation);
}

void Recorder::flush() {
  const std::lock_guard lock(mutex_);
  if (!unwritten_.empty()) {
    write({.kind = Kind::program, .seconds = std::exchange(thread.program_seconds, 0)});
    write({.kind = Kind::runtime,
           .kernel = thread.kernel,
           .seconds = std::exchange(thread.runtime_seconds, 0)});
    for (const Operation& operation : unwritten_) write(operation);
    unwritten_.clear();
    if (!file_.flush()) {
      log(Topic::always, "cannot write the recording for mekc-predict: {}", std::strerror(errno));
      std::abort();
    }
  }
  for (; !unstarted_.empty(); unstarted_.pop_front()) unstarted_.front()(real_->compute_queue());
  started_ = real_->compute_queue().mark();
}

void Recorder::wait(int queue, std::uint64_t ticket, bool is_query) {
  if (thread.does_work) return;
  const bool counts = thread.calls > 0 && (!is_query || thread.is_query);
  if (counts) record({.kind = Kind::wait, .queue = queue, .number = ticket});
  std::unique_lock lock(mutex_);
  if (unstarted_.empty() && started_.queue->reached(started_.ticket)) return;
  lock.unlock();
  const Pause pause(this);
  flush();
  lock.lock();
  const Fence started = started_;
  lock.unlock();
  started.queue->wait(started.ticket);
}

} // namespace mekong::prediction
