#include "analysis/effects/effects.h"

#include "analysis/effects/device_heap.h"
#include "analysis/effects/escapes.h"
#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/positions.h"
#include "analysis/effects/pure_calls.h"
#include "analysis/effects/retry_loops.h"
#include "analysis/effects/texture_fetches.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstVisitor.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using mekong::AccessKind;
using mekong::NumberKind;

bool starts_with_any(llvm::StringRef name, std::initializer_list<llvm::StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](llvm::StringRef prefix) { return name.starts_with(prefix); });
}

std::optional<AccessKind> reduction_of(const llvm::AtomicRMWInst& atomic) {
  switch (atomic.getOperation()) {
  case llvm::AtomicRMWInst::Add:
  case llvm::AtomicRMWInst::Sub:
  case llvm::AtomicRMWInst::FAdd:
  case llvm::AtomicRMWInst::FSub:
    return AccessKind::atomic_add;
  case llvm::AtomicRMWInst::Min:
  case llvm::AtomicRMWInst::UMin:
    return AccessKind::atomic_min;
  case llvm::AtomicRMWInst::Max:
  case llvm::AtomicRMWInst::UMax:
    return AccessKind::atomic_max;
  case llvm::AtomicRMWInst::And:
    return AccessKind::atomic_and;
  case llvm::AtomicRMWInst::Or:
    return AccessKind::atomic_or;
  case llvm::AtomicRMWInst::Xor:
    return AccessKind::atomic_xor;
  case llvm::AtomicRMWInst::Xchg: // Without its result it is a store, and merging tears none.
    return AccessKind::write;
  default:
    return std::nullopt;
  }
}

NumberKind number_of(const llvm::AtomicRMWInst& atomic) {
  if (atomic.isFloatingPointOperation()) return NumberKind::floating;
  const bool is_signed = atomic.getOperation() == llvm::AtomicRMWInst::Min ||
                         atomic.getOperation() == llvm::AtomicRMWInst::Max;
  return is_signed ? NumberKind::signed_integer : NumberKind::unsigned_integer;
}

/// The bytes that `sincos`, `modf`, `frexp` or `remquo` stores through a pointer argument.
unsigned maths_result_width(llvm::StringRef name) {
  return llvm::is_contained({"__nv_sincos", "__nv_sincospi", "__nv_modf"}, name) ? 8 : 4;
}

bool decides_branch(const llvm::Value& value, unsigned depth = 0) {
  constexpr unsigned max_depth = 4;
  return llvm::any_of(value.users(), [&](const llvm::User* user) {
    return llvm::isa<llvm::BranchInst>(user) ||
           (depth < max_depth && decides_branch(*user, depth + 1));
  });
}

/// Whether a value is made from the thread's place in its block, and constants.
bool is_same_in_every_block(const llvm::Value& value, unsigned depth = 0) {
  constexpr unsigned max_depth = 6;
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&value))
    return llvm::StringRef(special_register(*call).value_or("")).contains("tid.");
  if (!llvm::isa<llvm::BinaryOperator, llvm::CastInst>(value))
    return llvm::isa<llvm::ConstantInt>(value);
  return depth < max_depth &&
         llvm::all_of(
             llvm::cast<llvm::User>(value).operand_values(),
             [&](const llvm::Value* part) { return is_same_in_every_block(*part, depth + 1); });
}

/// Whether it lies under a test such as `threadIdx.x == 0`. Only costs depend on the answer.
bool is_for_one_thread(const llvm::BasicBlock& block, const llvm::DominatorTree& dominators) {
  using namespace llvm::PatternMatch;
  for (const auto* above = dominators.getNode(&block)->getIDom(); above; above = above->getIDom()) {
    llvm::Value *test = nullptr, *index = nullptr;
    llvm::BasicBlock *taken = nullptr, *other = nullptr;
    if (!match(above->getBlock()->getTerminator(), m_Br(m_Value(test), taken, other))) continue;
    const auto picks = [&](llvm::CmpInst::Predicate predicate) {
      const auto one = m_SpecificICmp(predicate, m_Value(index), m_Value());
      return match(test, one) ||
             (predicate == llvm::CmpInst::ICMP_EQ ? match(test, m_c_LogicalAnd(one, m_Value()))
                                                  : match(test, m_c_LogicalOr(one, m_Value())));
    };
    const llvm::BasicBlock* chosen = picks(llvm::CmpInst::ICMP_EQ)   ? taken
                                     : picks(llvm::CmpInst::ICMP_NE) ? other
                                                                     : nullptr;
    if (chosen && is_same_in_every_block(*index) &&
        !match(index, m_CombineOr(m_And(m_Value(), m_Value()), m_IRem(m_Value(), m_Value()))) &&
        dominators.dominates({above->getBlock(), chosen}, &block))
      return true;
  }
  return false;
}

