// Writes down the pairs of accesses of which only a launch can tell whether they are an exchange.
// runtime/cpu_image/exchange_format.h describes the result.
#pragma once

#include "cpugen/warps/flat_tiles.h"
#include "runtime/cpu_image/exchange_format.h"

#include <set>

namespace mekc::cpugen::warps {

class LaunchTest {
public:
  LaunchTest(Function& kernel, const DominatorTree& dominators, const LoopInfo& loops,
             Conflicts& conflicts);

  /// For two accesses between which `Conflicts` expects no exchange. False if a launch could not
  /// confirm that either.
  bool add(const Access& earlier, const Access& later, bool across_turns);

  /// A `format::ExchangeTest`, or null if no launch can have an exchange.
  Constant* write();

private:
  using Pointers = std::pair<std::uint32_t, std::uint32_t>;
  struct Pairs {
    std::set<format::AccessPair> listed;
    bool is_complete = true;
  };

  bool add_within_array(const Access& earlier, const Access& later, bool across_turns);
  const std::optional<FlatAccess>& flat_form(const Access& access);
  bool list(Pointers pointers, const Access& earlier, const Access& later, bool across_turns);
  bool depends_on_data(const Access& x, const Access& y, bool across_turns);

  bool is_launch_value(const Value* value);
  bool is_constant(SymbolId id);
  Product variable_part(const Product& product);
  std::uint32_t constant_for(SymbolId id);
  std::uint32_t variable_for(const Product& product);
  bool is_index(std::uint32_t variable) const;
  format::Slice terms_for(const Polynomial& polynomial);
  std::uint32_t entry_for(const Access& access);
  format::Slice guards_for(const BasicBlock& block);
  void add_guards(const Value* condition, bool holds, const Loop* repeated);
  void add_guard(Polynomial sum, format::Guard guard, const Loop* repeated);
  Function* write_constants();

  Function& kernel_;
  const DominatorTree& dominators_;
  const LoopInfo& loops_;
  Conflicts& conflicts_;
  Polynomials& polynomials_;

  bool has_updates_ = false, has_copies_ = false;
  DenseMap<const Value*, bool> launch_values_;
  SetVector<const Value*> constants_;
  std::map<Product, std::uint32_t> variable_numbers_;
  std::map<const Access*, std::optional<FlatAccess>> flat_forms_;
  DenseMap<const Access*, std::uint32_t> access_numbers_;
  DenseMap<const BasicBlock*, format::Slice> block_guards_;
  std::vector<format::Variable> variables_;
  std::vector<format::Term> terms_;
  std::vector<format::Guard> guards_;
  std::vector<format::GuardedAccess> accesses_;
  std::map<Pointers, Pairs> pairs_;
};

} // namespace mekc::cpugen::warps
