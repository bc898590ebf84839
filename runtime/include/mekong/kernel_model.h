// What a rewritten source tells libmekong about each kernel. Stored `.cua` files and objects depend
// on these layouts, so they change only together with `abi_version`. Plain C++11, for nvcc too.
#ifndef MEKONG_KERNEL_MODEL_H
#define MEKONG_KERNEL_MODEL_H

namespace mekong {

constexpr unsigned abi_version = 2;

/// A twin's first parameter: the blocks [first, end) of a launch whose whole grid is `grid`.
struct Partition {
  unsigned first[3];
  unsigned end[3];
  unsigned grid[3];
};

/// The grid that a twin must be launched with.
enum class TwinGrid : unsigned {
  own_blocks, ///< `end - first`; the twin adds `first` to its block index.
  whole,      ///< `grid`; blocks outside the partition return at once.
};

enum class Placement : unsigned {
  split, ///< Blocks are independent and the footprints are complete.
  whole, ///< The footprints are complete, but all blocks must share one device.
  home,  ///< It may reach any memory, so it runs on the home device with its arguments untouched.
};

/// A pointer that the kernel uses: a field of an argument, or a `__device__` or `__constant__`
/// variable. Every such field must be rebased for the device, even one that no access names.
struct Buffer {
  const char* name;
  const void* symbol; ///< The variable's host address, or null for an argument.
  unsigned parameter; ///< Index among the original kernel's parameters.
  unsigned offset;    ///< Bytes from the start of that parameter to the pointer.
};

enum class AccessKind : unsigned {
  read,
  write,
  update, ///< Reads and writes; only in kernels that are not split.
  // Atomics whose result is unused. Subtraction counts as addition.
  atomic_add,
  atomic_min,
  atomic_max,
  atomic_and,
  atomic_or,
  atomic_xor,
};

enum class NumberKind : unsigned { signed_integer, unsigned_integer, floating };

/// One operation on global memory.
struct Access {
  unsigned buffer; ///< Index into `KernelModel::buffers`.
  AccessKind kind;
  unsigned width;     ///< Bytes that one execution touches.
  unsigned alignment; ///< A power of two that divides its address.
  NumberKind number;  ///< How an atomic, or `FootprintSink::value_range`, reads those bytes.
  const char* file;
  unsigned line;
};

/// `count` (at least 1) copies of something, `stride` bytes apart. Strides may be negative, zero,
/// or smaller than what they repeat.
struct Repeat {
  long long count;
  long long stride;
};

/// Receives the footprint of one partition. Offsets are bytes from the access's buffer pointer.
/// Footprints are supersets, so they may reach outside the allocation.
class FootprintSink {
public:
  static constexpr unsigned max_rank = 8;

  /// `access` may touch `width` bytes at `offset + Σ i[d] × repeats[d].stride`, for all
  /// `0 <= i[d] < repeats[d].count`. No such sum exceeds 2^60 in magnitude. With `certain`, all of
  /// these bytes are surely written. One access may be reported in many calls, often at even
  /// spacing. Returning false means "too many": the access then counts as touching anywhere.
  virtual bool touch(unsigned access, bool certain, long long offset, const Repeat* repeats,
                     unsigned rank) = 0;

  /// `access` may touch any part of the allocation that its buffer points into.
  virtual void touch_anywhere(unsigned access) = 0;

  /// Bounds (inclusive) on the integers that the read `access` finds, over everything reported for
  /// it so far. False if they are not known, or if this launch may write those bytes.
  virtual bool value_range(unsigned access, long long& lowest, long long& highest) = 0;

protected:
  ~FootprintSink() = default;
};

/// What a footprint depends on, apart from `FootprintSink::value_range`. It never depends on the
/// value of a buffer pointer, other than on whether that is null and how far it lies from another.
struct FootprintQuery {
  Partition partition;
  unsigned block[3];
  const void* const* arguments; ///< As for cudaLaunchKernel on the original kernel.
};

struct KernelModel {
  unsigned version;        ///< `abi_version`
  const char* name;        ///< As the user wrote it, with template arguments.
  const void* kernel;      ///< Host address. Null if it has no name at namespace scope.
  const char* device_name; ///< Clang's symbol, which identifies it when `kernel` is null.
  Placement placement;
  const char* reason; ///< Why it is not split, with file and line. Null if it is.
  const unsigned* parameter_sizes;
  unsigned parameter_count;
  const Buffer* buffers;
  unsigned buffer_count;
  const Access* accesses;
  unsigned access_count;
  void (*footprint)(const FootprintQuery&, FootprintSink&); ///< Null for `Placement::home`.
  /// Bit `i` says that parameter `i` holds no buffer and has no bearing on the footprint.
  unsigned long long inert_parameters;
  bool prints; ///< It may call `printf`.
  /// Roughly how many operations all threads of the partition execute. It only guides scheduling,
  /// takes about as long for any grid, and may read any argument. Null if nothing is known.
  double (*work)(const FootprintQuery&);
  const char* file; ///< Where it is defined.
  unsigned line;
  /// No block can wait for another, so they need not be resident together. Sources that do not
  /// know this field leave it false. The blocks of a `Placement::split` kernel never wait anyway.
#if __cplusplus >= 201402L
  bool never_waits = false;
#else
  bool never_waits;
#endif
};

} // namespace mekong

// Static initialisers call these, in any order, before or after CUDA's own registration of the same
// kernels and variables, and more than once for a kernel that several objects instantiate.
extern "C" {

/// `models` stays valid until it is withdrawn. One that is identified by `device_name` applies only
/// to a kernel in the same executable or shared library, and to none if that name is ambiguous.
void mekongRegisterModels(const mekong::KernelModel* models, unsigned count);
void mekongWithdrawModels(const mekong::KernelModel* models, unsigned count);

/// Pairs a kernel with its twin, both by host address. A launch can be split only if its kernel has
/// both a twin and a model with `Placement::split`.
void mekongRegisterTwin(const void* kernel, const void* twin, mekong::TwinGrid grid);
}

#endif
