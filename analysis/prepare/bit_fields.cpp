#include "analysis/prepare/bit_fields.h"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;

/// The bits from `first` to `first + width` of a word.
struct Field {
  llvm::Value* word = nullptr;
  unsigned first = 0, width = 0;
  bool was_packed = false; ///< It has been traced out of a word that holds other fields too.
};

/// The same bits in what the word was made from.
std::optional<Field> source_of(Field field, const llvm::DataLayout& layout) {
  const llvm::APInt bits = llvm::APInt::getBitsSet(field.word->getType()->getIntegerBitWidth(),
                                                   field.first, field.first + field.width);
  const llvm::SimplifyQuery query(layout, nullptr, nullptr, nullptr, nullptr,
                                  /*UseInstrInfo=*/false);
  llvm::Value *source = nullptr, *other = nullptr;
  const llvm::APInt* constant = nullptr;
  if (match(field.word, m_Or(m_Value(source), m_Value(other)))) {
    if (llvm::MaskedValueIsZero(source, bits, query))
      source = other;
    else if (!llvm::MaskedValueIsZero(other, bits, query))
      return std::nullopt;
    field.was_packed = true;
  } else if (match(field.word, m_And(m_Value(source), m_APInt(constant)))) {
    if (!bits.isSubsetOf(*constant)) return std::nullopt;
  } else if (match(field.word, m_Shl(m_Value(source), m_APInt(constant)))) {
    if (constant->ugt(field.first)) return std::nullopt;
    field.first -= constant->getZExtValue();
  } else if (match(field.word, m_LShr(m_Value(source), m_APInt(constant)))) {
    field.first += constant->getLimitedValue(bits.getBitWidth());
  } else if (!match(field.word, m_CombineOr(m_ZExt(m_Value(source)), m_Trunc(m_Value(source))))) {
    return std::nullopt;
  }
  if (field.first + field.width > source->getType()->getIntegerBitWidth()) return std::nullopt;
  field.word = source;
  return field;
}

} // namespace

bool forward_bit_fields(llvm::Function& function) {
  bool has_found_constant = false;
  for (llvm::Instruction& read : llvm::instructions(function)) {
    if (!read.getType()->isIntegerTy()) continue;
    const unsigned size = read.getType()->getIntegerBitWidth();
    Field field;
    const llvm::APInt* constant = nullptr;
    if (match(&read, m_And(m_Value(field.word), m_LowBitMask(constant)))) {
      field.width = constant->countr_one();
    } else if (match(&read, m_LShr(m_Value(field.word), m_APInt(constant))) &&
               constant->ult(size)) {
      field.first = constant->getZExtValue();
      field.width = size - field.first;
    } else {
      continue;
    }
    std::optional<Field> stored;
    for (std::optional<Field> at = field; at; at = source_of(*at, function.getDataLayout()))
      if (at->was_packed && (at->first == 0 || llvm::isa<llvm::ConstantInt>(at->word))) stored = at;
    if (!stored) continue;
    has_found_constant |= llvm::isa<llvm::ConstantInt>(stored->word);
    llvm::IRBuilder<> builder(&read);
    llvm::Value* value = builder.CreateAnd(
        stored->first ? builder.CreateLShr(stored->word, stored->first) : stored->word,
        llvm::APInt::getLowBitsSet(stored->word->getType()->getIntegerBitWidth(), field.width));
    read.replaceAllUsesWith(builder.CreateZExtOrTrunc(value, read.getType()));
  }
  return has_found_constant;
}

} // namespace mekc::analysis