bool is_block_index(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call && special_register(*call).value_or("").starts_with("ctaid");
}

class EffectFinder : public llvm::InstVisitor<EffectFinder> {
public:
  EffectFinder(llvm::Function& function, const Pointers& pointers, Kernel& kernel)
      : layout_(function.getDataLayout()), pointers_(pointers), kernel_(kernel),
        dominators_(function), retried_(find_retried_reductions(function)),
        reads_block_index_(llvm::any_of(llvm::instructions(function), is_block_index)) {}

  std::vector<MemoryOperation> take() {
    // Such twins have all calls inlined.
    if (kernel_.needs_addressing())
      for (const llvm::CallBase* call : recursions_)
        reject(*call, Reason::unknown_call,
               "recursion in " + llvm::demangle(call->getCalledFunction()->getName()));
    return std::move(operations_);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how InstVisitor dispatches.
  void visitLoadInst(llvm::LoadInst& load) {
    // The reduction's own access covers these bytes, and any value serves as a first guess.
    if (std::ranges::count(retried_, &load, &RetriedReduction::first_guess)) return;
    const NumberKind number = pointers_.buffer_at(load)        ? NumberKind::pointer
                              : !load.getType()->isIntegerTy() ? NumberKind::floating
                              : looks_unsigned(load)           ? NumberKind::unsigned_integer
                                                               : NumberKind::signed_integer;
    const bool global = record(load, *load.getPointerOperand(), AccessKind::read,
                               size_of(load.getType()), load.getAlign(), number);
    if (global && !load.isSimple()) communicate(load, Reason::volatile_access);
  }

  void visitStoreInst(llvm::StoreInst& store) {
    const bool global = record(store, *store.getPointerOperand(), AccessKind::write,
                               size_of(store.getValueOperand()->getType()), store.getAlign());
    if (global && !store.isSimple()) communicate(store, Reason::volatile_access);
  }

  void visitAtomicRMWInst(llvm::AtomicRMWInst& atomic) {
    const unsigned width = size_of(atomic.getType());
    const bool plain_number = !atomic.getType()->isVectorTy() && (width == 4 || width == 8);
    const std::optional<AccessKind> reduction = plain_number ? reduction_of(atomic) : std::nullopt;
    const AccessKind kind = reduction && atomic.use_empty() ? *reduction : AccessKind::update;
    const bool global = record(atomic, *atomic.getPointerOperand(), kind, width, atomic.getAlign(),
                               number_of(atomic));
    if (!global || kind != AccessKind::update) return;
    const bool counts_around = atomic.getOperation() == llvm::AtomicRMWInst::UIncWrap ||
                               atomic.getOperation() == llvm::AtomicRMWInst::UDecWrap;
    if (reduction)
      communicate(atomic, Reason::atomic_result);
    else if (counts_around && width == 4)
      communicate(atomic, Reason::ordered_atomic);
    else
      reject(atomic, Reason::ordered_atomic);
  }

  void visitAtomicCmpXchgInst(llvm::AtomicCmpXchgInst& atomic) {
    const unsigned width = size_of(atomic.getNewValOperand()->getType());
    llvm::Value& pointer = *atomic.getPointerOperand();
    const auto reduction = std::ranges::find(retried_, &atomic, &RetriedReduction::swap);
    if (reduction != retried_.end())
      record_retried(atomic, *reduction, width);
    else if (record(atomic, pointer, AccessKind::update, width, atomic.getAlign()))
      width == 4 || width == 8 ? communicate(atomic, Reason::ordered_atomic)
                               : reject(atomic, Reason::ordered_atomic);
  }

  void record_retried(llvm::AtomicCmpXchgInst& swap, const RetriedReduction& reduction,
                      unsigned width) {
    const std::size_t earlier = operations_.size();
    record(swap, *swap.getPointerOperand(), reduction.kind, width, swap.getAlign(),
           reduction.number);
    const bool adds_floats = reduction.kind == AccessKind::atomic_add &&
                             reduction.number == NumberKind::floating && width == 4;
    const bool flushes =
        swap.getFunction()->getDenormalMode(llvm::APFloat::IEEEsingle()).outputsAreZero();
    for (MemoryOperation& operation : llvm::drop_begin(operations_, earlier))
      operation.access.keeps_denormals = adds_floats && !flushes;
  }

  void visitFenceInst(llvm::FenceInst& fence) { communicate(fence, Reason::memory_fence); }

  void visitMemSetInst(llvm::MemSetInst& fill) {
    record_range(fill, *fill.getRawDest(), AccessKind::write, fill.getDestAlign());
  }

  void visitMemTransferInst(llvm::MemTransferInst& copy) {
    record_range(copy, *copy.getRawSource(), AccessKind::read, copy.getSourceAlign());
    record_range(copy, *copy.getRawDest(), AccessKind::write, copy.getDestAlign());
  }

  void visitCallBase(llvm::CallBase& call) {
    if (call.isInlineAsm()) return visit_ptx(call);
    if (const std::optional<CodeTest> test = as_code_test(call)) return visit_test(call, *test);
    const llvm::Function* callee = call.getCalledFunction();
    if (!callee) return reject_pointer_call(call);
    const llvm::StringRef name = callee->getName();
    if (callee->isIntrinsic()) return visit_intrinsic(call, name);
    if (name.starts_with("__nv_") && callee->isDeclaration()) return visit_maths(call, name);
    if (is_heap_call(call)) return use_heap(call, name);
    if (only_computes(call)) return recursions_.push_back(&call);
    kernel_.prints |= name == "vprintf";
    if (name == "__assertfail")
      for (llvm::Value* argument : call.args()) check_private(call, *argument, name);
    else if (name != "vprintf")
      reject(call, Reason::unknown_call,
             (callee->isDeclaration() || callee->isInterposable() ? "" : "recursion in ") +
                 llvm::demangle(name));
  }

  void visitInstruction(llvm::Instruction& instruction) {
    if (instruction.mayReadOrWriteMemory())
      reject(instruction, Reason::unknown_call, instruction.getOpcodeName());
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

private:
  unsigned size_of(llvm::Type* type) const { return layout_.getTypeStoreSize(type); }

  void reject(const llvm::Instruction& culprit, Reason reason, llvm::StringRef detail = {}) {
    kernel_.reject({reason, position_of(culprit, kernel_.where), detail.str()});
  }

  void reject_pointer_call(const llvm::Instruction& culprit) {
    reject(culprit, Reason::unknown_call, "through a pointer");
  }

  /// The runtime must be able to see, before the launch, every pointer that is tested.
  void visit_test(llvm::CallBase& call, const CodeTest& test) {
    const Origins origins = pointers_.origins(*test.pointer);
    if (origins.other || origins.unknown) return reject_pointer_call(call);
    if (test.pointee == mekong::Pointee::object)
      record(call, *test.pointer, AccessKind::read, sizeof(void*), llvm::Align(sizeof(void*)),
             NumberKind::pointer);
    else if (!origins.globals.empty() || llvm::any_of(origins.buffers, [&](unsigned buffer) {
               return pointers_.buffers()[buffer].pointee != mekong::Pointee::code;
             }))
      reject_pointer_call(call);
  }

  /// The kernel must run where the heap is, but reaches no further allocation for that.
  void use_heap(const llvm::CallBase& call, llvm::StringRef name) {
    const bool had_footprints = kernel_.has_footprints();
    reject(call, Reason::unknown_call, name);
    kernel_.has_footprints_at_home = had_footprints;
  }

  /// For a way to talk to other blocks that a twin can extend to other devices.
  void communicate(const llvm::Instruction& means, Reason reason) {
    // Blocks that cannot tell themselves apart all write the same memory, so on other devices
    // every such access would be remote.
    if (!reads_block_index_) return reject(means, reason);
    kernel_.require_peers({reason, position_of(means, kernel_.where), {}});
  }

  /// Returns whether the operation may reach global memory.
  bool record(llvm::Instruction& instruction, llvm::Value& pointer, AccessKind kind, unsigned width,
              llvm::MaybeAlign alignment, NumberKind number = NumberKind::floating,
              llvm::Value* length = nullptr) {
    const Origins origins = pointers_.origins(pointer);
    if (origins.unknown) reject(instruction, Reason::pointer_from_memory);
    if (width == 0) return false;
    for (const unsigned buffer : origins.buffers) {
      if (pointers_.buffers()[buffer].pointee == mekong::Pointee::code)
        reject_pointer_call(instruction);
      const Access access{.id = static_cast<unsigned>(operations_.size()),
                          .kind = kind,
                          .width = width,
                          .alignment = static_cast<unsigned>(alignment.valueOrOne().value()),
                          .number = number,
                          .where = position_of(instruction, kernel_.where),
                          .loaded_buffer = pointers_.buffer_at(instruction).value_or(0),
                          .is_per_block = kind == AccessKind::update &&
                                          is_for_one_thread(*instruction.getParent(), dominators_)};
      operations_.push_back(
          {&instruction, &pointer, length, buffer, origins.is_one_buffer(), access});
    }
    return !origins.buffers.empty();
  }

  void record_range(llvm::MemIntrinsic& call, llvm::Value& pointer, AccessKind kind,
                    llvm::MaybeAlign alignment) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call.getLength());
    const bool global =
        length && length->getValue().isIntN(31)
            ? record(call, pointer, kind, length->getZExtValue(), alignment)
            : record(call, pointer, kind, 1, std::nullopt, NumberKind::floating, call.getLength());
    if (global && call.isVolatile()) reject(call, Reason::volatile_access);
  }

