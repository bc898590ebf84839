// Writes the bytecode of `mekong/bytecode.h` from expressions in text, and from nested blocks.
#pragma once

#include <mekong/bytecode.h>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringMap.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace mekc::rewriter {

using Register = int;

/// An expression has C's syntax, with `minimum(a, b)` for `Footprint::minimum` and so on. It has no
/// effect, so each of its parts is computed once, in the outermost block that has its operands.
class Assembler {
public:
  using Body = llvm::function_ref<void()>;
  struct Subroutine {
    int offset = 0;
    Register parameter = 0;
  };

  /// `define` is called for a name that has no value yet, and must `bind` it.
  explicit Assembler(std::function<void(llvm::StringRef)> define);

  Register value_of(llvm::StringRef expression);
  std::vector<Register> values_of(llvm::ArrayRef<std::string> expressions);
  /// A sum of products and quotients, in floating point.
  Register double_value_of(llvm::StringRef expression);
  Register constant(__int128 value);
  void bind(llvm::StringRef name, Register value) { names_[name] = value; }

  /// An instruction with a result and no effect.
  Register compute(mekong::Opcode opcode, llvm::ArrayRef<Register> operands,
                   llvm::ArrayRef<int> counts = {});
  Register conjunction(Register a, Register b);

  /// An instruction without a result, in the innermost open block.
  void emit(mekong::Opcode opcode, llvm::ArrayRef<int> operands);
  /// Calls a member of `Footprint` there.
  Register call(llvm::StringRef member, llvm::ArrayRef<Register> arguments = {});
  /// The same, before the outermost block that is open.
  Register call_at_top(llvm::StringRef member, llvm::ArrayRef<Register> arguments);

  /// A register that belongs to the innermost open block, so that its uses stay there.
  Register variable(Register initial);

  void when(Register condition, Body body) { skip(mekong::Opcode::jump_unless, condition, body); }
  void unless(Register condition, Body body) { skip(mekong::Opcode::jump_if, condition, body); }
  /// Counts `name` up for as long as `goes_on` gives true. Both callbacks can use it.
  void loop(llvm::StringRef name, Register first, Register increment,
            llvm::function_ref<Register()> goes_on, Body body);
  /// Only at the top.
  Subroutine subroutine(llvm::StringRef parameter, Body body);

  /// The definition of an array `name` that holds the program.
  std::string definition(llvm::StringRef name) const;

private:
  class Parser;
  /// For each register, its coefficient. Constants are multiples of the register that holds 1.
  using Sum = std::map<Register, __int128>;

  Register value_of(Sum sum);
  Register add_up(llvm::ArrayRef<std::pair<Register, __int128>> terms);
  Register compute(int opcode, llvm::ArrayRef<Register> operands, llvm::ArrayRef<int> counts);
  Register call_in(std::size_t depth, llvm::StringRef member, llvm::ArrayRef<Register> arguments);
  Register new_register(std::size_t depth);
  std::size_t depth_of(Register value) const { return value < 0 ? 0 : depths_[value]; }
  void skip(mekong::Opcode jump, Register condition, Body body);
  std::vector<int> close_block();

  std::function<void(llvm::StringRef)> define_;
  std::vector<std::vector<int>> blocks_{1}; ///< Those that are open, from the outermost.
  std::vector<int> subroutines_, constants_;
  std::vector<std::size_t> depths_; ///< For each register, that of the block which sets it.
  std::map<int, Register> constant_registers_;
  std::map<std::vector<int>, Register> computed_;
  llvm::StringMap<Register> names_;
};

} // namespace mekc::rewriter
