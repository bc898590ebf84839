#include "analysis/effects/pointers.h"

#include "analysis/effects/device_heap.h"
#include "analysis/effects/texture_fetches.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/NVPTXAddrSpace.h>

namespace mekc::analysis {
namespace {

/// Each entry of a table of pointers costs as much as an access of its own.
constexpr std::int64_t max_choices = 512;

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

/// Whether more becomes of a pointer than being stored elsewhere, as in the copy of a struct.
bool is_inspected(const llvm::Value& pointer) {
  return llvm::any_of(pointer.uses(), [](const llvm::Use& use) {
    return !llvm::isa<llvm::StoreInst>(use.getUser()) ||
           use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex();
  });
}

/// The test of an object's class counts as a load of its vtable's address that gives the object.
const llvm::Value& address_of(const llvm::Instruction& load) { return *load.getOperand(0); }

/// Calls `visit` with each part of an initialiser that the loader computes, and its offset.
void for_each_relocation(const llvm::Constant& part, std::int64_t offset,
                         const llvm::DataLayout& layout,
                         llvm::function_ref<void(const llvm::Constant&, std::int64_t)> visit) {
  if (llvm::isa<llvm::ConstantData>(part)) return;
  if (!llvm::isa<llvm::ConstantAggregate>(part)) return visit(part, offset);
  auto* record = llvm::dyn_cast<llvm::StructType>(part.getType());
  for (const auto [index, element] : llvm::enumerate(part.operand_values()))
    for_each_relocation(*llvm::cast<llvm::Constant>(element),
                        offset + (record ? layout.getStructLayout(record)->getElementOffset(index)
                                         : index * layout.getTypeAllocSize(element->getType())),
                        layout, visit);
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

Pointers::Pointers(llvm::Function& kernel, MemberPath member_path)
    : member_path_(std::move(member_path)), extents_(kernel) {
  for (const llvm::Argument& argument : kernel.args())
    if (argument.getType()->isPointerTy() && !argument.hasByValAttr() && !argument.use_empty())
      roots_[&argument] = add({.name = argument_name(argument), .parameter = argument.getArgNo()});

  std::vector<const llvm::Instruction*> from_memory;
  std::vector<CodeTest> called;
  for (const llvm::Instruction& instruction : llvm::instructions(kernel)) {
    for (const llvm::Value* operand : instruction.operand_values()) add_variables(*operand);
    if (texture_shape(instruction) != mekong::TextureShape::none) {
      if (llvm::isa<llvm::LoadInst>(instruction) &&
          !argument_field(address_of(instruction), kernel.getDataLayout()))
        from_memory.push_back(&instruction);
      else
        add_texture(instruction);
      continue;
    }
    if (const std::optional<CodeTest> test = as_code_test(instruction))
      test->pointee == mekong::Pointee::code ? called.push_back(*test)
                                             : from_memory.push_back(&instruction);
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (!load || !load->getType()->isPointerTy()) continue;
    if (const auto field = argument_field(*load->getPointerOperand(), kernel.getDataLayout()))
      roots_[load] = add(*field);
    else
      add_choices(*load);
    if (load->isSimple() && load->getAlign() >= sizeof(void*) && !roots_.contains(load) &&
        !is_block_private(load->getType()->getPointerAddressSpace()) && is_inspected(*load))
      from_memory.push_back(load);
  }
  add_loaded(std::move(from_memory));
  for (const CodeTest& test : called) mark_as_code(test);
}

/// A pointer that serves several calls has to suit them all.
void Pointers::mark_as_code(const CodeTest& test) {
  for (const unsigned index : origins(*test.pointer).buffers) {
    Buffer& buffer = buffers_[index];
    if (buffer.pointee == mekong::Pointee::data) {
      buffer.pointee = mekong::Pointee::code;
      buffer.code_addresses = test.code_addresses;
    } else if (buffer.pointee == mekong::Pointee::code) {
      buffer.code_addresses &= test.code_addresses;
    }
  }
}

void Pointers::add_texture(const llvm::Instruction& pointer) {
  const llvm::Value& source = *pointer.getOperand(0);
  const auto* argument = llvm::dyn_cast<llvm::Argument>(&source);
  const bool is_field = llvm::isa<llvm::LoadInst>(pointer);
  const ArgumentField field =
      is_field ? *argument_field(source, pointer.getDataLayout()) : ArgumentField{argument};
  roots_[&pointer] = add(
      {.name = is_field ? name_of(field) : argument_name(*argument),
       .parameter = field.argument->getArgNo(),
       .offset = field.offset,
       .texture = texture_shape(pointer),
       .pointee = stands_for_surface(pointer) ? mekong::Pointee::surface : mekong::Pointee::data});
}

/// Loads may depend on each other in a cycle, so all count as buffers until they prove not to be.
void Pointers::add_loaded(std::vector<const llvm::Instruction*> loads) {
  for (const llvm::Instruction* load : loads) roots_[load] = buffers_.size();
  while (std::erase_if(loads, [&](const llvm::Instruction* load) {
    const Origins source = origins(address_of(*load));
    return (source.buffers.empty() || source.other || source.unknown) && roots_.erase(load);
  })) {
  }
  // The runtime makes sure that no launch writes these pointers, so a second load finds the same.
  std::map<std::tuple<const llvm::Value*, unsigned, mekong::TextureShape>, unsigned> by_address;
  for (const llvm::Instruction* load : loads) {
    Buffer buffer{.is_loaded = true, .texture = texture_shape(*load)};
    if (const std::optional<CodeTest> test = as_code_test(*load)) {
      buffer.pointee = test->pointee;
      buffer.code_addresses = test->code_addresses;
    }
    const auto [known, is_new] = by_address.try_emplace(
        {&address_of(*load), buffer.code_addresses, buffer.texture}, buffers_.size());
    if (is_new) buffers_.push_back(buffer);
    roots_[load] = known->second;
  }
  for (const llvm::Instruction* load : loads)
    if (std::string& name = buffers_[roots_[load]].name; name.empty()) name = name_of(*load);
}

/// Such as `state->h`, or `slabs[]`.
std::string Pointers::name_of(const llvm::Instruction& load) const {
  const llvm::Value& address = address_of(load);
  std::string holder = buffers_[*origins(address).buffers.begin()].name;
  if (holder.empty()) holder = "?";
  const bool is_texture_variable = texture_shape(load) != mekong::TextureShape::none &&
                                   llvm::isa<llvm::GlobalVariable>(address.stripPointerCasts());
  if (as_code_test(load) || is_texture_variable) return holder;
  // Clang names the address of a member after it. That of a first member has been folded away.
  const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&address);
  if (!element) return "*" + holder;
  if (!element->getSourceElementType()->isStructTy() || element->getNumIndices() < 2)
    return holder + "[]";
  return holder + "->" + llvm::StringRef(plain_name(address)).rtrim("0123456789").str();
}

unsigned Pointers::add(Buffer buffer) {
  const auto [entry, is_new] = indices_.try_emplace(
      {buffer.symbol, buffer.parameter, buffer.offset, buffer.texture, buffer.pointee},
      buffers_.size());
  if (is_new) buffers_.push_back(std::move(buffer));
  return entry->second;
}

unsigned Pointers::add(ArgumentField field) {
  return add(
      {.name = name_of(field), .parameter = field.argument->getArgNo(), .offset = field.offset});
}

void Pointers::add_choices(const llvm::LoadInst& load) {
  constexpr std::int64_t width = sizeof(void*);
  const Extent extent = extents_.of(*load.getPointerOperand());
  const auto* argument = llvm::dyn_cast<llvm::Argument>(extent.object);
  if (!argument || !argument->hasByValAttr() || extent.stride < width) return;
  const std::int64_t size = load.getDataLayout().getTypeAllocSize(argument->getParamByValType());
  std::vector<unsigned> slots;
  for (std::int64_t at = (extent.phase % extent.stride + extent.stride) % extent.stride;
       at + width <= size; at += extent.stride)
    if (extent.may_overlap(width, at, width)) slots.push_back(at);
  if (slots.empty() || std::ssize(slots) > max_choices) return;
  for (const unsigned slot : slots) choices_[&load].push_back(add(ArgumentField{argument, slot}));
}

void Pointers::add_variables(const llvm::Value& operand) {
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&operand)) {
    // `blockIdx` and its kin are declared as variables, but have no contents.
    if (is_buffer(*variable) && !variable->hasExternalWeakLinkage())
      roots_[&operand] =
          add({.name = llvm::demangle(variable->getName()), .symbol = variable->getName().str()});
  } else if (llvm::isa<llvm::ConstantExpr, llvm::ConstantAggregate>(operand)) {
    for (const llvm::Value* part : llvm::cast<llvm::User>(operand).operand_values())
      add_variables(*part);
  }
}

