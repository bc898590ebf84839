// Reads a prepared kernel's integers, addresses and control flow as polynomials and isl sets.
//
// A polynomial stands for its value modulo 2^bits, so adding and multiplying need no assumption.
// Comparing, widening and dividing need the true value, and record that it must not have wrapped.
//
// The members are defined by topic, in the evaluate_*.cpp files.
#pragma once

#include "analysis/effects/pointers.h"
#include "analysis/indices/constraints.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Operator.h>

namespace mekc::analysis {

struct ExitTest;

/// A range that a polynomial must stay within, wherever the kernel makes use of it.
struct Requirement {
  Polynomial value;
  Interval range;
  isl::set where;
  const llvm::Value* origin = nullptr;
};

/// A requirement, and the block whose executions make use of it. Null stands for every thread.
using Obligation = std::pair<unsigned, const llvm::BasicBlock*>;

/// What a result rests on.
struct Facts {
  std::set<unsigned> requirements; ///< Not yet tied to a block.
  std::set<Obligation> obligations;
  bool exact = true;          ///< Nothing was over-approximated.
  bool reads_data = false;    ///< It depends on an integer from global memory.
  bool reads_setting = false; ///< That integer is the same for all threads, or in constant memory.
  bool may_wrap = false;      ///< An unsigned value is followed on both sides of zero.

  void merge(const Facts& other);
};

/// The buffer of a pointer to memory that no model describes, such as a local variable.
inline constexpr unsigned not_global = ~0U;

struct Piece {
  isl::set where;
  Polynomial value; ///< For a pointer, bytes from the start of its buffer.
  std::optional<unsigned> buffer;
};

/// Every execution lies in at least one piece. A pointer piece without a buffer may be anywhere.
struct Value {
  std::vector<Piece> pieces;
  Facts facts;
};

struct Region {
  isl::set set;
  Facts facts;
};

/// What all evaluations of one kernel share.
struct KernelContext {
  KernelContext(llvm::Function& function, const Pointers& pointers, isl::ctx context)
      : function(function), pointers(pointers), dominators(function), loops(dominators),
        constraints(context, symbols) {}

  const llvm::Function& function;
  const Pointers& pointers;
  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  Symbols symbols;
  Constraints constraints;
  /// The access id of each load that reads one known buffer.
  std::map<const llvm::Value*, unsigned> reads;
  std::set<unsigned> accessed; ///< The buffers that are read or written.
};

/// How closely an evaluation follows a kernel.
enum class Detail {
  full,
  coarse, ///< Without the guards inside the kernel, and with few pieces. It costs far less.
  /// As if no unsigned value wrapped, with loops in stages, and with lanes and ranks as functions
  /// of the thread. That is not safe, and serves only to count work.
  typical,
};

class Evaluator {
public:
  /// With `use_data`, a loaded integer is bounded by the range that its read finds at launch. What
  /// a `distrusted` instruction computes or compares is treated as unknown.
  Evaluator(KernelContext& kernel, Detail detail, bool use_data,
            std::set<const llvm::Value*> distrusted);

  /// The bytes at `pointer`, or with a `length` any of that many, as used in `block`.
  Value address(const llvm::Value& pointer, const llvm::Value* length,
                const llvm::BasicBlock& block);
  /// The part of a piece of an address that lies in a buffer.
  isl::set within_buffer(const Piece& piece, unsigned buffer);
  /// The threads and iterations that execute a block.
  Region domain(const llvm::BasicBlock& block);
  /// The counters of the loops that a block lies in, or the powers of those in stages.
  std::set<Symbol> counters_around(const llvm::BasicBlock& block);
  /// For counts of work: limits on a loop that its domain does not show.
  isl::set likely_iterations(const llvm::Loop& loop);
  /// With `Detail::typical`, the launch value that runs through the stages of a loop which scales a
  /// stride or halves a range. It takes the place of the loop's counter.
  std::optional<Symbol> stage_of(const llvm::Loop& loop);
  const Value& value(const llvm::Value& subject);
  const Requirement& requirement(unsigned index) const { return requirements_[index]; }

private:
  using Combine = llvm::function_ref<std::vector<Piece>(const Piece&, const Piece&)>;