  void visit_ptx(llvm::CallBase& call) {
    const PtxEffect effect = effect_of_ptx(call);
    if (effect.rejection) reject(call, *effect.rejection, effect.instruction);
    for (const auto& [pointer, access] : effect.accesses) {
      if (!record(call, *pointer, access.kind, access.width, llvm::Align(access.alignment),
                  access.number))
        continue;
      if (access.talk)
        access.works_on_peers ? communicate(call, *access.talk) : reject(call, *access.talk);
      // Loads that bypass the cache are how some programs poll a flag. They have no scope to widen.
      else if (access.polls && decides_branch(call))
        reject(call, Reason::volatile_access);
    }
    if (effect.fences) communicate(call, Reason::memory_fence);
  }

  void visit_maths(llvm::CallBase& call, llvm::StringRef name) {
    const bool stores = starts_with_any(
        name, {"__nv_sincos", "__nv_fast_sincos", "__nv_modf", "__nv_frexp", "__nv_remquo"});
    for (llvm::Value* argument : call.args()) {
      if (stores && argument->getType()->isPointerTy())
        record(call, *argument, AccessKind::write, maths_result_width(name),
               llvm::Align(maths_result_width(name)));
      else
        check_private(call, *argument, name);
    }
  }

  void check_private(llvm::CallBase& call, const llvm::Value& argument, llvm::StringRef name) {
    if (!argument.getType()->isPointerTy()) return;
    const Origins origins = pointers_.origins(argument);
    if (origins.unknown || !origins.buffers.empty()) reject(call, Reason::unknown_call, name);
  }

