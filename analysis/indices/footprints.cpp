#include "analysis/indices/footprints.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/indices/evaluator.h"
#include "analysis/indices/images.h"
#include "analysis/indices/isl_context.h"
#include "analysis/indices/own_writes.h"
#include "analysis/model/words.h"
#include "analysis/remarks/culprits.h"
#include "analysis/work/work.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

namespace mekc::analysis {
namespace {

/// In isl's operations. Spending all of it takes a few seconds.
constexpr unsigned long budget = 2'500'000, head_start = 400'000, coarse_budget = 1'000'000,
                        work_budget = 250'000, own_writes_budget = 600'000;
constexpr unsigned max_rounds = 4;
/// Checks allow a little less than a 64-bit type does, so that their limits fit in one.
constexpr Integer widest_check = two_to(62);

/// Whether every byte of the access is overwritten whenever it executes.
bool always_lands(const MemoryOperation& operation) {
  if (!operation.only_buffer || operation.access.kind != mekong::AccessKind::write) return false;
  const auto* call = llvm::dyn_cast<llvm::CallBase>(operation.instruction);
  if (call && call->isInlineAsm()) return effect_of_ptx(*call).always_stores;
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(operation.instruction);
  if (!store) return llvm::isa<llvm::MemSetInst>(operation.instruction);
  // Padding and undefined values need not be stored at all.
  const llvm::Value* stored = store->getValueOperand();
  return !stored->getType()->isAggregateType() && !llvm::isa<llvm::UndefValue>(stored);
}

bool has_plain_loops(const KernelContext& context) {
  llvm::ReversePostOrderTraversal<const llvm::Function*> order(&context.function);
  return !llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, context.loops) &&
         llvm::all_of(context.loops.getLoopsInPreorder(),
                      [](const llvm::Loop* loop) { return loop->isLoopSimplifyForm(); });
}

/// One reading of the kernel, with or without the ranges of its data.
class Pass {
public:
  Pass(KernelContext& context, Kernel& kernel, Detail detail, bool use_data)
      : context_(context), kernel_(kernel), detail_(detail), use_data_(use_data),
        images_(context.symbols, context.constraints) {}

  Evaluator& evaluator() { return *evaluator_; }

  /// A guard whose operands have no bound cannot be checked for overflow. Reading the kernel again
  /// without trusting it costs that guard, instead of every access under it.
  void settle(llvm::ArrayRef<MemoryOperation*> operations, IslContext* paced = nullptr) {
    std::set<const llvm::Value*> distrusted;
    for (unsigned round = 0; round < max_rounds; ++round) {
      evaluator_.emplace(context_, detail_, use_data_, distrusted);
      checks_.clear();
      const std::size_t before = distrusted.size();
      for (const auto [index, operation] : llvm::enumerate(operations)) {
        // A kernel that spends at many times the rate that it can afford is given up early.
        if (paced && round == 0)
          paced->allow(head_start + (budget - head_start) * (index + 1) / operations.size());
        for (const Obligation& obligation : obligations_of(facts_of(*operation)))
          if (!check_of(obligation, UINT_MAX))
            distrusted.insert(evaluator_->requirement(obligation.first).origin);
      }
      if (distrusted.size() == before) return;
    }
  }

  /// Whether the ranges of the data could improve on this pass's bound.
  bool wants_data(const MemoryOperation& operation, bool is_bounded) {
    return address_of(operation).facts.reads_data || facts_of(operation).reads_setting ||
           (!is_bounded && !context_.reads.empty());
  }