  // Values.
  Value compute(const llvm::Value& subject);
  Value compute_pointer(const llvm::Value& subject);
  Value chosen_pointer(const llvm::LoadInst& load);
  std::optional<Value> linked_induction(const llvm::PHINode& phi, const llvm::Loop& loop);
  std::optional<Value> idle_clamp(const llvm::SelectInst& select);
  Value compute_operation(const llvm::Instruction& instruction);
  Value compute_call(const llvm::CallBase& call);
  Value compute_load(const llvm::LoadInst& load);
  Value argument(const llvm::Value& subject, ArgumentField field, const std::string& name);
  Value element_offset(const llvm::GEPOperator& address);
  std::optional<Polynomial> pointer_distance(const Piece& to, const Piece& from);
  Value pointer_difference(const llvm::Value& to, const llvm::Value& from,
                           const llvm::Value& subject);
  Value exactly(Polynomial polynomial) const;
  Value unknown(const llvm::Value& subject);
  Value unknown(const llvm::Value& origin, Interval range);
  Value combine(const Value& a, const Value& b, const llvm::Value& subject, Combine combine_pieces);
  Value add(const Value& a, const Value& b, const llvm::Value& subject, Integer sign = 1);
  Value multiply(const Value& a, const Value& b, const llvm::Value& subject);
  Value extreme(const Value& a, const Value& b, const llvm::Value& subject, bool greatest);
  Value interpret(const Value& operand, unsigned bits, bool is_signed, const llvm::Value& user);
  Value operand(const llvm::User& user, unsigned index, bool is_signed);
  std::optional<Polynomial> as_uniform(const Polynomial& polynomial, Facts& facts,
                                       const llvm::Value& user);
  void require(Facts& facts, const Piece& piece, Interval range, const llvm::Value& origin);
  void oblige(Facts& facts, const llvm::BasicBlock& block) const;
  void prune(Value& value, const llvm::Value& subject);
  const llvm::Loop* loop_of(const llvm::Value& subject) const;

  // Division and bits.
  Value divide(const llvm::Instruction& instruction, bool is_signed, bool wants_remainder);
  Value shift(const llvm::Instruction& instruction);
  Value bitwise(const llvm::Instruction& instruction);
  Value mask(const Value& subject, const Polynomial& bits, const llvm::Instruction& instruction);
  std::optional<Value> fold_uniform(const llvm::Instruction& instruction, const char* operation,
                                    bool is_signed);
  Value with_flat_thread(const Value& dividend, const llvm::Value& origin);
  std::optional<Piece> quotient_of_digits(const Piece& dividend, const Polynomial& divisor);
  Piece floor_quotient(const Piece& dividend, const Polynomial& divisor);
  Value bounded_by(const llvm::Value& origin, const Polynomial& lowest, const Polynomial& highest,
                   bool is_tight = false);
  std::optional<Value> proportion(const Value& dividend, const Polynomial& divisor,
                                  const llvm::Value& origin);
  bool is_followable(const Value& dividend);

  // Floating point.
  struct RealTrace {
    Facts facts;
    unsigned steps = 0;
    bool varies = false;         ///< From thread to thread.
    bool is_approximate = false; ///< Its range may be more than a point even so.
  };
  std::optional<Polynomial> real_range(const llvm::Value& number, RealTrace& trace);
  Value from_real(const llvm::Instruction& conversion);
  Region compare_floats(const llvm::FCmpInst& comparison, bool outcome);

  // Control flow.
  Region condition(const llvm::Value& test, bool outcome);
  Region compute_condition(const llvm::Value& test, bool outcome);
  Region compare(const llvm::ICmpInst& comparison, bool outcome);
  bool wraps_past(const Piece& index, const Piece& limit, const llvm::ICmpInst& comparison,
                  Facts& facts);
  Region unconstrained() const;
  /// Like `domain`, but without limits on how often the loops around the block repeat.
  const Region& reach(const llvm::BasicBlock& block);
  Region compute_reach(const llvm::BasicBlock& block);
  Region with_limit(Region guards, const Region& limit, const llvm::Loop& loop);
  Region edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to);
  Value choose(const std::vector<std::pair<Region, Value>>& choices, const llvm::Value& subject);
  Value join(const llvm::PHINode& phi);

