#include "runtime/devices/gpu/machine.h"

#include <algorithm>
#include <thread>

namespace mekong::gpu {
namespace {

using namespace std::chrono_literals;

/// How long healthy GPUs may still take after another has failed. They may be waiting for it.
constexpr auto grace = 1s;
constexpr auto health_interval = 10ms;
/// A long wait sleeps between polls, for this share of the time that it has taken.
constexpr int sleep_share = 512;
constexpr auto shortest_sleep = 50us;
/// Giving up the core can cost a whole time slice.
constexpr int polls_in_a_row = 32;

} // namespace

Gpu::Gpu(int ordinal) try : ordinal_(ordinal) {
  driver().cuDeviceGet(&device_, ordinal);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device_);
  name_ = name.data();
  if (!attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING))
    throw Error(cudaErrorNotSupported, "it has no unified addressing");

  CUcontext retained = nullptr;
  driver().cuDevicePrimaryCtxRetain(&retained, device_);
  context_ = {retained, [device = device_](CUcontext) {
                driver().cuDevicePrimaryCtxRelease.attempt(device);
              }};
  const Current current(*this);
  driver().cuStreamCreate(&idle_stream_, CU_STREAM_NON_BLOCKING);
} catch (const Error& error) {
  throw Error(error.code(), text("cannot use GPU {}: {}", ordinal, error.what()));
}

Gpu::~Gpu() {
  ignoring_errors([&] {
    const Current current(*this);
    driver().cuStreamDestroy(idle_stream_);
  });
}

int Gpu::attribute(CUdevice_attribute attribute) const {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, attribute, device_);
  return value;
}

bool Gpu::enable_access_to(const Gpu& other) const {
  const Current current(*this);
  const CUresult result = driver().cuCtxEnablePeerAccess.attempt(other.context(), 0);
  return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

void Gpu::try_to_link(Gpu& other) {
  int forwards = 0, backwards = 0;
  driver().cuDeviceCanAccessPeer(&forwards, device_, other.device_);
  driver().cuDeviceCanAccessPeer(&backwards, other.device_, device_);
  // Enabling can still fail: without a switch, a GPU has at most eight peers.
  if (!forwards || !backwards || !enable_access_to(other) || !other.enable_access_to(*this))
    return log(Topic::devices, "GPUs {} and {} have no peer access, so copies go through the host",
               ordinal_, other.ordinal_);
  peers_.push_back(&other);
  other.peers_.push_back(this);
}

bool Gpu::is_linked_to(const Gpu& other) const { return std::ranges::count(peers_, &other) > 0; }

/// The driver does not name a link's kind, but PCIe has only a few of CUDA's atomics.
bool Gpu::has_nvlink_to(const Gpu& other) const {
  int has_atomics = 0;
  driver().cuDeviceGetP2PAttribute.attempt(
      &has_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device_, other.device_);
  return has_atomics != 0;
}

void Gpu::check_health() const {
  const Current current(*this);
  const CUresult result = driver().cuStreamQuery.attempt(idle_stream_);
  if (result != CUDA_ERROR_NOT_READY) check(result, "cuStreamQuery");
}

void Gpu::flush_output() const {
  ignoring_errors([&] {
    const Current current(*this);
    driver().cuStreamSynchronize(idle_stream_);
  });
}

Current::Current(const Gpu& gpu) {
  driver().cuCtxGetCurrent(&previous_);
  if (previous_ == gpu.context()) return;
  driver().cuCtxSetCurrent(gpu.context());
  restores_ = previous_ || gpu.ordinal() != 0;
}

Current::~Current() {
  if (restores_) driver().cuCtxSetCurrent.attempt(previous_);
}

Machine::Machine(int gpu_count, unsigned device_count, FaultLatch& faults, int first_ordinal)
    : device_count_(device_count), faults_(faults) {
  for (int ordinal = first_ordinal; ordinal < first_ordinal + gpu_count; ++ordinal)
    gpus_.push_back(std::make_unique<Gpu>(ordinal));
  // Neighbours first, in case links run out: they exchange the halos.
  for (int distance = 1; distance < gpu_count; ++distance)
    for (int first = 0; first + distance < gpu_count; ++first)
      gpus_[first]->try_to_link(*gpus_[first + distance]);
}

void Machine::fail(const Gpu& gpu, const Error& error) {
  const std::lock_guard lock(failing_);
  if (has_failed()) return;
  gpu.flush_output();
  // All work is finished before the driver shuts down, so only further work is an error.
  if (error.code() != cudaErrorCudartUnloading)
    faults_.raise(error.code(),
                  text("GPU {} ({}) has failed: {}", gpu.ordinal(), gpu.name(), error.what()));
  failed_at_ = Clock::now();
  failure_ = error.code();
}

bool Machine::accepts_work() {
  if (!has_failed()) return true;
  faults_.raise(failure_, {});
  return false;
}

bool Machine::has_given_up() const { return has_failed() && Clock::now() - failed_at_ > grace; }

bool Machine::query(const Gpu& gpu, CUevent event) try {
  const Current current(gpu);
  const CUresult result = driver().cuEventQuery.attempt(event);
  if (result == CUDA_ERROR_NOT_READY) return has_given_up();
  check(result, "cuEventQuery");
  return true;
} catch (const Error& error) {
  fail(gpu, error);
  return true;
}

/// Nothing promises that a wait for an event of a failed GPU ever ends, so this watches them all.
void Machine::poll(const Gpu& gpu, CUevent event) {
  const Clock::time_point start = Clock::now();
  for (Clock::time_point checked = start;;) {
    for (int i = 0; i < polls_in_a_row; ++i)
      if (query(gpu, event)) return;
    const Clock::time_point now = Clock::now();
    if (now - checked > health_interval) {
      checked = now;
      for (const auto& other : gpus_) {
        try {
          other->check_health();
        } catch (const Error& error) {
          fail(*other, error);
        }
      }
    }
    if (const auto pause = (now - start) / sleep_share; pause > shortest_sleep)
      std::this_thread::sleep_for(std::min<Clock::duration>(pause, health_interval));
    else
      std::this_thread::yield();
  }
}

void Machine::wait(const Gpu& gpu, CUevent event) try {
  if (gpus_.size() > 1) poll(gpu, event);
  const Current current(gpu);
  if (has_given_up() && driver().cuEventQuery.attempt(event) == CUDA_ERROR_NOT_READY) return;
  driver().cuEventSynchronize(event);
} catch (const Error& error) {
  fail(gpu, error);
}

} // namespace mekong::gpu
