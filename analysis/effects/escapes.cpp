#include "analysis/effects/escapes.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/positions.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

/// Rebasing an argument keeps its remainder by this.
constexpr std::uint64_t preserved_alignment = 256;
constexpr std::int64_t pointer_size = sizeof(void*);

bool is_printf(const llvm::User& user) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&user);
  return call && call->getCalledFunction() && call->getCalledFunction()->getName() == "vprintf";
}

bool is_followed_by_ptx(const llvm::Use& use) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
  return call && call->isInlineAsm() &&
         llvm::is_contained(effect_of_ptx(*call).addresses, use.getOperandNo());
}

std::int64_t length_of(const llvm::MemIntrinsic& call) {
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call.getLength());
  return length ? length->getLimitedValue(Extent::far) : Extent::far;
}

/// What may become of a pointer that is stored.
enum class Fate { unread, printed, read };

class EscapeFinder {
public:
  EscapeFinder(const Pointers& pointers, const llvm::DataLayout& layout, bool rebases_arguments)
      : pointers_(pointers), layout_(layout), rebases_arguments_(rebases_arguments) {}

  std::optional<Reason> find(const llvm::Instruction& instruction) const {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store && store->getValueOperand()->getType()->isPointerTy()) return check_store(*store);
    const auto hides_address = [&](const llvm::Value* operand) {
      const auto* cast = llvm::dyn_cast<llvm::PtrToIntOperator>(operand);
      return !operand->getType()->isPointerTy() && varies(*operand) &&
             !(cast && is_same_everywhere(instruction, *cast->getPointerOperand()));
    };
    if (llvm::any_of(instruction.operand_values(), hides_address) || exposes(instruction))
      return Reason::pointer_escapes;
    if (is_printf(instruction))
      for (const llvm::Value* argument : llvm::cast<llvm::CallBase>(instruction).args())
        if (const std::optional<Reason> reason = check_printed(*argument)) return reason;
    return std::nullopt;
  }