  std::optional<Bound> bound(const MemoryOperation& operation) {
    const Region domain = evaluator_->domain(*operation.instruction->getParent());
    const Facts facts = facts_of(operation);
    const bool is_read = operation.access.kind == mekong::AccessKind::read;
    // The entries of a table of pointers share their images.
    const std::string& name = context_.pointers.buffers()[operation.buffer].name;
    Bound result;
    for (const Piece& piece : address_of(operation).pieces) {
      const isl::set region =
          domain.set.intersect(evaluator_->within_buffer(piece, operation.buffer));
      if (region.is_empty()) continue;
      if (!piece.buffer) return std::nullopt;
      const auto images = images_.find({.index = piece.value,
                                        .region = region,
                                        .purpose = is_read ? Purpose::read : Purpose::write,
                                        .certain = facts.exact && always_lands(operation),
                                        .exact = facts.exact,
                                        .access = operation.access.id,
                                        .name = isl_name(name.substr(0, name.find('[')))});
      if (!images) return std::nullopt;
      llvm::append_range(result.images, *images);
    }

    std::set<unsigned> assumes;
    for (const Obligation& obligation : obligations_of(facts)) {
      const std::optional<Assumption>& check = check_of(obligation, operation.access.id);
      if (!check) return std::nullopt;
      if (!check->values.empty()) assumes.insert(record(*check));
    }
    result.assumes.assign(assumes.begin(), assumes.end());
    return result;
  }

private:
  Value address_of(const MemoryOperation& operation) {
    return evaluator_->address(*operation.pointer, operation.length,
                               *operation.instruction->getParent());
  }

  Facts facts_of(const MemoryOperation& operation) {
    Facts facts = address_of(operation).facts;
    facts.merge(evaluator_->domain(*operation.instruction->getParent()).facts);
    return facts;
  }

  /// A check covers the executions of its block only if that block's own obligations are met.
  std::vector<Obligation> obligations_of(const Facts& facts) {
    std::set<Obligation> all = facts.obligations;
    std::vector<Obligation> pending(all.begin(), all.end());
    std::set<const llvm::BasicBlock*> seen{nullptr};
    while (!pending.empty()) {
      const llvm::BasicBlock* block = pending.back().second;
      pending.pop_back();
      if (!seen.insert(block).second) continue;
      for (const Obligation& more : evaluator_->domain(*block).facts.obligations)
        if (all.insert(more).second) pending.push_back(more);
    }
    // Addresses differ from run to run, and the model must not.
    std::vector<Obligation> ordered(all.begin(), all.end());
    llvm::sort(ordered, [](const Obligation& a, const Obligation& b) {
      const auto rank = [](const Obligation& entry) {
        return std::pair(entry.first, entry.second ? entry.second->getNumber() + 1 : 0);
      };
      return rank(a) < rank(b);
    });
    return ordered;
  }

  /// Nothing if the value has no bound.
  const std::optional<Assumption>& check_of(const Obligation& obligation, unsigned access) {
    const Requirement& requirement = evaluator_->requirement(obligation.first);
    // Neighbours such as `i - 1` and `i + 1` share a check, with the constant in its limits.
    Integer shift = requirement.value.constant_term();
    if (magnitude(shift) > two_to(20)) shift = 0;
    const Polynomial value = requirement.value - shift;
    const Interval limits{std::max(requirement.range.lowest - shift, -widest_check),
                          std::min(requirement.range.highest - shift, widest_check)};

    const auto [entry, is_new] =
        checks_.try_emplace({obligation, use_data_ ? access : UINT_MAX}, std::nullopt);
    if (!is_new) return entry->second;
    Region region{context_.constraints.everything(), {}};
    if (obligation.second) {
      region = evaluator_->domain(*obligation.second);
      region.set = region.set.intersect(requirement.where);
    }
    if (const auto values = images_.find({.index = value,
                                          .region = region.set,
                                          .purpose = Purpose::range,
                                          .exact = region.facts.exact,
                                          .access = access}))
      entry->second = {*values, static_cast<std::int64_t>(limits.lowest),
                       static_cast<std::int64_t>(limits.highest)};
    return entry->second;
  }

  /// Checks of the same values merge if they differ only near the far ends of a type.
  unsigned record(const Assumption& check) {
    const auto agree = [](std::int64_t a, std::int64_t b) {
      return a == b || (std::min(magnitude(a), magnitude(b)) > two_to(30) &&
                        magnitude(Integer(a) - b) <= two_to(21));
    };
    for (auto [index, known] : llvm::enumerate(kernel_.assumptions)) {
      if (known.values != check.values || !agree(known.lowest, check.lowest) ||
          !agree(known.highest, check.highest))
        continue;
      known.lowest = std::max(known.lowest, check.lowest);
      known.highest = std::min(known.highest, check.highest);
      return index;
    }
    kernel_.assumptions.push_back(check);
    return kernel_.assumptions.size() - 1;
  }

