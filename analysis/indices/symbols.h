// The symbols that a kernel's indices are written in. A launch value is fixed for one partition of
// one launch. Any other symbol is a variable, and no term of an index has two of those.
#pragma once

#include "analysis/indices/polynomial.h"
#include "analysis/model/model.h"

#include <array>
#include <deque>
#include <map>

namespace llvm {
class Loop;
class Value;
} // namespace llvm

namespace mekc::analysis {

struct Interval {
  /// Stands for "no bound": far beyond any 64-bit value.
  static constexpr Integer infinity = two_to(100);
  static Interval of_type(unsigned bits, bool is_signed);

  Integer lowest = -infinity, highest = infinity;
  bool contains(const Interval& other) const {
    return lowest <= other.lowest && other.highest <= highest;
  }
};

enum class SymbolKind {
  launch_value,
  block,         ///< `blockIdx` on one axis.
  thread,        ///< `threadIdx`.
  global_thread, ///< `blockIdx * blockDim + threadIdx`.
  counter,       ///< The iterations that a loop has completed.
  quotient,      ///< `dividend / divisor`, rounded down.
  scaled,        ///< `base * factor`, which isl cannot express as a product.
  opaque,        ///< Known only by its bounds.
};

struct SymbolInfo {
  SymbolKind kind = SymbolKind::opaque;
  std::string name;
  Interval range;
  unsigned axis = 0;
  /// In isl the symbol stands for `step` times itself. That keeps `i + k * stride < n` affine; that
  /// it is a multiple of the step is kept outside. Steps are assumed to be positive.
  Polynomial step = Integer(1);
  const llvm::Loop* loop = nullptr;    ///< The innermost loop in which it changes.
  const llvm::Value* origin = nullptr; ///< What an opaque symbol stands for.
  bool is_tight = false; ///< It comes close to both its bounds, so they cost little precision.
  Polynomial dividend, divisor;
  Symbol base{};
  Polynomial factor;
  /// For a loaded integer that all threads share, its value as a launch value, and how far off
  /// that may be.
  std::optional<Polynomial> shared_value;
  Polynomial shared_spread;
  /// For an entry of an index list, the access that reads it.
  std::optional<unsigned> list_read;
  /// The accesses with a lower id than this include all the reads that a launch value rests on.
  unsigned after_access = 0;
  LaunchValue definition;

  bool is_grid_index() const {
    return kind == SymbolKind::block || kind == SymbolKind::thread ||
           kind == SymbolKind::global_thread;
  }
};

/// The symbols of one axis of the grid.
struct Axis {
  Symbol block{}, thread{}, global_thread{};
  Symbol block_size{}, grid_size{};
  Symbol first_block{}, end_block{}, first_thread{}, end_thread{};
};

/// A polynomial as `constant + Σ coefficient × variable`, with launch-time coefficients.
struct LinearForm {
  std::map<Symbol, Polynomial> coefficients;
  Polynomial constant;
};

/// The factor with which a sum that has these `coefficients` contains the variables of `part`.
std::optional<Polynomial> share_of(const LinearForm& part,
                                   const std::map<Symbol, Polynomial>& coefficients);

class Symbols {
public:
  Symbols();

  const SymbolInfo& operator[](Symbol symbol) const { return all_[static_cast<unsigned>(symbol)]; }
  Symbol named(const std::string& name) const { return by_name_.at(name); }
  const std::array<Axis, 3>& axes() const { return axes_; }

  Symbol add(SymbolInfo info);
  /// The same operation on the same operands gives the same symbol.
  Symbol launch_value(const std::string& operation, const std::vector<Polynomial>& operands,
                      Interval range, const std::string& name = {}, unsigned after_access = 0);
  /// A single symbol for a product of launch values.
  Symbol product(const Monomial& factors);
  Symbol scaled(Symbol base, const Polynomial& factor);
  std::optional<Symbol> find_quotient(const Polynomial& dividend, const Polynomial& divisor) const;

  bool is_variable(Symbol symbol) const { return (*this)[symbol].kind != SymbolKind::launch_value; }
  bool is_uniform(const Polynomial& value) const;
  bool mentions(const Polynomial& value, SymbolKind kind) const;
  /// The variables in `value`, and those that they are computed from.
  std::set<Symbol> sources_of(const Polynomial& value) const;
  Interval range_of(const Polynomial& value) const;
  /// Writes `blockIdx * blockDim` as a global thread index less `threadIdx`.
  LinearForm linear_form(const Polynomial& value) const;
  /// The least and greatest value over a partition, if it depends on nothing but the thread.
  std::optional<std::pair<Polynomial, Polynomial>> partition_bounds(const Polynomial& value);

  Formula formula(const Polynomial& uniform);
  /// The definitions of all launch values, each after those that it uses.
  std::vector<LaunchValue> launch_values() const;

private:
  std::string unique_name(const std::string& wish) const;

  std::deque<SymbolInfo> all_;
  std::map<std::string, Symbol> by_name_;
  std::map<std::pair<std::string, std::vector<Polynomial>>, Symbol> by_definition_;
  std::map<std::pair<Symbol, Polynomial>, Symbol> scaled_;
  std::map<std::pair<Polynomial, Polynomial>, Symbol> quotients_;
  std::array<Axis, 3> axes_;
};

} // namespace mekc::analysis