  void visit_intrinsic(llvm::CallBase& call, llvm::StringRef name) {
    if (const auto special = special_register(call)) {
      if (identifies_hardware(*special)) reject(call, Reason::hardware_identity, *special);
      return;
    }
    if (starts_with_any(name, {"llvm.assume", "llvm.experimental.noalias", "llvm.nvvm.isspacep",
                               "llvm.invariant.", "llvm.objectsize", "llvm.prefetch"}))
      return;
    if (starts_with_any(name, {"llvm.nvvm.tex", "llvm.nvvm.tld4", "llvm.nvvm.txq", "llvm.nvvm.suld",
                               "llvm.nvvm.sust", "llvm.nvvm.suq"}))
      return reject(call, Reason::texture_access);
    // No launch has clusters of more than one block, unless its kernel asks for them.
    if (name.starts_with("llvm.nvvm.barrier.cluster.")) return;
    if (name.contains("cluster") || name.contains("mapa") || name == "llvm.nvvm.exit")
      return reject(call, Reason::unknown_call, name);
    if (starts_with_any(name, {"llvm.nvvm.membar.gl", "llvm.nvvm.membar.sys"}))
      return communicate(call, Reason::memory_fence);
    if (name.starts_with("llvm.nvvm.fence")) return reject(call, Reason::memory_fence);
    if (name.starts_with("llvm.nvvm.atomic.")) {
      const unsigned width = size_of(call.getType());
      if (record(call, *call.getArgOperand(0), AccessKind::update, width, llvm::Align(width)))
        reject(call, Reason::ordered_atomic, "with an explicit scope");
      return;
    }
    const bool within_block =
        starts_with_any(name, {"llvm.nvvm.bar.", "llvm.nvvm.barrier", "llvm.nvvm.membar.cta",
                               "llvm.nvvm.nanosleep", "llvm.trap", "llvm.debugtrap"});
    if (!within_block && !call.onlyAccessesInaccessibleMemOrArgMem())
      reject(call, Reason::unknown_call, name);
    for (llvm::Value* argument : call.args()) check_private(call, *argument, name);
  }

