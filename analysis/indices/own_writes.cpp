#include "analysis/indices/own_writes.h"

#include <llvm/ADT/PostOrderIterator.h>

namespace mekc::analysis {
namespace {

/// Each further stride triples the ways in which two indices can be equal.
constexpr std::size_t max_strides = 3;

/// Takes as many multiples of `divisor` out of `rest` as its leading term allows.
Polynomial take_multiples(Polynomial& rest, const Polynomial& divisor) {
  Polynomial lead, quotient, left_over;
  lead.add(divisor.terms().rbegin()->first, divisor.terms().rbegin()->second);
  while (!rest.is_zero()) {
    Polynomial term;
    term.add(rest.terms().rbegin()->first, rest.terms().rbegin()->second);
    if (const std::optional<Polynomial> step = term.divided_by(lead)) {
      quotient = quotient + *step;
      rest = rest - *step * divisor;
    } else {
      left_over = left_over + term;
      rest = rest - term;
    }
  }
  rest = left_over;
  return quotient;
}

isl::set renamed(const isl::set& set, const std::string& from, const std::string& to) {
  const int index = isl_set_find_dim_by_name(set.get(), isl_dim_param, from.c_str());
  if (index < 0) return set;
  return isl::manage(
      isl_set_set_dim_id(set.copy(), isl_dim_param, index, isl::id(set.ctx(), to).release()));
}

} // namespace

OwnWrites::OwnWrites(KernelContext& kernel, Evaluator& evaluator,
                     std::vector<const MemoryOperation*> writes)
    : kernel_(kernel), evaluator_(evaluator), writes_(std::move(writes)) {
  for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&kernel.function))
    ranks_.emplace(block, ranks_.size());
}

Value OwnWrites::address_of(const MemoryOperation& operation) {
  return evaluator_.address(*operation.pointer, nullptr, *operation.instruction->getParent());
}

/// Whether they execute in this order, if both do in the same turn of all loops around both.
bool OwnWrites::comes_first(const llvm::Instruction& first, const llvm::Instruction& second) const {
  if (first.getParent() == second.getParent()) return first.comesBefore(&second);
  // The body of a loop may be ranked after its exit, but its header never is.
  const auto rank = [&](const llvm::Instruction& own, const llvm::Instruction& other) {
    const llvm::BasicBlock* block = own.getParent();
    for (const llvm::Loop* loop = kernel_.loops.getLoopFor(block); loop && !loop->contains(&other);
         loop = loop->getParentLoop())
      block = loop->getHeader();
    return ranks_.at(block);
  };
  return rank(first, second) < rank(second, first);
}

Symbol OwnWrites::counter_of(const llvm::Loop& loop) {
  const std::set<Symbol> around = evaluator_.counters_around(*loop.getHeader());
  return *llvm::find_if(around,
                        [&](Symbol counter) { return kernel_.symbols[counter].loop == &loop; });
}

/// The turn in which the write happens, as opposed to that of the read.
Symbol OwnWrites::writers_counter(const llvm::Loop& loop) {
  const auto [entry, is_new] = writers_counters_.try_emplace(&loop);
  if (is_new) entry->second = kernel_.symbols.add(kernel_.symbols[counter_of(loop)]);
  return entry->second;
}

/// The loops around a write, from the innermost, of which any turn may be chosen. In the others
/// isl does not see how everything follows from the counter, so the reader must share their turn.
std::optional<std::vector<const llvm::Loop*>>
OwnWrites::free_loops(const Piece& write, const llvm::BasicBlock& block,
                      const llvm::BasicBlock& reader) {
  const Symbols& symbols = kernel_.symbols;
  std::set<Symbol> used = kernel_.constraints.involved(write.where), tied;
  used.merge(write.value.symbols());
  for (const Symbol symbol : used)
    for (const Symbol source : symbols.sources_of(symbol)) {
      const SymbolInfo& info = symbols[source];
      if (info.kind == SymbolKind::opaque ||
          (info.kind == SymbolKind::counter && !info.loop->contains(&block)))
        return std::nullopt;
      if (source != symbol) tied.insert(source);
    }

  std::vector<const llvm::Loop*> loops;
  for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&block); loop;
       loop = loop->getParentLoop()) {
    const Symbol counter = counter_of(*loop);
    if (tied.contains(counter) || symbols[counter].step != Integer(1))
      return loop->contains(&reader) ? std::optional(loops) : std::nullopt;
    loops.push_back(loop);
  }
  return loops;
}