std::optional<unsigned> Pointers::buffer_at(const llvm::Value& value) const {
  const auto found = roots_.find(&value);
  return found == roots_.end() ? std::nullopt : std::optional(found->second);
}

llvm::ArrayRef<unsigned> Pointers::choices_at(const llvm::Value& value) const {
  const auto found = choices_.find(&value);
  if (found == choices_.end()) return {};
  return found->second;
}

Origins Pointers::origins(const llvm::Value& pointer) const {
  Origins result;
  llvm::SmallPtrSet<const llvm::Value*, 8> seen;
  llvm::SmallVector<const llvm::Value*> pending{&pointer};
  while (!pending.empty()) {
    const llvm::Value* value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(value);
    const auto* global = llvm::dyn_cast<llvm::GlobalValue>(value);
    if (global && !is_block_private(global->getAddressSpace())) result.globals.insert(global);
    if (const std::optional<unsigned> buffer = buffer_at(*value)) {
      result.buffers.insert(*buffer);
    } else if (llvm::isa<llvm::GEPOperator, llvm::AddrSpaceCastOperator, llvm::FreezeInst>(value)) {
      pending.push_back(llvm::cast<llvm::User>(value)->getOperand(0));
    } else if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(value)) {
      pending.append(phi->op_begin(), phi->op_end());
    } else if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(value)) {
      pending.append({select->getTrueValue(), select->getFalseValue()});
    } else if (const llvm::ArrayRef<unsigned> choices = choices_at(*value); !choices.empty()) {
      result.buffers.insert(choices.begin(), choices.end());
    } else if (const Addresses* table = table_read_by(*value)) {
      llvm::append_range(pending, table->targets);
      result.other = true;
    } else if (llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(value)) {
      result.null = true;
    } else if (llvm::isa<llvm::AllocaInst, llvm::Argument, llvm::Function>(value) ||
               (variable && !is_buffer(*variable)) || is_heap_call(*value) ||
               is_block_private(value->getType()->getPointerAddressSpace())) {
      result.other = true;
    } else {
      result.unknown = true;
    }
  }
  return result;
}