  KernelContext& context_;
  Kernel& kernel_;
  Detail detail_;
  bool use_data_;
  ImageFinder images_;
  std::optional<Evaluator> evaluator_;
  std::map<std::pair<Obligation, unsigned>, std::optional<Assumption>> checks_;
};

/// Both passes over a kernel, at one level of detail.
struct Attempt {
  Attempt(KernelContext& context, Kernel& kernel, Detail detail)
      : blind(context, kernel, detail, false), informed(context, kernel, detail, true) {}

  /// Returns the operations that the budget left unfinished. What was bounded before still holds.
  std::vector<MemoryOperation*> bound(llvm::ArrayRef<MemoryOperation*> operations,
                                      IslContext* paced) {
    std::vector<MemoryOperation*> indirect;
    std::set<const MemoryOperation*> finished;
    try {
      blind.settle(operations, paced);
      for (MemoryOperation* operation : operations) {
        std::vector<Bound>& bounds = operation->access.bounds;
        if (bounds.empty())
          if (const std::optional<Bound> bound = blind.bound(*operation)) {
            bounds.push_back(*bound);
            bounded_blindly.push_back(operation);
          }
        if (blind.wants_data(*operation, !bounds.empty()))
          indirect.push_back(operation);
        else
          finished.insert(operation);
        read_by[operation] = &blind;
      }
      informed.settle(indirect);
      for (MemoryOperation* operation : indirect) {
        if (const std::optional<Bound> bound = informed.bound(*operation)) {
          operation->access.bounds.insert(operation->access.bounds.begin(), *bound);
          read_by[operation] = &informed;
        }
        finished.insert(operation);
      }
    } catch (const isl::exception&) { // NOLINT(bugprone-empty-catch): the result tells.
    }
    std::vector<MemoryOperation*> unfinished;
    llvm::copy_if(operations, std::back_inserter(unfinished),
                  [&](const MemoryOperation* operation) { return !finished.contains(operation); });
    return unfinished;
  }

  Pass blind, informed;
  std::map<const MemoryOperation*, Pass*> read_by;
  std::vector<MemoryOperation*> bounded_blindly; ///< Their last bound is that of the blind pass.
};

/// Whether footprints rest on what a read finds, which the runtime looks up in the read's own.
bool is_consulted(const Access& read, const Kernel& kernel) {
  return read.number == mekong::NumberKind::pointer ||
         llvm::any_of(kernel.launch_values, [&](const LaunchValue& value) {
           return value.operation.ends_with("_read") &&
                  value.operands.front() == std::to_string(read.id);
         });
}

/// Gives a first bound without any image to each read that finds only its thread's own writes.
void excuse_own_reads(KernelContext& context, Attempt& attempt, const Kernel& kernel) {
  std::vector<MemoryOperation*> reads;
  std::vector<const MemoryOperation*> writes;
  for (MemoryOperation* operation : attempt.bounded_blindly) {
    const Access& access = operation->access;
    // A loaded pointer may be another one each time.
    if (operation->length || context.pointers.buffers()[operation->buffer].is_loaded) continue;
    // Where a write is not certain, its bytes are fetched anyway.
    if (llvm::any_of(access.bounds.back().images,
                     [](const Image& image) { return !image.must_write_if.empty(); }))
      writes.push_back(operation);
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(operation->instruction);
    if (load && load->isSimple() && operation->only_buffer && !is_consulted(access, kernel))
      reads.push_back(operation);
  }

  OwnWrites own(context, attempt.blind.evaluator(), std::move(writes));
  try {
    for (MemoryOperation* read : reads) {
      std::optional<std::vector<const MemoryOperation*>> grounds = own.covering(*read);
      if (!grounds) continue;
      grounds->push_back(read);
      std::set<unsigned> assumes;
      for (const MemoryOperation* ground : *grounds) {
        const std::vector<unsigned>& more = ground->access.bounds.back().assumes;
        assumes.insert(more.begin(), more.end());
      }
      read->access.bounds.insert(read->access.bounds.begin(),
                                 {.assumes = {assumes.begin(), assumes.end()}});
    }
  } catch (const isl::exception&) { // NOLINT(bugprone-empty-catch): the rest keep their bounds.
  }
}

/// The launch values that some texts use, directly or not.
std::vector<LaunchValue> used_values(const Symbols& symbols, const std::vector<Formula>& texts) {
  std::set<std::string> used;
  const auto note = [&](llvm::StringRef text) {
    for (const llvm::StringRef word : words_of(text)) used.insert(word.str());
  };
  llvm::for_each(texts, note);
  std::vector<LaunchValue> values = symbols.launch_values();
  for (const LaunchValue& value : llvm::reverse(values))
    if (used.contains(value.name)) llvm::for_each(value.operands, note);
  std::erase_if(values, [&](const LaunchValue& value) { return !used.contains(value.name); });
  return values;
}

std::vector<Formula> texts_of(const Kernel& kernel,
                              const std::vector<MemoryOperation>& operations) {
  std::vector<Formula> texts;
  const auto add = [&](const std::vector<Image>& images) {
    for (const Image& image : images) {
      texts.insert(texts.end(), {image.map, image.offset, image.must_write_if, image.origin});
      llvm::append_range(texts,
                         llvm::concat<const Formula>(image.strides, image.steps, image.divisors,
                                                     image.quotient_strides));
    }
  };
  for (const Assumption& assumption : kernel.assumptions) add(assumption.values);
  for (const MemoryOperation& operation : operations)
    for (const Bound& bound : operation.access.bounds) add(bound.images);
  return texts;
}

std::vector<Formula> texts_of(const Work& work) {
  std::vector<Formula> texts;
  for (const PointCount& count : work.counts) {
    llvm::append_range(texts, count.parameters);
    for (const Inequality& inequality : count.inequalities) {
      llvm::append_range(texts, inequality.coefficients);
      texts.push_back(inequality.constant);
    }
  }
  return texts;
}

void add_work(KernelContext& context, Evaluator* evaluator, Kernel& kernel) {
  kernel.work = count_work(context, evaluator);
  kernel.work.launch_values = used_values(context.symbols, texts_of(kernel.work));
}

} // namespace