  // Loops.
  struct Counter {
    Symbol symbol{};
    Facts facts;
  };
  const Counter& counter(const llvm::Loop& loop);
  Value induction(const llvm::PHINode& phi, const llvm::Loop& loop);
  Value geometric_induction(const llvm::PHINode& phi, const llvm::Loop& loop);
  isl::set repeats_given(const llvm::Loop& loop, const isl::set& repeats, const isl::set& entered);
  const Region& iterations(const llvm::Loop& loop);
  bool changes_in(Symbol symbol, const llvm::Loop& loop) const;

  // Counts of work.
  struct Stages {
    Symbol power{};
    Integer factor = 0;
  };
  std::optional<Stages> find_stages(const llvm::Loop& loop);
  Value as_stride(const llvm::Value& subject);
  std::optional<std::pair<Polynomial, Polynomial>> ends_of(const Value& subject);
  std::optional<Polynomial> greatest_power(const llvm::Value& first, bool grows,
                                           const ExitTest* test);
  std::optional<Value> staged_stride(const llvm::PHINode& phi, const llvm::Loop& loop);
  /// The outermost loop in stages that an edge leaves. Its power means nothing after that.
  const llvm::Loop* stages_left(const llvm::BasicBlock& from, const llvm::BasicBlock& to);
  isl::set likely_strides(const llvm::Loop& loop);
  Polynomial thread_rank() const;

  // Updates of a loop's variables. What they add must not change in `scope`, which holds the loop.
  struct Update {
    const llvm::Value* base = nullptr; ///< In the end, a variable of the loop or an invariant.
    Value sum;
    /// Tests that do not change in the loop, and the outcomes that this update needs.
    std::vector<std::pair<const llvm::Value*, bool>> guards;
  };
  bool is_fixed_in(const llvm::Value& part, const llvm::Loop& scope);
  std::optional<Value> trip_count(const llvm::Loop& loop, const llvm::Loop& scope);
  bool step_back(Update update, const llvm::PHINode& phi, const llvm::Loop& scope,
                 std::vector<Update>& earlier);
  std::vector<Update> updates(const llvm::PHINode& phi, const llvm::Loop& loop,
                              const llvm::Loop& scope);
  std::optional<Value> increment(const llvm::PHINode& phi, const llvm::Loop& loop,
                                 const llvm::Loop& scope);
  Value progression(const llvm::PHINode& phi, const llvm::Loop& loop, Value step);
  std::optional<Value> guarded_induction(const llvm::PHINode& phi, const llvm::Loop& loop);
  std::optional<Value> uneven_induction(const llvm::PHINode& phi, const llvm::Loop& loop);
  std::optional<Value> copied_induction(const llvm::PHINode& phi, const llvm::Loop& loop);

  KernelContext& kernel_;
  Symbols& symbols_;
  Constraints& sets_;
  Detail detail_;
  unsigned max_pieces_; ///< More cost more than their precision is worth.
  bool use_data_;
  std::set<const llvm::Value*> distrusted_;
  unsigned depth_ = 0;
  std::deque<Requirement> requirements_;
  std::map<const llvm::Value*, Value> values_;
  std::map<Polynomial, Symbol> flat_threads_;
  /// A piece's buffer may be a key of this. It then is whichever lies at that offset in a table.
  std::map<unsigned, std::optional<Polynomial>> table_offsets_;
  /// Those that may start elsewhere in each turn of a loop, so that equal offsets prove nothing.
  std::set<unsigned> moving_buffers_;
  std::map<std::pair<const llvm::Value*, bool>, Region> conditions_;
  std::map<const llvm::BasicBlock*, Region> reaches_, domains_;
  std::map<const llvm::Loop*, Counter> counters_;
  std::map<const llvm::Loop*, Region> iterations_;
  std::map<const llvm::Loop*, std::optional<Stages>> stages_;
};

/// More disjuncts than this cost more than their precision is worth.
inline constexpr unsigned max_disjuncts = 8;
/// Longer chains of operations are hashes, not indices.
inline constexpr unsigned max_depth = 150;

unsigned bits_of(const llvm::Value& value);
/// Whether an index multiplies a variable by a constant that is meant to overflow.
bool looks_like_hash(const Value& value);

} // namespace mekc::analysis
