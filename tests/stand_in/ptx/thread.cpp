#include "tests/stand_in/ptx/thread.h"

#include "runtime/cpu_image/device_printf.h"

#include <driver_types.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace stand_in::ptx {
namespace {

using enum Modifier;
using mekong::cpu::Fault;

constexpr std::size_t max_call_depth = 1024;

Bits address_of(const void* pointer) { return reinterpret_cast<Bits>(pointer); }

[[noreturn]] void lacks(const std::string& what) {
  throw Fault{cudaErrorNotSupported, "the PTX interpreter lacks " + what};
}

bool is_variable(const Program& program, Bits address) {
  const auto found = program.storage.lower_bound(reinterpret_cast<const std::byte*>(address));
  return found != program.storage.end() &&
         address - address_of(found->first) < found->second.size() * sizeof(Line);
}

} // namespace

Bits combine(const Instruction& instruction, Bits old, Bits operand) {
  const Type type = instruction.types[0];
  old = type.extend(old);
  operand = type.extend(operand);
  const bool is_less = type.is_signed()
                           ? static_cast<std::int64_t>(operand) < static_cast<std::int64_t>(old)
                           : operand < old;
  if (instruction.has(add)) return old + operand;
  if (instruction.has(min)) return is_less ? operand : old;
  if (instruction.has(max)) return is_less ? old : operand;
  if (instruction.has(and_)) return old & operand;
  if (instruction.has(or_)) return old | operand;
  if (instruction.has(xor_)) return old ^ operand;
  if (instruction.has(inc)) return old >= operand ? 0 : old + 1;
  if (instruction.has(dec)) return old == 0 || old > operand ? operand : old - 1;
  return operand;
}

Thread::Thread(const Surroundings& surroundings, const Function& kernel, unsigned rank)
    : surroundings_(surroundings), rank_(rank) {
  enter(kernel);
  for (const Slot slot : kernel.parameters)
    std::memcpy(frames_[0].at(slot.offset), surroundings.launch.parameters + slot.offset,
                slot.size);
}

bool Thread::fetch() {
  const Instruction& instruction = *frames_.back().next++;
  if (instruction.guard && !(read(*instruction.guard) & 1)) return false;
  if (instruction.action != Action::lacking && instruction.action != Action::call)
    for (std::size_t index = 0; index < instruction.inputs.size(); ++index)
      values.in[index] = read(instruction.inputs[index]);
  return true;
}

void Thread::retire(const Instruction& instruction) {
  for (std::size_t index = 0; index < instruction.results.size(); ++index)
    frames_.back().registers[instruction.results[index].index] = values.out[index];
}

void Thread::execute(const Instruction& instruction) {
  const unsigned bytes = instruction.types.empty() ? 0 : instruction.types[0].bytes();
  switch (instruction.action) {
  case Action::compute:
    instruction.compute(instruction, values);
    break;
  case Action::load: {
    const std::byte* from = access(instruction, bytes * instruction.results.size(), false);
    for (std::size_t index = 0; index < instruction.results.size(); ++index) {
      Bits bits = 0;
      std::memcpy(&bits, from + index * bytes, bytes);
      values.out[index] =
          instruction.types[0].is_signed() ? instruction.types[0].extend(bits) : bits;
    }
    break;
  }
  case Action::store: {
    std::byte* to = access(instruction, bytes * (instruction.inputs.size() - 1), true);
    for (std::size_t index = 1; index < instruction.inputs.size(); ++index)
      std::memcpy(to + (index - 1) * bytes, &values.in[index], bytes);
    break;
  }
  case Action::atomic:
    update_atomically(instruction);
    break;
  case Action::convert_address:
    // Only shared memory has addresses of its own, which fit in 32 bits.
    values.out[0] = !instruction.has(shared) ? values.in[0]
                    : instruction.has(to)
                        ? values.in[0] - address_of(surroundings_.shared)
                        : low_bits(values.in[0], 32) + address_of(surroundings_.shared);
    break;
  case Action::test_space:
    if (instruction.has(const_) || instruction.has(param)) lacks(instruction.name);
    values.out[0] = is_shared(values.in[0])
                        ? instruction.has(shared)
                        : instruction.has(is_local(values.in[0]) ? local : global);
    break;
  case Action::nothing:
    return;
  case Action::branch:
    frames_.back().next = &frames_.back().function->code[values.in[0]];
    return;
  case Action::call:
    return call(instruction);
  case Action::leave:
    return leave();
  case Action::exit:
    return frames_.clear();
  case Action::trap:
    throw Fault{cudaErrorLaunchFailure, "the kernel executed a trap"};
  default:
    lacks(instruction.name);
  }
  retire(instruction);
}

