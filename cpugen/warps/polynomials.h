// Addresses as polynomials, in which the part that tells threads apart can be read off.
#pragma once

#include "cpugen/device_ops.h"

#include <map>

namespace mekc::cpugen::warps {

/// A value that is not taken apart further.
struct Symbol {
  const Value* value = nullptr; ///< Null if it counts turns.
  bool varies = false;          ///< From thread to thread.
  /// A bit for each axis of the block along which all threads have different values.
  unsigned distinct_axes = 0;
  const Loop* loop = nullptr; ///< The innermost one in whose turns it may change.
  bool counts_turns = false;
  bool is_block_size = false;

  bool is_pointer() const { return value && value->getType()->isPointerTy(); }
};

using SymbolId = unsigned;
using Product = std::vector<SymbolId>; ///< Sorted.
/// With a coefficient for each product. Widths and wrapping are ignored.
using Polynomial = std::map<Product, std::int64_t>;

/// The coefficient of a pointer, which keeps it apart from those of indices.
constexpr std::int64_t object_spacing = 1 << 24;

/// Parameters and constants do not change, and nor as a rule does the pointer to an array.
bool keeps_its_value(const LoadInst& load);

/// Adds `factor` times `term` to `sum`.
void add(Polynomial& sum, const Polynomial& term, std::int64_t factor = 1);

class Polynomials {
public:
  Polynomials(Function& function, const DominatorTree& dominators, const LoopInfo& loops);

  Polynomial of(const Value* value);
  const Symbol& operator[](SymbolId id) const { return symbols_[id]; }
  bool varies(const Product& product) const;
  bool changes_in_loop(const Product& product) const;
  unsigned distinct_axes(const Polynomial& polynomial) const;

private:
  std::optional<Polynomial> expand(const Value* value);
  std::optional<Polynomial> expand_induction(const PHINode& phi);
  Polynomial opaque(const Value* value);
  Polynomial loaded(const LoadInst& load);
  SymbolId define(Symbol symbol);

  const DataLayout& layout_;
  const LoopInfo& loops_;
  DenseSet<const Value*> varying_;
  std::vector<Symbol> symbols_;
  DenseMap<const void*, SymbolId> named_; ///< By value, or by loop for the count of its turns.
  std::map<Polynomial, SymbolId> loaded_; ///< By address.
  MapVector<const Value*, Polynomial> known_;
};

} // namespace mekc::cpugen::warps