void bound_accesses(llvm::Function& function, const Pointers& pointers,
                    std::vector<MemoryOperation>& operations, Kernel& kernel, bool finds_culprits) {
  IslContext isl(budget);
  KernelContext context(function, pointers, isl.get());
  if (!has_plain_loops(context)) return add_work(context, nullptr, kernel);
  std::vector<MemoryOperation*> all;
  for (MemoryOperation& operation : operations) {
    all.push_back(&operation);
    context.accessed.insert(operation.buffer);
    if (operation.only_buffer && operation.access.kind == mekong::AccessKind::read &&
        operation.access.number != mekong::NumberKind::floating &&
        operation.access.number != mekong::NumberKind::pointer &&
        llvm::is_contained({1U, 2U, 4U, 8U}, operation.access.width))
      context.reads[operation.instruction] = operation.access.id;
  }

  Attempt full(context, kernel, Detail::full), coarse(context, kernel, Detail::coarse);
  const std::vector<MemoryOperation*> unfinished = full.bound(all, &isl);
  isl.renew(coarse_budget);
  std::vector<MemoryOperation*> neglected = coarse.bound(unfinished, nullptr);
  // Reads that search may have used up both budgets. A write without a bound costs most, since
  // every device then fetches and merges all of its allocation.
  const std::size_t reads = std::erase_if(neglected, [](const MemoryOperation* operation) {
    return operation->access.kind == mekong::AccessKind::read;
  });
  Attempt of_writes(context, kernel, Detail::coarse);
  isl.renew(coarse_budget);
  if (reads > 0) of_writes.bound(neglected, nullptr);
  kernel.launch_values = used_values(context.symbols, texts_of(kernel, operations));
  isl.renew(own_writes_budget);
  if (unfinished.empty()) excuse_own_reads(context, full, kernel);
  isl.renew(work_budget);
  add_work(context, &(full.read_by.size() == all.size() ? full : coarse).blind.evaluator(), kernel);
  if (!finds_culprits) return;

  isl.renew(head_start);
  full.read_by.merge(coarse.read_by);
  full.read_by.merge(of_writes.read_by);
  try {
    for (MemoryOperation* operation : all)
      if (const auto reader = full.read_by.find(operation); reader != full.read_by.end())
        operation->culprit = find_culprit(context, reader->second->evaluator(), *operation->pointer,
                                          !operation->access.bounds.empty());
  } catch (const isl::exception&) { // NOLINT(bugprone-empty-catch): the rest go without one.
  }
}

} // namespace mekc::analysis