Bits Thread::read(const Operand& operand) {
  Bits value = operand.offset;
  if (operand.kind == Operand::reg) value += frames_.back().registers[operand.index];
  if (operand.kind == Operand::frame_address) value += address_of(frames_.back().at(0));
  if (operand.kind == Operand::special) value += special(operand.index);
  return operand.is_negated ? ~value & 1 : value;
}

Bits Thread::special(unsigned index) const {
  const mekong::cpu::Launch& launch = surroundings_.launch;
  const auto [width, height, layers] = launch.block;
  const std::array<unsigned, 3> thread{rank_ % width, rank_ / width % height,
                                       rank_ / width / height};
  if (index < static_cast<unsigned>(Special::laneid))
    return std::array{thread, launch.block, surroundings_.block, launch.grid}[index / 3][index % 3];
  const std::uint32_t own = 1U << lane(), below = own - 1;
  switch (static_cast<Special>(index)) {
  case Special::laneid:
    return lane();
  case Special::warpid:
    return rank_ / 32;
  case Special::lanemask_eq:
    return own;
  case Special::lanemask_lt:
    return below;
  case Special::lanemask_le:
    return below | own;
  case Special::lanemask_gt:
    return ~(below | own);
  case Special::lanemask_ge:
    return ~below;
  case Special::dynamic_smem_size:
    return launch.dynamic_shared_bytes;
  // Cooperative groups finds the grid's workspace in these two.
  case Special::envreg1:
    return address_of(surroundings_.grid_workspace.data()) >> 32;
  case Special::envreg2:
    return low_bits(address_of(surroundings_.grid_workspace.data()), 32);
  default:
    return std::chrono::steady_clock::now().time_since_epoch().count();
  }
}

bool Thread::is_shared(Bits address) const {
  return address - address_of(surroundings_.shared) < surroundings_.program.shared_bytes;
}

bool Thread::is_local(Bits address) {
  return std::ranges::any_of(frames_, [&](Frame& frame) {
    return address - address_of(frame.at(0)) < frame.function->frame_bytes;
  });
}

std::byte* Thread::access(const Instruction& instruction, unsigned bytes, bool writes) {
  Bits address = values.in[0];
  if (instruction.has(shared)) address = low_bits(address, 32) + address_of(surroundings_.shared);
  auto* const pointer = reinterpret_cast<std::byte*>(address);
  if (address % bytes != 0 && !instruction.has(param))
    throw Fault{cudaErrorMisalignedAddress, "a misaligned " + instruction.name};

  const auto is_allowed_global = [&] {
    const std::span<std::byte> workspace = surroundings_.grid_workspace;
    return is_variable(surroundings_.program, address) ||
           address - address_of(workspace.data()) < workspace.size() ||
           surroundings_.launch.checker->allows(
               {pointer, bytes, writes, surroundings_.block, "PTX", 0, instruction.is_strong()});
  };
  const bool is_allowed = instruction.has(shared)                            ? is_shared(address)
                          : instruction.has(local) || instruction.has(param) ? is_local(address)
                          : instruction.has(const_) ? is_variable(surroundings_.program, address)
                          : instruction.has(global)
                              ? is_allowed_global()
                              : is_shared(address) || is_local(address) || is_allowed_global();
  if (!is_allowed)
    throw Fault{cudaErrorIllegalAddress, "an illegal address in " + instruction.name};
  return pointer;
}

