// A call with a *descriptor* runs as a launch, and so is cut, placed, captured and predicted like
// one. The descriptor is a plain struct of the call's arguments, with these members:
//
//   void* arrays[N];                          first; the runtime rebases them for each device
//   static constexpr const char* names[N];    for reports
//   static constexpr unsigned element_bytes;  divides the size and alignment of all elements
//   Grid grid() const;                        blocks that are independent of each other
//   void touch(const Partition&, Touches&) const;
//   double work(const Partition&) const;      a multiply-add counts once
//   static const char* obstacle_on_cpus();    null if there is none
//   void run_on_cpu(const Partition&) const;
//   int run_on_gpu(const Partition&, cudaStream_t) const;   returns the library's status
//
// It may also have these:
//
//   static constexpr ArrayType type_of(unsigned array);   in the place of `element_bytes`
//   static constexpr unsigned serial_axes;                see `LibraryKernel`
#pragma once

#include "runtime/devices/library_kernel.h"
#include "runtime/libraries/library_call.h"

#include <cuda_runtime_api.h>

#include <cstring>
#include <initializer_list>
#include <tuple>

namespace mekong::libraries {

using Index = long long;
using Grid = std::array<unsigned, 3>;

struct Range {
  Index first, count;
};

/// `size` things along one axis of the grid, in tiles.
class Tiling {
public:
  Tiling() = default;
  /// The tile is a multiple of `unit`.
  Tiling(Index size, Index unit, Index max_tiles = 65535)
      : size_(size),
        tile_(unit * std::max<Index>(1, (size + unit * max_tiles - 1) / (unit * max_tiles))) {}

  Index size() const { return size_; }
  unsigned tiles() const { return (size_ + tile_ - 1) / tile_; }
  Range of(const Partition& blocks, unsigned axis) const {
    const Index first = blocks.first[axis] * tile_;
    return {first, std::min(size_, blocks.end[axis] * tile_) - first};
  }

private:
  Index size_ = 0, tile_ = 1;
};

inline constexpr Index max_vector_tiles = 1024;
/// All calls cut a vector alike, so that it can stay where it is.
inline Tiling vector_tiling(Index size) { return {size, 1024, max_vector_tiles}; }

/// Some elements of an array: those at `first + Σ i[d] × repeats[d].stride`, in elements.
struct Elements {
  Index first = 0;
  std::array<Repeat, 5> repeats{{{1, 0}, {1, 0}, {1, 0}, {1, 0}, {1, 0}}};

  Elements() = default;
  Elements(Index start, std::initializer_list<Repeat> listed) : first(start) {
    std::ranges::copy(listed, repeats.begin());
  }
};

struct ArrayType {
  unsigned element_bytes;
  /// The values of an array of integers may decide what else the call touches.
  NumberKind number = NumberKind::floating;
  /// With `atomic_add`, several parts may add to the same elements.
  AccessKind update = AccessKind::write;
};

/// Receives what some blocks of a call do.
class Touches {
public:
  Touches(const FootprintQuery& query, FootprintSink& sink, std::span<const ArrayType> types)
      : query_(query), sink_(sink), types_(types) {}

  void reads(unsigned array, const Elements& elements) { add(2 * array, false, elements); }
  /// Every one of them, without looking at it.
  void overwrites(unsigned array, const Elements& elements) { add(2 * array + 1, true, elements); }
  /// Some of them, or from their old values.
  void updates(unsigned array, const Elements& elements) {
    // Another array may overwrite the same elements, and they must still be fetched.
    if (types_[array].update == AccessKind::write) reads(array, elements);
    add(2 * array + 1, false, elements);
  }

  /// Ascending ranges that hold all integers which it has been said to read in `array`. They lie
  /// within `possible`, which is the answer if the values are not known.
  std::vector<Range> values_read(unsigned array, Range possible);

private:
  void add(unsigned access, bool certain, Elements elements);

  const FootprintQuery& query_;
  FootprintSink& sink_;
  std::span<const ArrayType> types_;
};

/// Where the allocation that holds `pointer` starts, or null.
const void* allocation_of(const void* pointer);
/// See `mekongSpreadOf`.
bool is_spread(const void* pointer);
bool is_captured(cudaStream_t stream);

/// On a single GPU there is nothing to cut, so the real library takes the program's own call. Only
/// a launch can be captured, though.
bool is_left_to_library(cudaStream_t stream);

/// Makes a descriptor known to the runtime as a kernel, on first use.
class Registration {
public:
  Registration(const char* name, std::span<const char* const> arrays,
               std::span<const ArrayType> types, unsigned call_bytes,
               void (*footprint)(const FootprintQuery&, FootprintSink&),
               double (*work)(const FootprintQuery&));
  Registration(const Registration&) = delete;

