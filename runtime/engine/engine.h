// The one virtual device that the program sees: all that the CUDA API needs, behind one lock.
// Any thread may call it. Failures are thrown as `Error`, and no call waits for devices while it
// holds the lock, short of evictions and of copies of values whose writers have finished.
#pragma once

#include "runtime/engine/graph_bundler.h"
#include "runtime/engine/streams.h"
#include "runtime/execute/copier.h"
#include "runtime/memory/textures.h"
#include "runtime/operations/launch_request.h"

#include <iosfwd>
#include <mutex>

namespace mekong {

struct RegisteredImage;

enum class Completion {
  synchronous,
  asynchronous, ///< One of CUDA's `Async` calls.
  in_graph,     ///< It never waits, and uses pageable memory only when its turn comes.
};

struct MemoryExtent {
  MemoryKind kind;
  void* pointer;
  std::size_t size;
};

struct KernelAttributes {
  Function::Traits traits;
  std::size_t max_dynamic_shared_bytes;
};

class Engine {
public:
  /// The devices report their faults to the latch that `open` is given.
  Engine(const Settings& settings, const std::function<Devices(FaultLatch&)>& open);
  ~Engine();

  /// See `VirtualDevice`.
  const DeviceTraits& traits();
  std::size_t free_bytes();
  std::size_t device_count() const;
  /// Null unless the home device is a GPU of this process.
  Interop* interop() const;
  /// Comes before the program loads a library, which may use the driver at once. False if memory
  /// could not be made ready for that.
  bool expect_plugin() noexcept;
  /// Leaves all further work to the home GPU, which other code uses too; see `Interop::enter`.
  void admit_outsider();
  /// Waits for all work.
  void drain();
  /// Likewise, but gives up on work that may be waiting for the program. False if it has.
  bool drain_for_exit();
  /// Likewise, and throws the sticky error if there is one.
  void synchronize();
  /// Destroys everything that the program has made, and clears a sticky error.
  void reset();
  void unload(const RegisteredImage* image);
  void bind_managed_variables(const RegisteredImage* image);
  /// For cudaProfilerStart and cudaProfilerStop.
  void note_profiling(bool starts);
  void set_limit(cudaLimit limit, std::size_t value);
  /// Waits as for an exit, whether or not work fails, and returns the report as JSON.
  std::string finish();
  /// The timeline of the work that has finished, if the settings ask for one.
  void write_trace(std::ostream& out);

  void* allocate(MemoryKind kind, std::size_t bytes);
  /// `pinned` says whether it must be pinned memory, or must not be.
  void free(void* pointer, bool pinned);
  /// Device memory for which neither call waits, as long as there is room. Without a stream, it is
  /// ordered against all.
  void* allocate_ordered(std::size_t bytes, std::optional<cudaStream_t> stream = {});
  void free_ordered(void* pointer, std::optional<cudaStream_t> stream = {});
  void register_host(void* memory, std::size_t bytes);
  void unregister_host(void* memory);
  /// These concern managed memory, and the host or else the one device that the program sees.
  void advise(const void* pointer, std::size_t bytes, cudaMemoryAdvise advice, bool names_host);
  void prefetch(const void* pointer, std::size_t bytes, bool to_host, cudaStream_t stream);
  /// The allocation that contains `pointer`, if any.
  std::optional<MemoryExtent> find(const void* pointer);
  MemoryExtent symbol(const void* host_address);
  void copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
            cudaStream_t stream, Completion completion);
  void fill(const MemoryOperand& target, std::uint8_t value, const Shape& shape,
            cudaStream_t stream, Completion completion);

  void launch(LaunchRequest request, cudaStream_t stream);
  /// See graph_bundler.h. The nodes have been submitted one by one before, without an error.
  std::optional<BundledGraph> bundle(std::span<const GraphNode> nodes);
  /// False, with nothing submitted, if its nodes must be submitted one by one this time.
  bool try_launch(const BundledGraph& graph, cudaStream_t stream);
  KernelAttributes kernel_attributes(const void* kernel);
  void set_kernel_attribute(const void* kernel, cudaFuncAttribute attribute, int value);
  /// How many blocks to launch for each multiprocessor that `traits` counts.
  unsigned resident_blocks(const void* kernel, unsigned threads, std::size_t dynamic_shared_bytes);

  void record(cudaEvent_t event, cudaStream_t stream);
  /// Calls `function` on a thread of the runtime, in stream order, with the sticky error if any.
  void call_host(std::function<void(cudaError_t)> function, cudaStream_t stream);
  /// Runs a library's function on this thread as if it were a kernel that may reach any memory.
  /// Its work is ordered against all streams.
  void call_library(const char* name, const std::function<void()>& call);
  /// Likewise in one stream, for a function that reaches only the allocations of these pointers.
  void call_library(const char* name, const std::function<void()>& call, cudaStream_t stream,
                    std::span<const void* const> pointers);
  /// Over how many devices work on the allocation of `pointer` is likely to be spread. One while a
  /// callback or a kernel may be waiting for the program, which then must not wait for a stream.
  unsigned spread_of(const void* pointer);
  /// Over how many devices the program's data is spread, or has to be.
  unsigned widest_spread();

  cudaArray_t create_array(const cudaChannelFormatDesc& format, cudaExtent extent, unsigned flags);
  void destroy(cudaArray_const_t array);
  Array array(cudaArray_const_t handle);
  cudaTextureObject_t create_texture(const TextureObject& object);
  void destroy(cudaTextureObject_t texture);
  TextureObject texture(cudaTextureObject_t handle);
  cudaSurfaceObject_t create_surface(const cudaResourceDesc& resource);
  void destroy_surface(cudaSurfaceObject_t handle);
  cudaResourceDesc surface_resource(cudaSurfaceObject_t handle);

  /// Runs `action` on the streams and events under the lock, and returns its result.
  template <class Action>
  auto with_streams(Action action) {
    const auto guard = lock();
    return action(streams());
  }
  /// Blocks until `frontier` is reached. Like `reached`, it throws the sticky error.
  void wait(const Frontier& frontier) const;
  bool reached(const Frontier& frontier) const;
  /// Whether all of the stream's work has finished.
  bool is_idle(cudaStream_t stream);

private:
  /// Like `drain`, but gives up on work that may be waiting for the program. False if it has.
  bool drain_unless_held();
  struct Parts;

  /// Throws the sticky error. Launches that wait for later ones are released, unless they are in
  /// the stream that the caller is `launching_in`.
  std::unique_lock<std::mutex> lock(std::optional<cudaStream_t> launching_in = {});
  void throw_fault() const;
  Streams& streams();
  Frontier all_work();
  /// Runs `action` under the lock, again after loading each image or waiting for any work that it
  /// turns out to need.
  template <class Action>
  auto with_program(Action action, std::optional<cudaStream_t> launching_in = {});

  std::mutex mutex_;
  FaultLatch faults_;
  std::unique_ptr<Parts> parts_;
};

} // namespace mekong
