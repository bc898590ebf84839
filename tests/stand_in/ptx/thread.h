// One thread of a launch, and the instructions that need no other thread.
#pragma once

#include "tests/stand_in/ptx/program.h"

namespace stand_in::ptx {

/// What the threads of a block have in common.
struct Surroundings {
  const Program& program;
  const mekong::cpu::Launch& launch;
  std::array<unsigned, 3> block;
  std::byte* shared;
  std::span<std::byte> grid_workspace;
};

/// Members throw a `mekong::cpu::Fault` that ends the launch.
class Thread {
public:
  Thread(const Surroundings& surroundings, const Function& kernel, unsigned rank);

  bool has_ended() const { return frames_.empty(); }
  unsigned lane() const { return rank_ % 32; }
  const Instruction& next() const { return *frames_.back().next; }
  std::size_t depth() const { return frames_.size(); }

  /// Reads the next instruction's inputs into `values`, and moves past it. False if its guard
  /// fails.
  bool fetch();
  /// Carries out a fetched instruction that concerns only this thread.
  void execute(const Instruction& instruction);
  /// Stores the results in `values` in the instruction's registers.
  void retire(const Instruction& instruction);

  Values values;

private:
  struct Frame {
    const Function* function;
    const Instruction* next;
    std::vector<Bits> registers;
    std::vector<Line> memory;

    std::byte* at(Bits offset) { return reinterpret_cast<std::byte*>(memory.data()) + offset; }
  };

  Bits read(const Operand& operand);
  Bits special(unsigned index) const;
  bool is_shared(Bits address) const;
  bool is_local(Bits address);
  std::byte* access(const Instruction& instruction, unsigned bytes, bool writes);
  void update_atomically(const Instruction& instruction);
  void enter(const Function& function);
  void call(const Instruction& instruction);
  void call_driver(const std::string& name, const Instruction& instruction);
  void leave();

  const Surroundings& surroundings_;
  unsigned rank_;
  std::vector<Frame> frames_;
};

/// The result of an integer `atom` or `redux` that finds `old`.
Bits combine(const Instruction& instruction, Bits old, Bits operand);

} // namespace stand_in::ptx
