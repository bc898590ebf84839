#include "analysis/pointers.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/NVPTXAddrSpace.h>

namespace mekc::analysis {
namespace {

bool is_block_private(unsigned address_space) {
  return address_space == llvm::NVPTXAS::ADDRESS_SPACE_SHARED ||
         address_space == llvm::NVPTXAS::ADDRESS_SPACE_LOCAL;
}

bool is_buffer(const llvm::GlobalVariable& variable) {
  return !is_block_private(variable.getAddressSpace()) &&
         !(variable.isConstant() && variable.hasDefinitiveInitializer());
}

/// Clang and the inliner make names unique with a dotted or numeric suffix.
std::string plain_name(const llvm::Value& value) { return value.getName().split('.').first.str(); }

std::string argument_name(const llvm::Argument& argument) {
  return argument.hasName() ? plain_name(argument)
                            : "argument" + std::to_string(argument.getArgNo());
}

} // namespace

std::optional<ArgumentField> argument_field(const llvm::Value& address,
                                            const llvm::DataLayout& layout) {
  llvm::APInt offset(layout.getIndexTypeSizeInBits(address.getType()), 0);
  const auto* argument = llvm::dyn_cast<llvm::Argument>(
      address.stripAndAccumulateConstantOffsets(layout, offset, /*AllowNonInbounds=*/true));
  if (!argument || !argument->hasByValAttr() ||
      offset.uge(layout.getTypeAllocSize(argument->getParamByValType())))
    return std::nullopt;
  return ArgumentField{argument, static_cast<unsigned>(offset.getZExtValue())};
}

std::string Pointers::name_of(ArgumentField field) const {
  return argument_name(*field.argument) + member_path_(field.argument->getArgNo(), field.offset);
}

Pointers::Pointers(const llvm::Function& kernel, MemberPath member_path)
    : member_path_(std::move(member_path)) {
  for (const llvm::Argument& argument : kernel.args())
    if (argument.getType()->isPointerTy() && !argument.hasByValAttr() && !argument.use_empty())
      add(argument, {.name = argument_name(argument), .parameter = argument.getArgNo()});

  for (const llvm::Instruction& instruction : llvm::instructions(kernel)) {
    for (const llvm::Value* operand : instruction.operand_values()) add_variables(*operand);
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (!load || !load->getType()->isPointerTy()) continue;
    if (const auto field = argument_field(*load->getPointerOperand(), kernel.getDataLayout()))
      add(*load, {.name = name_of(*field),
                  .parameter = field->argument->getArgNo(),
                  .offset = field->offset});
  }
}

void Pointers::add(const llvm::Value& root, Buffer buffer) {
  const auto same = llvm::find_if(buffers_, [&](const Buffer& known) {
    return known.symbol == buffer.symbol && known.parameter == buffer.parameter &&
           known.offset == buffer.offset;
  });
  roots_[&root] = same - buffers_.begin();
  if (same == buffers_.end()) buffers_.push_back(std::move(buffer));
}

void Pointers::add_variables(const llvm::Value& operand) {
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&operand)) {
    // `blockIdx` and its kin are declared as variables, but have no contents.
    if (is_buffer(*variable) && !variable->hasExternalWeakLinkage())
      add(operand,
          {.name = llvm::demangle(variable->getName()), .symbol = variable->getName().str()});
  } else if (llvm::isa<llvm::ConstantExpr, llvm::ConstantAggregate>(operand)) {
    for (const llvm::Value* part : llvm::cast<llvm::User>(operand).operand_values())
      add_variables(*part);
  }
}

std::optional<unsigned> Pointers::buffer_at(const llvm::Value& value) const {
  const auto found = roots_.find(&value);
  return found == roots_.end() ? std::nullopt : std::optional(found->second);
}

Origins Pointers::origins(const llvm::Value& pointer) const {
  Origins result;
  llvm::SmallPtrSet<const llvm::Value*, 8> seen;
  llvm::SmallVector<const llvm::Value*> pending{&pointer};
  while (!pending.empty()) {
    const llvm::Value* value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(value);
    if (const std::optional<unsigned> buffer = buffer_at(*value)) {
      result.buffers.insert(*buffer);
    } else if (llvm::isa<llvm::GEPOperator, llvm::AddrSpaceCastOperator, llvm::FreezeInst>(value)) {
      pending.push_back(llvm::cast<llvm::User>(value)->getOperand(0));
    } else if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(value)) {
      pending.append(phi->op_begin(), phi->op_end());
    } else if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(value)) {
      pending.append({select->getTrueValue(), select->getFalseValue()});
    } else if (llvm::isa<llvm::AllocaInst, llvm::Argument, llvm::ConstantPointerNull,
                         llvm::UndefValue>(value) ||
               (variable && !is_buffer(*variable)) ||
               is_block_private(value->getType()->getPointerAddressSpace())) {
      result.other = true;
    } else {
      result.unknown = true;
    }
  }
  return result;
}

bool Pointers::holds_buffer(ArgumentField field, std::uint64_t size) const {
  return llvm::any_of(buffers_, [&](const Buffer& buffer) {
    return buffer.symbol.empty() && buffer.parameter == field.argument->getArgNo() &&
           buffer.offset + sizeof(void*) > field.offset &&
           (buffer.offset < field.offset || buffer.offset - field.offset < size);
  });
}

} // namespace mekc::analysis