/// Some of the turns in which a sum of counters with launch-time strides is zero: those in which
/// the multiples of each stride cancel, perhaps after a carry.
std::optional<isl::set> OwnWrites::where_zero(const Polynomial& difference) {
  LinearForm form = kernel_.symbols.linear_form(difference);
  std::map<Polynomial, Polynomial> by_stride;
  for (const auto& [variable, coefficient] : form.coefficients) {
    const SymbolInfo& info = kernel_.symbols[variable];
    if (info.kind != SymbolKind::counter || info.step != Integer(1)) return std::nullopt;
    Polynomial& multiple = by_stride[coefficient.primitive()];
    multiple = multiple + Polynomial(variable) * coefficient.content();
  }
  if (by_stride.size() > max_strides) return std::nullopt;
  std::vector<std::pair<Polynomial, Polynomial>> parts(by_stride.begin(), by_stride.end());
  std::ranges::sort(parts, std::greater(), [](const auto& part) {
    const Monomial& lead = part.first.terms().rbegin()->first;
    return std::tuple(lead.size(), lead, part.first.terms());
  });
  for (auto& [stride, multiple] : parts)
    multiple = multiple + take_multiples(form.constant, stride);
  if (!form.constant.is_zero()) return std::nullopt;

  Constraints& sets = kernel_.constraints;
  const auto cancel = [&](auto& self, std::size_t level, const Polynomial& carried) -> isl::set {
    if (level == parts.size()) return sets.everything();
    const Polynomial multiple = parts[level].second + carried;
    isl::set ways = sets.equal(multiple, {}).intersect(self(self, level + 1, {}));
    if (level + 1 == parts.size()) return ways;
    // Offsets are in bytes, so a carry is as large as an element.
    const Integer unit = parts[level].second.content();
    if (const auto ratio = parts[level].first.divided_by(parts[level + 1].first))
      for (const Integer carry : {unit, -unit})
        ways = ways.unite(
            sets.equal(multiple, carry).intersect(self(self, level + 1, *ratio * carry)));
    return ways;
  };
  return cancel(cancel, 0, {});
}

/// Executions of the read before which this piece of the write has stored at `offset`.
std::optional<isl::set> OwnWrites::written_before(const MemoryOperation& write, Piece written,
                                                  const MemoryOperation& read,
                                                  const Polynomial& offset) {
  Constraints& sets = kernel_.constraints;
  const llvm::BasicBlock &block = *write.instruction->getParent(),
                         &reader = *read.instruction->getParent();
  const auto loops = free_loops(written, block, reader);
  if (!loops) return std::nullopt;
  const bool is_ahead = comes_first(*write.instruction, *read.instruction);
  const auto is_shared = [&](const llvm::Loop* loop) { return loop->contains(&reader); };
  if (!is_ahead && llvm::none_of(*loops, is_shared)) return std::nullopt;

  for (const llvm::Loop* loop : *loops)
    written.value = written.value.substituted(counter_of(*loop), writers_counter(*loop));
  const std::optional<isl::set> meets = where_zero(offset - written.value);
  if (!meets) return std::nullopt;

  isl::set is_earlier = is_ahead ? sets.everything() : sets.nothing();
  std::set<Symbol> chosen;
  for (const llvm::Loop* loop : *loops) {
    const Symbol now = counter_of(*loop), then = writers_counter(*loop);
    written.where = renamed(written.where, kernel_.symbols[now].name, kernel_.symbols[then].name);
    chosen.insert(then);
    if (is_shared(loop))
      is_earlier = sets.less(then, now).unite(sets.equal(then, now).intersect(is_earlier));
  }
  return sets.project_out(written.where.intersect(*meets).intersect(is_earlier),
                          [&](Symbol symbol) { return chosen.contains(symbol); });
}

std::optional<std::vector<const MemoryOperation*>>
OwnWrites::covering(const MemoryOperation& read) {
  std::vector<const MemoryOperation*> candidates, used;
  llvm::copy_if(writes_, std::back_inserter(candidates), [&](const MemoryOperation* write) {
    return write->buffer == read.buffer && write->access.width >= read.access.width;
  });
  if (candidates.empty()) return std::nullopt;
  // The latest write before a read is the likeliest to cover it.
  const auto distance = [&](const MemoryOperation* write) {
    return read.access.id - write->access.id;
  };
  std::ranges::sort(candidates, {}, distance);

  const isl::set executions = evaluator_.domain(*read.instruction->getParent()).set;
  for (const Piece& piece : address_of(read).pieces) {
    if (piece.buffer != read.buffer) return std::nullopt;
    isl::set uncovered = executions.intersect(piece.where);
    const auto covers_the_rest = [&](const MemoryOperation* write) {
      const Region domain = evaluator_.domain(*write->instruction->getParent());
      const Value address = address_of(*write);
      if (!domain.facts.exact || !address.facts.exact) return false;
      return llvm::any_of(address.pieces, [&](Piece written) {
        if (written.buffer != read.buffer) return false;
        written.where = written.where.intersect(domain.set);
        const auto covered = written_before(*write, std::move(written), read, piece.value);
        if (!covered || uncovered.is_disjoint(*covered)) return false;
        used.push_back(write);
        uncovered = kernel_.constraints
                        .prune(uncovered.subtract(*covered), kernel_.constraints.everything())
                        .coalesce();
        return uncovered.is_empty();
      });
    };
    if (llvm::none_of(candidates, covers_the_rest)) return std::nullopt;
  }
  return used;
}

} // namespace mekc::analysis
