// The access model: what each kernel reads and writes, as plain data.
// docs/model-format.md describes its stored form.
#pragma once

#include "analysis/model/reasons.h"

#include <mekong/kernel_model.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mekc {

/// An integer linear combination of launch values, such as `4 * n - 4`.
using Formula = std::string;

/// An integer that is known once a launch's arguments, grid and partition are.
struct LaunchValue {
  std::string name;
  std::string operation; ///< A member of `mekong::Footprint`, or `each_power`.
  std::vector<Formula> operands;
};

/// The numbers `offset + Σ strides[d] × s[d] / steps[d]`, for the subscripts `s` that `map` gives
/// a partition. Only multiples of its step count for a subscript.
struct Image {
  std::string map; ///< An isl map from the partition's bounds to subscripts.
  Formula offset;
  std::vector<Formula> strides;
  std::vector<Formula> steps;
  /// An isl set of launch values under which every point is surely written. Empty: never.
  std::string must_write_if;
  /// `Σ quotient_strides[k] × floor((origin + s) / divisors[k])` is added, for the last subscript
  /// `s`. Each divisor divides the next.
  std::vector<Formula> divisors, quotient_strides;
  Formula origin;

  auto operator<=>(const Image&) const = default;
};

/// A range that some integer in the kernel must stay within for the model to describe it.
struct Assumption {
  std::vector<Image> values;
  std::int64_t lowest = 0, highest = 0;
};

/// A bound on the byte offsets of an access, valid if all its assumptions hold at launch.
struct Bound {
  std::vector<unsigned> assumes; ///< Indices into `Kernel::assumptions`.
  std::vector<Image> images;
};

struct SourcePosition {
  std::string file;
  unsigned line = 0, column = 0;
};

struct Access {
  unsigned id = 0; ///< Rank in the kernel. A bound may use values read by accesses of lower rank.
  mekong::AccessKind kind = mekong::AccessKind::read;
  unsigned width = 0, alignment = 1;
  mekong::NumberKind number = mekong::NumberKind::signed_integer;
  SourcePosition where;
  /// The first one that holds is used. If none does, the access may touch its whole allocation.
  std::vector<Bound> bounds;
  unsigned loaded_buffer = 0;   ///< For a read of a pointer, the buffer that it finds.
  bool is_per_block = false;    ///< An update that probably only one thread of a block makes.
  bool keeps_denormals = false; ///< An addition of `float`s that flushes nothing.
};

/// A pointer in an argument or in global memory, or a variable in device memory.
struct Buffer {
  std::string name;
  std::string symbol; ///< The variable's mangled name; empty for a pointer.
  unsigned parameter = 0, offset = 0;
  bool is_loaded = false;
  mekong::TextureShape texture = mekong::TextureShape::none;
  mekong::Pointee pointee = mekong::Pointee::data;
  unsigned code_addresses = 0; ///< A bit for each of the kernel's.
  std::vector<Access> reads, writes;

  bool is_argument() const { return symbol.empty() && !is_loaded; }
};

/// One piece of an Ehrhart polynomial, as C++ over the parameters `s0`, `s1` and so on.
struct Chamber {
  std::string where, points;

  bool operator==(const Chamber&) const = default;
};

/// `constant + Σ coefficients[d] × x[d] >= 0`
struct Inequality {
  std::vector<Formula> coefficients;
  Formula constant;

  bool operator==(const Inequality&) const = default;
};

/// The number of integer points in a polytope. It has either chambers or inequalities.
struct PointCount {
  std::vector<Formula> parameters;
  std::vector<Chamber> chambers; ///< The first that holds is used. Outside them there is no point.
  std::vector<Inequality> inequalities; ///< For the runtime to estimate the number from.

  bool operator==(const PointCount&) const = default;
};

/// `operations` times a product of counts.
struct WorkTerm {
  unsigned operations = 0;
  std::vector<unsigned> counts; ///< Indices into `Work::counts`.
};

/// Roughly how many operations a partition executes: the sum of the terms. Unknown without any.
struct Work {
  std::vector<LaunchValue> launch_values;
  std::vector<PointCount> counts;
  std::vector<WorkTerm> terms;
};

/// A function that a stored call may go to, or the place in a vtable that objects point to.
struct CodeAddress {
  std::string symbol;
  unsigned offset = 0; ///< Zero for a function.
  unsigned depth = 0;  ///< How many other stored calls may lie around one that goes there.
};

struct Rejection {
  Reason reason{};
  SourcePosition where;
  std::string detail;
};

struct Kernel {
  std::string name, symbol;
  SourcePosition where;
  std::optional<Rejection> rejection; ///< Why its blocks are not independent.
  /// In spite of that it can be split, over devices that reach each other's memory.
  bool splits_over_peers = false;
  /// It loads pointers or uses them as data, so its twin translates addresses as it follows them.
  bool keeps_home_addresses = false;
  /// The symbols of the functions through which it reads `blockIdx` or `gridDim`.
  std::vector<std::string> grid_helpers;
  /// It may also read them from the hardware's registers, as inline PTX can.
  bool reads_grid_registers = false;
  bool prints = false;
  bool never_waits = false; ///< No block can wait for another.
  /// It must run on the home device, but reaches no memory other than its buffers.
  bool has_footprints_at_home = false;
  std::vector<unsigned> parameter_sizes;
  std::vector<LaunchValue> launch_values;
  std::vector<Assumption> assumptions;
  std::vector<Buffer> buffers;
  std::vector<CodeAddress> code_addresses;
  Work work;

  mekong::Placement placement() const;
  bool has_footprints() const;
  /// Keeps the first of the reasons that restrict the kernel most.
  void reject(Rejection candidate);
  /// The same for an operation that works across peers, once it has the system's scope.
  void require_peers(Rejection candidate);
  /// For a kernel that runs whole anyway. It then counts as reaching any memory.
  void forgo_stored_calls();
  /// Whether its twin takes a `mekong::Addressing`, and so cannot be made from source.
  bool needs_addressing() const;
};

struct Model {
  static constexpr unsigned current_version = 1;

  std::string source_hash; ///< Of the user's files and the flags that give them their meaning.
  std::vector<Kernel> kernels;
};

struct BufferAccess {
  unsigned buffer = 0;
  const Access* access = nullptr;
};

/// All of a kernel's accesses, by id.
std::vector<BufferAccess> accesses_in_order(const Kernel& kernel);

/// The symbols of the variables that it may write, in the order of its buffers.
std::vector<std::string> written_variables(const Kernel& kernel);

/// How many texture objects a twin must look up. Those in memory are the home device's everywhere,
/// so with any of them it is all that the kernel uses. Otherwise it is none.
unsigned textures_to_look_up(const std::vector<Buffer>& buffers);

/// Such as `the result of an atomic operation is used [atomic-result]`.
std::string finding(const Rejection& rejection);
/// The same, after its file and line.
std::string describe(const Rejection& rejection);

} // namespace mekc
