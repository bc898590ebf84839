// Indices as the user wrote them: polynomials over the names of variables, from debug records.
// This is only for remarks, so it ignores overflow and guards.
#pragma once

#include "analysis/effects/pointers.h"
#include "analysis/indices/polynomial.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <deque>

namespace mekc::analysis {

class SourceIndices {
public:
  enum class Kind {
    setting,     ///< The same for all threads.
    launch_size, ///< `blockDim` or `gridDim`.
    grid_index,  ///< `threadIdx` or `blockIdx`.
    variable,
    data, ///< Loaded from memory or converted from floating point, and perhaps clamped.
  };

  /// What a symbol stands for.
  struct Atom {
    std::string text;
    Kind kind = Kind::variable;
    /// The first and last value of a loop variable that counts up in ones.
    std::optional<std::pair<Polynomial, Polynomial>> range;
  };

  struct Address {
    Polynomial bytes;    ///< From the start of the buffer.
    Integer element = 0; ///< Bytes, or zero if the buffer is not indexed.
  };

  SourceIndices(llvm::Function& kernel, const Pointers& pointers);

  /// Nothing for a pointer that moves in a loop.
  std::optional<Address> address(const llvm::Value& pointer, unsigned buffer);
  const Atom& operator[](Symbol symbol) const { return atoms_[static_cast<unsigned>(symbol)]; }
  bool varies(Symbol symbol) const { return (*this)[symbol].kind >= Kind::grid_index; }
  bool varies(const Polynomial& value) const;
  /// Whether an index that was read so far has lost a clamp or a wrap-around.
  bool skips_borders() const { return skips_borders_; }
  std::string text(const Polynomial& value) const;

private:
  Polynomial read(const llvm::Value& value);
  Polynomial expand(const llvm::Value& value, const std::string& name);
  std::optional<Polynomial> arithmetic(const llvm::Instruction& instruction);
  std::optional<Polynomial> away_from_borders(const llvm::Instruction& instruction);
  Atom opaque(const llvm::Value& value);
  Atom loaded(const llvm::LoadInst& load);
  std::optional<std::pair<Polynomial, Polynomial>> range_of(const llvm::PHINode& phi);
  std::string grouped(const Polynomial& value) const;
  Symbol intern(Atom atom);

  const Pointers& pointers_;
  const llvm::DataLayout& layout_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::map<const llvm::Value*, std::string> names_;
  std::map<const llvm::Value*, Polynomial> values_;
  std::deque<Atom> atoms_;
  unsigned depth_ = 0;
  bool skips_borders_ = false;
};

} // namespace mekc::analysis
