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

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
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

std::vector<int> Gpu::attributes() const {
  std::vector<int> values(CU_DEVICE_ATTRIBUTE_MAX);
  for (std::size_t number = 1; number < values.size(); ++number)
    driver().cuDeviceGetAttribute.attempt(&values[number], static_cast<CUdevice_attribute>(number),
                                          device_);
  return values;
}

CUuuid Gpu::uuid() const {
  CUuuid uuid{};
  driver().cuDeviceGetUuid(&uuid, device_);
  return uuid;
}

std::pair<std::size_t, std::size_t> Gpu::memory_bytes() const {
  const Current current(*this);
  std::size_t free = 0, total = 0;
  driver().cuMemGetInfo(&free, &total);
  return {free, total};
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
  restores_ = previous_ || !gpu.is_home();
}

Current::~Current() {
  if (restores_) driver().cuCtxSetCurrent.attempt(previous_);
}

Machine::Machine(std::vector<std::unique_ptr<Gpu>> gpus, unsigned device_count, FaultLatch& faults,
                 bool avoids_peers)
    : gpus_(std::move(gpus)), is_alone_(device_count == 1), avoids_peers_(avoids_peers),
      faults_(faults) {
  gpus_.front()->make_home();
  if (avoids_peers) return;
  // Neighbours first, in case links run out: they exchange the halos.
  for (std::size_t distance = 1; distance < gpus_.size(); ++distance)
    for (std::size_t first = 0; first + distance < gpus_.size(); ++first)
      gpus_[first]->try_to_link(*gpus_[first + distance]);
}

bool Machine::stages_between(const Gpu& one, const Gpu& other) const {
  return avoids_peers_ || (&one != &other && !one.is_linked_to(other));
}

void Machine::note_pinned(const void* memory, Offset bytes) {
  const std::lock_guard lock(pinning_);
  pinned_[reinterpret_cast<Address>(memory)] = reinterpret_cast<Address>(memory) + bytes;
}

void Machine::forget_pinned(const void* memory) {
  const std::lock_guard lock(pinning_);
  pinned_.erase(reinterpret_cast<Address>(memory));
}

bool Machine::is_pinned(Address address) const {
  const std::lock_guard lock(pinning_);
  const auto above = pinned_.upper_bound(address);
  return above != pinned_.begin() && address < std::prev(above)->second;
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

template <class Query, class Handle>
bool Machine::is_complete(const Gpu& gpu, const Query& query, Handle handle) try {
  const Current current(gpu);
  const CUresult result = query.attempt(handle);
  if (result == CUDA_ERROR_NOT_READY) return has_given_up();
  check(result, query.name);
  return true;
} catch (const Error& error) {
  fail(gpu, error);
  return true;
}

bool Machine::query(const Gpu& gpu, CUevent event) {
  return is_complete(gpu, driver().cuEventQuery, event);
}

bool Machine::query(const Gpu& gpu, CUstream stream) {
  return is_complete(gpu, driver().cuStreamQuery, stream);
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