  cudaError_t launch(void* call, void* scalars, const Grid& grid, cudaStream_t stream) const;

private:
  char kernel_ = 0, twin_ = 0; ///< Only their addresses matter.
  unsigned parameter_sizes_[2];
  Buffer buffers_[8]{};
  Access accesses_[16]{};
  KernelModel model_{};
};

template <class T>
constexpr bool is_complex = std::is_same_v<T, float2> || std::is_same_v<T, double2>;
/// The type of a number's parts.
template <class T>
using RealOf = std::conditional_t<sizeof(T) == (is_complex<T> ? 8 : 4), float, double>;
/// Counts single, double, single complex and double complex.
template <class T>
constexpr unsigned type_index = 2 * is_complex<T> + std::is_same_v<RealOf<T>, double>;

/// The one of these that is for `T`, in the order of `type_index`.
template <class T, class... Choices>
constexpr auto for_type(Choices... choices) {
  return std::get<type_index<T>>(std::tuple(choices...));
}

/// A descriptor may have a member `scalars`, which has no bearing on what it touches. That travels
/// in a parameter of its own, so that calls which differ only in it share their plans.
template <class Descriptor>
concept HasScalars = requires(Descriptor call) { call.scalars; };

/// From a launch's two parameters, which need not be aligned.
template <class Descriptor>
Descriptor copy_of(const void* call, const void* scalars = nullptr) {
  static_assert(std::is_trivially_copyable_v<Descriptor>);
  Descriptor copy;
  std::memcpy(&copy, call, sizeof copy);
  if constexpr (HasScalars<Descriptor>)
    if (scalars) std::memcpy(&copy.scalars, scalars, sizeof copy.scalars);
  return copy;
}

template <class Descriptor>
constexpr auto array_types_of = [] {
  std::array<ArrayType, std::size(Descriptor::names)> types{};
  for (unsigned array = 0; array < types.size(); ++array)
    if constexpr (requires { Descriptor::type_of(0); })
      types[array] = Descriptor::type_of(array);
    else
      types[array] = {Descriptor::element_bytes};
  return types;
}();

template <class Descriptor>
constexpr unsigned serial_axes_of() {
  if constexpr (requires { Descriptor::serial_axes; }) return Descriptor::serial_axes;
  return 0;
}

template <class Descriptor>
constexpr LibraryKernel kernel_of{
    sizeof(Descriptor), serial_axes_of<Descriptor>(), Descriptor::obstacle_on_cpus,
    [](const void* call, const void* scalars, const Partition& blocks) {
      copy_of<Descriptor>(call, scalars).run_on_cpu(blocks);
    },
    [](const void* call, const void* scalars, const Partition& blocks, cudaStream_t stream) {
      const InsideLibrary inside;
      return copy_of<Descriptor>(call, scalars).run_on_gpu(blocks, stream);
    }};

/// Set by `MEKONG_DESCRIPTOR`.
template <class Descriptor>
constexpr const char* name_of = nullptr;

/// Runs the call in the order of one of the program's streams. Its grid must not be empty.
template <class Descriptor>
cudaError_t launch(Descriptor call, cudaStream_t stream) {
  static_assert(name_of<Descriptor> && std::size(Descriptor::names) <= 8);
  static const Registration registration(
      name_of<Descriptor>, Descriptor::names, array_types_of<Descriptor>, sizeof call,
      [](const FootprintQuery& query, FootprintSink& sink) {
        Touches touches(query, sink, array_types_of<Descriptor>);
        copy_of<Descriptor>(query.arguments[0]).touch(query.partition, touches);
      },
      [](const FootprintQuery& query) {
        return copy_of<Descriptor>(query.arguments[0]).work(query.partition);
      });
  std::byte scalars[LibraryKernel::scalar_bytes]{};
  if constexpr (HasScalars<Descriptor>) {
    static_assert(sizeof call.scalars <= sizeof scalars);
    std::memcpy(scalars, &call.scalars, sizeof call.scalars);
    std::memset(&call.scalars, 0, sizeof call.scalars);
  }
  return registration.launch(&call, scalars, call.grid(), stream);
}

} // namespace mekong::libraries

/// At global scope: gives a descriptor the name under which reports list it, and devices find it.
#define MEKONG_DESCRIPTOR(name, ...)                                                               \
  template <>                                                                                      \
  constexpr const char* mekong::libraries::name_of<__VA_ARGS__> = #name;                           \
  extern "C" constinit const mekong::LibraryKernel mekong_kernel_##name =                          \
      mekong::libraries::kernel_of<__VA_ARGS__>