  const llvm::DataLayout& layout_;
  const Pointers& pointers_;
  Kernel& kernel_;
  llvm::DominatorTree dominators_;
  std::vector<RetriedReduction> retried_;
  bool reads_block_index_;
  std::vector<const llvm::CallBase*> recursions_; ///< That only compute.
  std::vector<MemoryOperation> operations_;
};

} // namespace

std::vector<MemoryOperation> find_effects(llvm::Function& function, const Pointers& pointers,
                                          Kernel& kernel) {
  if (function.hasFnAttribute("nvvm.cluster_dim"))
    kernel.reject({Reason::hardware_identity, kernel.where, "it runs in clusters"});
  const auto surfaces =
      std::ranges::count(pointers.buffers(), mekong::Pointee::surface, &Buffer::pointee);
  if (surfaces > mekong::Addressing::max_surfaces)
    kernel.reject({Reason::texture_access, kernel.where, "there are too many surfaces"});
  if (textures_to_look_up(pointers.buffers()) > mekong::Addressing::max_textures)
    kernel.reject({Reason::texture_access, kernel.where, "there are too many textures"});
  // The runtime cannot see an object that comes from local or shared memory, or a constant table.
  for (const llvm::Instruction& instruction : llvm::instructions(function))
    if (texture_shape(instruction) != mekong::TextureShape::none &&
        !pointers.buffer_at(instruction))
      kernel.reject({Reason::texture_access, position_of(instruction, kernel.where), {}});
  kernel.keeps_home_addresses = !kernel.code_addresses.empty() || surfaces > 0 ||
                                llvm::any_of(pointers.buffers(), std::mem_fn(&Buffer::is_loaded));
  EffectFinder finder(function, pointers, kernel);
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function))
    for (llvm::Instruction& instruction : *block) {
      finder.visit(instruction);
      if (kernel.has_footprints()) check_escapes(instruction, pointers, kernel);
    }
  return finder.take();
}

bool looks_unsigned(const llvm::Value& value) {
  if (!value.hasUseList()) return false;
  bool used_unsigned = false;
  for (const llvm::User* user : value.users()) {
    const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(user);
    const unsigned opcode = llvm::Operator::getOpcode(user);
    if ((compare && compare->isSigned()) || opcode == llvm::Instruction::SExt ||
        opcode == llvm::Instruction::SDiv || opcode == llvm::Instruction::SRem)
      return false;
    used_unsigned |= (compare && compare->isUnsigned()) || opcode == llvm::Instruction::ZExt ||
                     opcode == llvm::Instruction::UDiv || opcode == llvm::Instruction::URem;
  }
  return used_unsigned;
}

} // namespace mekc::analysis