const Pointers::Addresses& Pointers::addresses_in(const llvm::Value& object) const {
  const auto [entry, is_new] = addresses_.try_emplace(&object);
  Addresses& found = entry->second;
  if (!is_new) return found;
  const auto* argument = llvm::dyn_cast<llvm::Argument>(&object);
  if (argument && argument->hasByValAttr())
    for (const Buffer& buffer : buffers_)
      if (buffer.is_argument() && buffer.parameter == argument->getArgNo())
        found.slots.push_back(buffer.offset);
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&object);
  if (variable && variable->hasInitializer())
    for_each_relocation(*variable->getInitializer(), 0, variable->getDataLayout(),
                        [&](const llvm::Constant& target, std::int64_t offset) {
                          found.slots.push_back(offset);
                          found.targets.push_back(&target);
                        });
  return found;
}

const std::vector<std::int64_t>& Pointers::address_slots(const llvm::Value& object) const {
  return addresses_in(object).slots;
}

/// The addresses in the constant table, such as one of literals, from which a pointer is loaded.
const Pointers::Addresses* Pointers::table_read_by(const llvm::Value& value) const {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&value);
  if (!load || !load->getType()->isPointerTy()) return nullptr;
  const auto* table =
      llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(load->getPointerOperand()));
  if (!table || !table->isConstant() || !table->hasDefinitiveInitializer()) return nullptr;
  const Addresses& addresses = addresses_in(*table);
  const bool has_only_pointers = llvm::all_of(addresses.targets, [](const llvm::Value* target) {
    return target->getType()->isPointerTy() &&
           llvm::isa<llvm::GlobalValue>(llvm::getUnderlyingObject(target));
  });
  return has_only_pointers ? &addresses : nullptr;
}

bool Pointers::follows(const llvm::LoadInst& load) const {
  const std::optional<unsigned> buffer = buffer_at(load);
  // Every device gets the home device's contents of a variable.
  if (buffer && buffers_[*buffer].is_loaded && buffers_[*buffer].pointee == mekong::Pointee::code)
    return true;
  if (buffer ? buffers_[*buffer].is_loaded : choices_at(load).empty()) return table_read_by(load);
  const Extent field = extents_.of(*load.getPointerOperand());
  return llvm::all_of(address_slots(*field.object), [&](std::int64_t slot) {
    const bool is_own =
        field.stride ? (slot - field.phase) % field.stride == 0 : slot == field.phase;
    return is_own || !field.may_overlap(sizeof(void*), slot, sizeof(void*));
  });
}

} // namespace mekc::analysis
