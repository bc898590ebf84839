#include "analysis/remarks/losses.h"

#include "analysis/effects/positions.h"
#include "analysis/model/words.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Operator.h>

namespace mekc::analysis {
namespace {

using llvm::Instruction;

struct Cause {
  std::string finding;
  const char* advice;
};

constexpr const char* derive_from_threads =
    "an index is followed exactly if it adds up thread indices and loop counters, each times a "
    "stride that is known at launch";

Cause cause_of(const Instruction& culprit, const Pointers& pointers, bool writes) {
  if (culprit.getType()->isPointerTy())
    return {"the pointer moves by steps that are not known at launch",
            "index a fixed pointer with the loop's counter instead"};
  switch (culprit.getOpcode()) {
  case Instruction::Load: {
    const Origins origins = pointers.origins(*llvm::getLoadStorePointerOperand(&culprit));
    if (origins.buffers.empty())
      return {"the index is read from a shared, local or constant array",
              "compute the index from the thread's own, where it is used"};
    return {"the index is read from '" + pointers.buffers()[*origins.buffers.begin()].name + "'",
            writes ? "let each thread write its own element and read the scattered ones, or order "
                     "the data so that nearby threads find nearby indices"
                   : "order the data so that nearby threads find nearby indices"};
  }
  case Instruction::FPToSI:
  case Instruction::FPToUI:
    return {"the index is converted from a floating-point value, whose range is not known",
            "compute it in integers, or clamp it with min and max to a window around the thread's "
            "own index"};
  case Instruction::Mul:
    return {"neither factor of this product is the same for all threads", derive_from_threads};
  case Instruction::PHI:
    return {"this variable does not change by a fixed step, or depends on too many conditions",
            derive_from_threads};
  case Instruction::Br:
    return {"how often this loop repeats is not known at launch",
            "add a limit that depends only on arguments and thread indices"};
  case Instruction::Call:
    return {"the result of this call is not followed", derive_from_threads};
  default:
    return {"this operation scatters neighbouring threads, or may overflow", derive_from_threads};
  }
}

/// A variable that a loop changes has no position of its own, but what it is given has.
SourcePosition position_of_culprit(const Instruction& culprit, const SourcePosition& fallback) {
  llvm::SmallSetVector<const Instruction*, 8> sources;
  sources.insert(&culprit);
  for (std::size_t next = 0; next < sources.size(); ++next) {
    if (!llvm::isa<llvm::PHINode>(sources[next])) return position_of(*sources[next], fallback);
    for (const llvm::Value* incoming : sources[next]->operand_values())
      if (const auto* source = llvm::dyn_cast<Instruction>(incoming);
          source && position_of(*source, fallback).line >= position_of(culprit, {}).line)
        sources.insert(source);
  }
  return fallback;
}

bool mentions_any(llvm::StringRef text, const std::set<llvm::StringRef>& names) {
  return llvm::any_of(words_of(text), [&](llvm::StringRef word) { return names.contains(word); });
}

/// Whether it covers a range that depends on the arguments, but not on the partition.
bool is_shared_by_all(const Bound& bound, const Kernel& kernel) {
  std::set<llvm::StringRef> varying;
  for (const LaunchValue& value : kernel.launch_values)
    if (const llvm::StringRef operation = value.operation;
        operation.starts_with("first_") || operation.starts_with("end_") ||
        operation.ends_with("_read") || mentions_any(llvm::join(value.operands, " "), varying))
      varying.insert(value.name);
  return !bound.images.empty() && llvm::all_of(bound.images, [&](const Image& image) {
    return image.map.starts_with("[") && !image.strides.empty() &&
           !mentions_any(image.map, varying);
  });
}

std::optional<Loss> loss_of(const MemoryOperation& operation, const Pointers& pointers,
                            const Kernel& kernel) {
  const Access& access = operation.access;
  const bool writes = access.kind != mekong::AccessKind::read;
  const std::string verb = writes ? "write" : "read";
  const std::string name = "'" + pointers.buffers()[operation.buffer].name + "'";
  const char* const merging = writes ? ", and their changes are merged" : "";
  Loss loss{.where = access.where, .advice = derive_from_threads};
  if (access.bounds.empty()) {
    loss.effect = "may " + verb + " any part of " + name + ", so every device needs all of it";
  } else if (operation.culprit) {
    loss.effect = "may " + verb + " anywhere between the least and greatest index into " + name +
                  ", so devices need all of that range";
  } else if (is_shared_by_all(access.bounds.front(), kernel)) {
    loss.effect =
        verb + "s the same range of " + name + " in every block, so every device needs a copy";
    loss.advice = writes ? "let each block write a range of its own"
                         : "that is cheap only while it stays unchanged; otherwise let each block "
                           "read just its own part";
  } else {
    return std::nullopt;
  }
  loss.effect += merging;
  if (operation.culprit) {
    const Cause cause = cause_of(*operation.culprit, pointers, writes);
    loss.culprit = position_of_culprit(*operation.culprit, access.where);
    loss.cause = cause.finding;
    loss.advice = cause.advice;
  }
  return loss;
}

} // namespace

std::vector<Loss> find_losses(const std::vector<MemoryOperation>& operations,
                              const Pointers& pointers, const Kernel& kernel) {
  std::vector<Loss> losses;
  for (const MemoryOperation& operation : operations)
    if (std::optional<Loss> loss = loss_of(operation, pointers, kernel)) {
      // The taps of a stencil, and unrolled loops, have one cause.
      const auto repeats = [&](const Loss& known) {
        return known.effect == loss->effect && known.cause == loss->cause &&
               known.culprit.line == loss->culprit.line;
      };
      if (llvm::none_of(losses, repeats)) losses.push_back(std::move(*loss));
    }
  return losses;
}

} // namespace mekc::analysis