private:
  std::int64_t size_of(const llvm::Value& value) const {
    return layout_.getTypeStoreSize(value.getType());
  }

  bool varies(const Origins& origins) const {
    return !origins.globals.empty() || (rebases_arguments_ && !origins.buffers.empty());
  }

  /// Whether a value is an address that differs between devices, or a constant made from one.
  bool varies(const llvm::Value& value) const {
    if (value.getType()->isPointerTy()) return varies(pointers_.origins(value));
    return llvm::isa<llvm::ConstantExpr, llvm::ConstantAggregate>(value) &&
           llvm::any_of(llvm::cast<llvm::User>(value).operand_values(),
                        [&](const llvm::Value* part) { return varies(*part); });
  }

  bool exposes(const llvm::Instruction& instruction) const {
    const auto any_varies = [&](auto&& operands) {
      return llvm::any_of(operands, [&](const llvm::Value* operand) { return varies(*operand); });
    };
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
      return !pointers_.follows(*load) && reads_address(*load->getPointerOperand(), size_of(*load));
    if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction))
      return reads_address(*copy->getRawSource(), length_of(*copy));
    if (const auto* cast = llvm::dyn_cast<llvm::PtrToIntInst>(&instruction))
      return varies(*cast->getPointerOperand()) &&
             !llvm::all_of(cast->uses(), [&](const llvm::Use& use) {
               return is_followed_by_ptx(use) ||
                      is_same_everywhere(*use.getUser(), *cast->getPointerOperand());
             });
    if (const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(&instruction))
      return compare->getOperand(0)->getType()->isPointerTy() && outcome_varies(*compare);
    if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction))
      return any_varies(llvm::drop_begin(instruction.operand_values())) ||
             reads_address(*instruction.getOperand(0), size_of(*instruction.getOperand(1)));
    // Other calls either use their pointers as addresses, or are rejected as unknown.
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction))
      return call->isInlineAsm() && ptx_exposes(*call);
    return llvm::isa<llvm::InsertValueInst, llvm::InsertElementInst>(instruction) &&
           any_varies(instruction.operand_values());
  }

  bool ptx_exposes(const llvm::CallBase& call) const {
    const PtxEffect effect = effect_of_ptx(call);
    if (effect.takes_address) return true;
    for (const auto& [pointer, access] : effect.accesses)
      if (access.kind != mekong::AccessKind::write && reads_address(*pointer, access.width))
        return true;
    // Every twin gives it the device's addresses.
    const EscapeFinder rebased(pointers_, layout_, true);
    return llvm::any_of(call.args(), [&](const llvm::Use& argument) {
      return !llvm::is_contained(effect.addresses, argument.getOperandNo()) &&
             rebased.varies(*argument);
    });
  }

  /// Every twin is given its own device's texture objects.
  std::vector<std::int64_t> varying_slots(const llvm::Value& object) const {
    const auto* argument = llvm::dyn_cast<llvm::Argument>(&object);
    if (!argument || rebases_arguments_) return pointers_.address_slots(object);
    std::vector<std::int64_t> slots;
    for (const Buffer& buffer : pointers_.buffers())
      if (buffer.texture != mekong::TextureShape::none && buffer.is_argument() &&
          buffer.parameter == argument->getArgNo())
        slots.push_back(buffer.offset);
    return slots;
  }

  /// Whether these bytes may hold part of a rebased argument, or of an address in an initialiser.
  bool reads_address(const llvm::Value& address, std::int64_t size) const {
    const llvm::Value& object = *llvm::getUnderlyingObject(&address, /*MaxLookup=*/0);
    if (llvm::isa<llvm::Argument, llvm::GlobalVariable>(object)) {
      const std::vector<std::int64_t> slots = varying_slots(object);
      if (slots.empty()) return false;
      const Extent extent = pointers_.extents().of(address);
      return extent.object != &object || llvm::any_of(slots, [&](std::int64_t slot) {
               return extent.may_overlap(size, slot, pointer_size);
             });
    }
    return llvm::any_of(pointers_.origins(address).globals, [&](const llvm::Value* global) {
      return !pointers_.address_slots(*global).empty();
    });
  }

  /// `printf` follows a `%s` into memory that no footprint covers, unless that is constant.
  std::optional<Reason> check_printed(const llvm::Value& pointer) const {
    const Origins origins = pointers_.origins(pointer);
    if (!origins.buffers.empty()) return Reason::unknown_call;
    return origins.unknown ? std::optional(Reason::pointer_from_memory) : std::nullopt;
  }

  std::optional<Reason> check_store(const llvm::StoreInst& store) const {
    const llvm::Value& pointer = *store.getValueOperand();
    const Extent slot = pointers_.extents().of(*store.getPointerOperand());
    const Fate fate = llvm::isa<llvm::AllocaInst>(slot.object) && slot.stride == 0
                          ? fate_of(slot.phase, *slot.object)
                          : Fate::read;
    if (fate == Fate::printed) return check_printed(pointer);
    return fate == Fate::read && varies(pointer) ? std::optional(Reason::pointer_escapes)
                                                 : std::nullopt;
  }

  /// For the pointer at offset `slot` of a local, by all uses of an `address` into that local.
  Fate fate_of(std::int64_t slot, const llvm::Value& address) const {
    const auto reads = [&](std::int64_t size) {
      return pointers_.extents().of(address).may_overlap(size, slot, pointer_size) ? Fate::read
                                                                                   : Fate::unread;
    };
    Fate fate = Fate::unread;
    for (const llvm::Use& use : address.uses()) {
      const llvm::User& user = *use.getUser();
      const auto* call = llvm::dyn_cast<llvm::MemIntrinsic>(&user);
      if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst>(user))
        fate = std::max(fate, fate_of(slot, user));
      else if (llvm::isa<llvm::LoadInst>(user))
        fate = std::max(fate, reads(size_of(user)));
      else if (call && &use != &call->getRawDestUse())
        fate = std::max(fate, reads(length_of(*call)));
      else if (is_printf(user))
        fate = std::max(fate, Fate::printed);
      else if (!call && !(llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == 1))
        fate = Fate::read;
      if (fate == Fate::read) break;
    }
    return fate;
  }

  bool outcome_varies(const llvm::ICmpInst& compare) const {
    const Origins a = pointers_.origins(*compare.getOperand(0)),
                  b = pointers_.origins(*compare.getOperand(1));
    // A pointer in memory is a home address, which another device's never equals.
    if ((a.unknown && varies(b)) || (b.unknown && varies(a))) return true;
    if ((is_stored(a) && !b.globals.empty()) || (is_stored(b) && !a.globals.empty())) return true;
    // Each device lays out its variables in an order of its own.
    return compare.isRelational() && a.is_global() && b.is_global() && a.globals != b.globals;
  }

  bool is_stored(const Origins& origins) const {
    return llvm::any_of(origins.buffers, [&](unsigned index) {
      const Buffer& buffer = pointers_.buffers()[index];
      return buffer.is_loaded || buffer.pointee == mekong::Pointee::code;
    });
  }

  /// Differences within one object and tests of alignment are the same on every device.
  bool is_same_everywhere(const llvm::User& user, const llvm::Value& pointer) const {
    using namespace llvm::PatternMatch;
    const llvm::Value *left = nullptr, *right = nullptr;
    if (match(&user, m_Sub(m_PtrToInt(m_Value(left)), m_PtrToInt(m_Value(right))))) {
      const Origins a = pointers_.origins(*left), b = pointers_.origins(*right);
      if (a.unknown || b.unknown || is_stored(a) || is_stored(b)) return false;
      // C++ subtracts pointers only within one array, and then divides exactly by its element.
      const bool counts_elements = llvm::all_of(user.users(), [](const llvm::User* next) {
        return match(next, m_Exact(m_SDiv(m_Value(), m_ConstantInt())));
      });
      return (counts_elements && a.is_global() && b.is_global()) ||
             (a.buffers == b.buffers && a.globals == b.globals && a.buffers.size() <= 1 &&
              a.globals.size() <= 1);
    }
    std::uint64_t alignment = preserved_alignment;
    for (const llvm::Value* global : pointers_.origins(pointer).globals)
      alignment = std::min(alignment, global->getPointerAlignment(layout_).value());
    const llvm::APInt* constant = nullptr;
    if (match(&user, m_And(m_Value(), m_APInt(constant)))) return constant->ult(alignment);
    return match(&user, m_URem(m_Value(), m_Power2(constant))) && constant->ule(alignment);
  }

  const Pointers& pointers_;
  const llvm::DataLayout& layout_;
  bool rebases_arguments_; ///< Otherwise the twin keeps home addresses.
};

} // namespace

void check_escapes(const llvm::Instruction& instruction, const Pointers& pointers, Kernel& kernel) {
  const llvm::DataLayout& layout = instruction.getDataLayout();
  if (!EscapeFinder(pointers, layout, true).find(instruction)) return;
  if (const auto reason = EscapeFinder(pointers, layout, false).find(instruction))
    kernel.reject({*reason, position_of(instruction, kernel.where),
                   reason == Reason::unknown_call ? "printf of a pointer" : ""});
  else
    kernel.keeps_home_addresses = true;
}

} // namespace mekc::analysis