void Thread::update_atomically(const Instruction& instruction) {
  const Type type = instruction.types[0];
  if (instruction.inputs.size() != (instruction.has(cas) ? 3 : 2) ||
      (type.is_float() && !instruction.has(add)))
    lacks(instruction.name);
  std::byte* const cell = access(instruction, type.bytes(), true);
  Bits old = 0, updated = 0;
  std::memcpy(&old, cell, type.bytes());
  if (instruction.has(cas))
    updated = old == low_bits(values.in[1], type.bits) ? values.in[2] : old;
  else if (type.is_float())
    updated = add_floats(type, old, values.in[1], type.bits == 32 && !is_shared(address_of(cell)));
  else
    updated = combine(instruction, old, values.in[1]);
  std::memcpy(cell, &updated, type.bytes());
  values.out[0] = old;
}

void Thread::enter(const Function& function) {
  if (frames_.size() == max_call_depth)
    throw Fault{cudaErrorIllegalAddress, "the stack overflowed"};
  frames_.push_back({&function, function.code.data(), std::vector<Bits>(function.register_count),
                     std::vector<Line>(function.frame_bytes / sizeof(Line) + 1)});
}

void Thread::call(const Instruction& instruction) {
  const auto* callee = reinterpret_cast<const Function*>(read(instruction.inputs[0]));
  if (instruction.inputs[0].kind == Operand::reg &&
      std::ranges::none_of(surroundings_.program.functions,
                           [&](const auto& named) { return &named.second == callee; }))
    throw Fault{cudaErrorInvalidPc, "a call of something that is no function of this module"};
  if (callee->code.empty()) return call_driver(callee->name, instruction);
  if (callee->parameters.size() + 1 != instruction.inputs.size())
    throw Fault{cudaErrorLaunchFailure, "a call of " + callee->name + " with other arguments"};
  std::byte* const from = frames_.back().at(0);
  enter(*callee);
  for (std::size_t index = 0; index < callee->parameters.size(); ++index) {
    const Operand& argument = instruction.inputs[index + 1];
    const Slot slot = callee->parameters[index];
    if (argument.kind != Operand::frame_address) lacks("arguments outside .param");
    std::memcpy(frames_.back().at(slot.offset), from + argument.offset,
                std::min(slot.size, argument.index));
  }
}

void Thread::call_driver(const std::string& name, const Instruction& instruction) {
  const auto argument = [&](unsigned index) {
    const Operand& operand = instruction.inputs.at(index + 1);
    Bits bits = 0;
    std::memcpy(&bits, frames_.back().at(operand.offset),
                std::min<std::size_t>(operand.index, sizeof bits));
    return bits;
  };
  const auto text = [&](unsigned index) { return reinterpret_cast<const char*>(argument(index)); };
  if (name == "__assertfail")
    throw Fault{cudaErrorAssert, std::string(text(1)) + ":" + std::to_string(argument(2)) +
                                     ": Assertion `" + text(0) + "` failed."};
  if (name != "vprintf") lacks("the function " + name);
  const int count =
      mekong::cpu::device_printf(text(0), reinterpret_cast<const std::byte*>(argument(1)));
  for (const Operand& result : instruction.results)
    std::memcpy(frames_.back().at(result.offset), &count, sizeof count);
}

void Thread::leave() {
  Frame ended = std::move(frames_.back());
  frames_.pop_back();
  if (frames_.empty() || ended.function->results.empty()) return;
  const Slot slot = ended.function->results[0];
  for (const Operand& result : std::prev(frames_.back().next)->results)
    std::memcpy(frames_.back().at(result.offset), ended.at(slot.offset),
                std::min(slot.size, result.index));
}

} // namespace stand_in::ptx
