#include "analysis/remarks/culprits.h"

#include <llvm/Analysis/ValueTracking.h>

namespace mekc::analysis {
namespace {

/// An index that is known to within this many elements is not worth a remark.
constexpr Integer widest_harmless_range = 256;

/// As `start[row]` does in a loop over a sparse row. Such runs tend to follow each other.
bool starts_run(const KernelContext& kernel, Symbol start, const Polynomial& index) {
  const Symbols& symbols = kernel.symbols;
  const auto strides = symbols.linear_form(index).coefficients;
  return kernel.reads.contains(symbols[start].origin) && strides.contains(start) &&
         llvm::any_of(strides, [&](const auto& entry) {
           const SymbolInfo& info = symbols[entry.first];
           return info.kind == SymbolKind::counter && !info.loop->contains(symbols[start].loop) &&
                  entry.second.divided_by(strides.at(start));
         });
}

/// Whether a guard or a clamp keeps a variable near zero.
bool stays_small(KernelContext& kernel, Symbol variable, const isl::set& where) {
  Constraints& sets = kernel.constraints;
  return sets.shadow(where, [&](Symbol other) { return other != variable; })
      .is_subset(sets.between(-widest_harmless_range, variable, widest_harmless_range));
}

/// Whether it passes on what is unknown about its operands, through no fault of its own.
bool is_arithmetic(const llvm::Instruction& instruction) {
  return !llvm::isa<llvm::PHINode, llvm::LoadInst>(instruction);
}

/// What the first variable with a loose range stands for.
const llvm::Instruction* loose_part(KernelContext& kernel, const Value& value, bool is_bounded) {
  for (const Piece& piece : value.pieces)
    for (const Symbol symbol : kernel.symbols.sources_of(piece.value)) {
      const SymbolInfo& info = kernel.symbols[symbol];
      if (info.origin && info.range.highest - info.range.lowest > widest_harmless_range &&
          !info.shared_value && !info.is_tight &&
          !(is_bounded && starts_run(kernel, symbol, piece.value)) &&
          !stays_small(kernel, symbol, piece.where))
        return llvm::dyn_cast<llvm::Instruction>(info.origin);
    }
  return nullptr;
}

} // namespace

const llvm::Instruction* find_culprit(KernelContext& kernel, Evaluator& evaluator,
                                      const llvm::Value& pointer, bool is_bounded) {
  const Value& address = evaluator.value(pointer);
  const llvm::Instruction* culprit = loose_part(kernel, address, is_bounded);
  for (const llvm::Instruction* deeper = culprit; deeper && is_arithmetic(*deeper);) {
    deeper = nullptr;
    for (const llvm::Value* operand : culprit->operand_values())
      if (!deeper && operand->getType()->isIntegerTy())
        deeper = loose_part(kernel, evaluator.value(*operand), false);
    if (deeper) culprit = deeper;
  }
  if (culprit || is_bounded) return culprit;

  for (const Piece& piece : address.pieces) {
    if (!piece.buffer)
      return llvm::dyn_cast<llvm::Instruction>(llvm::getUnderlyingObject(&pointer));
    for (const Symbol symbol : kernel.symbols.sources_of(piece.value))
      if (const llvm::Loop* loop = kernel.symbols[symbol].loop)
        culprit = loop->getHeader()->getTerminator();
  }
  return culprit;
}

} // namespace mekc::analysis
