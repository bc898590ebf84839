// The few calls that stand for everything specific to a GPU, once NVVM and PTX have been lowered.
#pragma once

#include "cpugen/llvm.h"
#include "runtime/cpu_image/image_format.h"

#include <optional>

namespace mekc::cpugen {

namespace format = mekong::cpu::format;

constexpr unsigned shared_address_space = 3, constant_address_space = 4;

/// The offset of a field in `format::Context`.
enum class Field : unsigned {
  thread = offsetof(format::Context, thread),
  block_size = offsetof(format::Context, block_size),
  block = offsetof(format::Context, block),
  grid_size = offsetof(format::Context, grid_size),
  dynamic_shared_bytes = offsetof(format::Context, dynamic_shared_bytes),
  checked = offsetof(format::Context, checked),
  shared = offsetof(format::Context, shared),
  grid_workspace = offsetof(format::Context, grid_workspace),
  gangs = offsetof(format::Context, gangs),
  gang_count = offsetof(format::Context, gang_count),
  block_x_end = offsetof(format::Context, block_x_end),
  deferred_atomics = offsetof(format::Context, deferred_atomics),
  lead = offsetof(format::Context, lead),
};

/// One of the three components of an index or a size.
constexpr Field along(Field field, unsigned axis) {
  return static_cast<Field>(static_cast<unsigned>(field) + axis * sizeof(std::uint32_t));
}

Value* read_context(Builder& b, Field field);
/// The field that `value` reads, if it comes from `read_context`.
std::optional<Field> context_field(const Value* value);
/// What `read_context` finally becomes.
Value* load_context(Builder& b, Value* context, Field field);

/// The thread's place in its warp.
Value* read_lane(Builder& b);
bool is_lane(const Value* value);
/// The thread's place in its block, with x fastest.
Value* thread_rank(Builder& b);

/// Calls the function that runtime/cpu_image/services.cpp lists under `name`. Any intrinsic or PTX
/// instruction that needs the runtime is lowered to this. Gangs make the call once for each lane.
CallInst* call_service(Builder& b, StringRef name, Type* result, ArrayRef<Value*> arguments);
/// Empty unless `value` is a service or a call of one.
StringRef service_name(const Value* value);
/// Whether the threads of a warp meet in this call.
bool is_warp_operation(const Value* value);
bool is_barrier(const Value* value);

/// The lanes that are executing this instruction together.
Value* active_lanes(Builder& b);
void block_barrier(Builder& b);

/// Makes every kernel that can reach this point refuse to run. `feature` is a noun phrase.
void mark_unsupported(Builder& b, const Twine& feature);
std::optional<StringRef> unsupported_feature(const Value* value);

/// Whether `pointer` is known to point into shared memory.
bool points_to_shared(const Value* pointer);

/// Says whether a function's parameter always points to a local variable or the parameters.
void set_private(Argument& pointer, bool is_private);

/// False if `pointer` is known to point to shared memory, a local variable or the parameters.
bool may_be_global(const Value* pointer);

/// Whether `instruction` loads from the packed parameters of a kernel's thread code.
bool reads_parameter(const Instruction& instruction);

/// Thrown where a construct turns out to have no translation.
struct Unsupported {
  std::string feature;
};

} // namespace mekc::cpugen
