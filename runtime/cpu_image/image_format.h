// What cpugen's shared objects export, and the state that their code reads.
// Any change here needs a new `version`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mekong::cpu::format {

constexpr std::uint64_t version = 6;
constexpr const char* table_symbol = "mekong_cpu_image";
constexpr unsigned warp_size = 32;
/// Shared memory starts with this many bytes, zero at first, in which barriers count votes.
constexpr unsigned vote_counter_bytes = 4;

/// Threads that run together in vector lanes: neighbours along x, in one row of a block.
struct Gang {
  std::uint32_t first_thread[3];
  std::uint32_t lanes;        ///< One bit for each thread that exists.
  std::uint32_t block_offset; ///< Added to the context's block index along x.
};

/// An atomic operation that has not reached memory yet. It lies in a table, at its address divided
/// by four, modulo the table's size.
struct DeferredAtomic {
  enum Operation : unsigned {
    add = 1,
    add_floats,
    signed_min,
    signed_max,
    unsigned_min,
    unsigned_max
  };
  static constexpr unsigned wide = 8; ///< Added to the operation if it has 64 bits.
  static constexpr unsigned kind_bits = 4, table_size = 4096;

  std::uint64_t tag; ///< The address, above `kind_bits` for the operation. Zero if there is none.
  std::uint64_t operand;
};

struct DeferredAtomics {
  DeferredAtomic table[DeferredAtomic::table_size];
  std::uint64_t lowest, highest; ///< Bounds on the addresses in the table. Zero if it is empty.
};

struct Context {
  std::uint32_t thread[3]; ///< Only for thread code.
  std::uint32_t block_size[3];
  std::uint32_t block[3];
  std::uint32_t grid_size[3];
  std::uint32_t dynamic_shared_bytes;
  /// Thread code reports each access and each turn of a loop, for checks or for lockstep.
  std::uint32_t checked;
  std::byte* shared;
  const std::byte* parameters;
  void* grid_workspace; ///< For cooperative groups. Null unless the launch is cooperative.

  // Only for gang code.
  const Gang* gangs; ///< With `streams`, only the first of each row.
  std::uint32_t gang_count;
  std::uint32_t block_x_end; ///< The blocks from `block[0]` up to this one run.
  DeferredAtomics* deferred_atomics;
  std::uint32_t lead; ///< How many blocks, or turns of a loop, to prefetch ahead.
};

// All entries consist of 64-bit fields, so that the compiler need not know about padding.

/// How gangs lie in a block.
enum class Fit : std::uint64_t {
  any_rows,   ///< Each row is cut into gangs, of which the last may be partial.
  exact_rows, ///< Each row is one gang, so the block's size along x must be the width.
  one_row,    ///< The block must be a single row, of whole gangs.
  flat        ///< All rows are one run, in which a gang's `first_thread[0]` counts.
};

/// A kernel compiled for gangs of one width.
struct GangCode {
  std::uint64_t width;
  Fit fit;
  std::uint64_t row_length; ///< The only size along x that blocks may have. Zero for any.
  std::uint64_t frame_bytes;
  /// Whether gangs stop after each turn of a loop, so that neighbours go through memory together.
  std::uint64_t pauses;
  /// Runs the context's gangs to their end. `frames` has `frame_bytes` for each; if gangs never
  /// stop, one frame serves all.
  void (*run)(const Context*, const std::byte* parameters, std::byte* frames);
};

enum KernelFlag : std::uint64_t {
  has_barriers = 1,
  needs_warps = 2,    ///< Gangs must be whole warps.
  waits = 4,          ///< A thread may wait for any other one of the grid.
  streams = 8,        ///< Gang code runs row by row through a range of blocks.
  ignores_y = 16,     ///< Threads that differ only in y cannot be told apart, so one runs for all.
  ignores_z = 32,     ///< Likewise for z.
  mixes_blocks = 64,  ///< Blocks have no state of their own, so several may run together.
  runs_as_twin = 128, ///< The code is the twin's: it wants a partition before the parameters.
  exchanges = 256, ///< Threads of a warp may pass values through memory, so no gang may cut a warp.
  flushes = 512,   ///< The processor must flush denormals to zero.
  sees_addresses = 1024 ///< It may use the address of a variable, local or not, as a number.
};

struct Parameter {
  std::uint64_t offset, size;
  std::uint64_t code_offset; ///< Where the code reads it. Differs only with `runs_as_twin`.
};

struct ExchangeTest;

struct KernelEntry {
  const char* name;
  const char* unsupported_feature; ///< If not empty, there is no code.
  const Parameter* parameters;
  std::uint64_t parameter_count;
  std::uint64_t flags;
  std::uint64_t static_shared_bytes;
  std::uint64_t dynamic_shared_offset;
  std::uint64_t max_threads_per_block;
  std::uint64_t stack_bytes;
  std::uint64_t wrapping_bytes; ///< Gang code is exact while all allocations are smaller.
  /// Runs the thread that the `context` service describes.
  void (*run_thread)(const std::byte* parameters);
  const GangCode* gang_codes;
  std::uint64_t gang_code_count;
  const ExchangeTest* exchange_test; ///< Null if `exchanges` is right for every launch.
};

struct VariableEntry {
  const char* name;
  std::byte* address;
  std::uint64_t size;
};

/// A function of the runtime that the code calls. The loader fills in the slot.
struct ServiceEntry {
  const char* name;
  void** slot;
};

struct Table {
  std::uint64_t version;
  std::uint64_t isa_level; ///< The N of x86-64-vN.
  const KernelEntry* kernels;
  std::uint64_t kernel_count;
  const VariableEntry* variables;
  std::uint64_t variable_count;
  const ServiceEntry* services;
  std::uint64_t service_count;
};

/// What thread code tells the `check_access` service about an access.
enum AccessFlag : std::uint32_t { access_writes = 1, access_is_atomic = 2 };

/// Arguments of the services that round in a given direction.
enum class Rounding : std::uint32_t { nearest, zero, down, up };
enum class RoundedOperation : std::uint32_t { add, multiply, fma, divide, square_root };

} // namespace mekong::cpu::format
