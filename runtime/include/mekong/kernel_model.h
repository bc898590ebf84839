// What a rewritten source tells libmekong about each kernel. Stored `.cua` files and objects depend
// on these layouts, so they change only together with `abi_version`. Plain C++11, for nvcc too.
#ifndef MEKONG_KERNEL_MODEL_H
#define MEKONG_KERNEL_MODEL_H

namespace mekong {

constexpr unsigned abi_version = 4;

/// A twin's first parameter: the blocks [first, end) of a launch whose whole grid is `grid`.
struct Partition {
  unsigned first[3];
  unsigned end[3];
  unsigned grid[3];
};

/// A twin reads and writes a surface in the linear memory behind its array.
struct SurfaceLayout {
  unsigned long long address, row_pitch, row_bytes, rows, slices;
};

/// A texture object as the program knows it, and its like on the device that runs a twin.
struct TexturePair {
  unsigned long long home, own;
};

/// The last parameter of a twin whose kernel `keeps_home_addresses` or is `Placement::peers`. Only
/// mekc makes such twins. With all zeros, one without stored calls or surfaces does what its kernel
/// does.
struct Addressing {
  static constexpr unsigned max_variables = 8, max_code_addresses = 32, max_surfaces = 8,
                            max_textures = 32;

  /// An access through a pointer in this range goes to an address that is `offset` further on.
  unsigned long long home_begin, home_size;
  long long offset;
  /// From the device's own instance to the one to use, for the first of the model's variables.
  long long variable_offsets[max_variables];
  /// Where the home device has the functions and vtables that stored calls may go through.
  unsigned long long code_addresses[max_code_addresses];
  SurfaceLayout
      surfaces[max_surfaces]; ///< In place of a surface object, a twin gets 1 for the first.
  /// One for each texture of a model that loads any from memory. Its twin looks up every object
  /// that it fetches from here. The parameter of any other twin ends before this member.
  TexturePair textures[max_textures];
};

/// A twin with stored calls has a variable of its own name and this suffix. It holds the model's
/// `code_digest`, and then the image's `Addressing::code_addresses`.
constexpr const char* code_table_suffix = "_code";

/// An image that calls `malloc` or `free` has a pointer of this name. Unless it is null, it leads
/// to so many bytes, whose first eight count those that have been handed out.
constexpr const char* tracked_heap_variable = "mekong_tracked_heap";
constexpr unsigned tracked_heap_bytes = 16 << 20;

/// The grid that a twin must be launched with.
enum class TwinGrid : unsigned {
  own_blocks, ///< `end - first`; the twin adds `first` to its block index.
  whole,      ///< `grid`; blocks outside the partition return at once.
};

enum class Placement : unsigned {
  split, ///< Blocks are independent and the footprints are complete.
  peers, ///< Blocks talk through memory, but never wait. Such memory must have one copy for all.
  whole, ///< The footprints are complete, but all blocks must share one device.
  home,  ///< It runs on the home device, with its arguments untouched.
};

/// How a kernel fetches from a texture. The offsets of such reads are the outermost coordinate or
/// the layer, in units of `1 / texel_units`. Along a surface's line, a step is 16 bytes.
enum class TextureShape : unsigned { none, line, plane, volume, layers };
constexpr long long texel_units = 1 << 20, surface_step_bytes = 16;

/// What a buffer points to.
enum class Pointee : unsigned {
  data,
  code,    ///< A function or a vtable. It must be null, or among the buffer's `code_addresses`.
  object,  ///< An object with such a vtable. Its read finds no pointer, but tests the one there.
  heap,    ///< The tracked heap, if there is one. It counts as loaded, although no read finds it.
  surface, ///< It is a surface object, whose accesses have the buffer's `texture` shape.
};

/// A pointer that the kernel uses: a field of an argument, a `__device__` or `__constant__`
/// variable, or whatever some reads load. Unless the kernel `keeps_home_addresses`, every such
/// field must be rebased for the device, even one that no access names.
struct Buffer {
  const char* name;
  const void* symbol;   ///< The variable's host address, or null for an argument.
  unsigned parameter;   ///< Index among the original kernel's parameters.
  unsigned offset;      ///< Bytes from the start of that parameter to the pointer.
  bool is_loaded;       ///< It is neither: see `Access::loaded_buffer`.
  TextureShape texture; ///< Unless it is `none`, what lies there is a texture object instead.
  Pointee pointee;
  unsigned code_addresses; ///< A bit for each of those in `Addressing`.

  bool is_argument() const { return !symbol && !is_loaded; }
};

enum class AccessKind : unsigned {
  read,
  write,
  update, ///< Reads and writes; never under `Placement::split`.
  // Atomics whose result is unused. Subtraction counts as addition.
  atomic_add,
  atomic_min,
  atomic_max,
  atomic_and,
  atomic_or,
  atomic_xor,
};

enum class NumberKind : unsigned { signed_integer, unsigned_integer, floating, pointer };

/// One operation on global memory.
struct Access {
  unsigned buffer; ///< Index into `KernelModel::buffers`.
  AccessKind kind;
  unsigned width;     ///< Bytes that one execution touches.
  unsigned alignment; ///< A power of two that divides its address.
  NumberKind number;  ///< How an atomic, or `FootprintSink::value_range`, reads those bytes.
  const char* file;
  unsigned line;
  unsigned loaded_buffer; ///< For a read of a `NumberKind::pointer`, the buffer that it finds.
  bool is_per_block;      ///< An `update` that probably only one thread of a block makes.
  bool keeps_denormals;   ///< An addition of `float`s that, unlike `atomicAdd`, flushes nothing.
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
  void (*footprint)(const FootprintQuery&, FootprintSink&); ///< Null if it may reach any memory.
  /// Bit `i` says that parameter `i` holds no buffer and has no bearing on the footprint.
  unsigned long long inert_parameters;
  bool prints; ///< It may call `printf`.
  /// Roughly how many operations all threads of the partition execute. It only guides scheduling,
  /// takes about as long for any grid, and may read any argument. Null if nothing is known.
  double (*work)(const FootprintQuery&);
  const char* file; ///< Where it is defined.
  unsigned line;
  /// No block can wait for another, so they need not be resident together. The blocks of a
  /// `Placement::split` kernel never wait, whatever this says.
  bool never_waits;
  /// It loads pointers, or uses them as data. So it must see the addresses of the home device
  /// wherever it runs, and only a twin with an `Addressing` can run elsewhere.
  bool keeps_home_addresses;
  /// It indexes through lists, or without bounds. Only its data can tell what splitting it costs.
  bool is_irregular;
  /// Not zero if it makes stored calls: through a pointer in an argument or in memory, or through
  /// the vtable of an object there. Its footprints hold only if those go to known code.
  unsigned code_address_count;
  unsigned long long code_digest; ///< Of their symbols and their file.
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
/// both a twin and a model with `Placement::split` or `Placement::peers`.
void mekongRegisterTwin(const void* kernel, const void* twin, mekong::TwinGrid grid);
}

#endif
