#include "rewriter/addressing.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/texture_fetches.h"
#include "analysis/prepare/known_callees.h"
#include "analysis/prepare/tidying.h"
#include "rewriter/grid_shifter.h"
#include "rewriter/ir_requests.h"

#include <mekong/kernel_model.h>

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::rewriter {
namespace {

using mekong::Addressing;

/// Ten times what the analysis takes on, since it simplifies each helper before inlining it.
constexpr unsigned max_instructions = 1'000'000, max_call_depth = 200;
constexpr unsigned rounds_between_simplifications = 8;

void simplify(llvm::Function& function) {
  llvm::PassBuilder builder;
  llvm::FunctionAnalysisManager analyses;
  llvm::LoopAnalysisManager loops;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(analyses);
  builder.crossRegisterProxies(loops, analyses, components, modules);
  llvm::FunctionPassManager passes;
  llvm::cantFail(
      builder.parsePassPipeline(passes, "sroa,early-cse,instsimplify,simplifycfg,sroa,dce"));
  passes.run(function, analyses);
  analyses.clear();
  analysis::dissolve_aggregates(function);
  analysis::erase_prefetches(function);
  passes.run(function, analyses);
  analyses.clear();
}

/// The maths library follows only the pointers that it is given.
bool needs_inlining(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  return callee && !callee->isDeclaration() &&
         (!callee->getName().starts_with("__nv_") || callee->getName().starts_with("__nv_cvta_"));
}

template <class Kind>
llvm::SmallVector<Kind*> all_of_kind(llvm::Function& function) {
  llvm::SmallVector<Kind*> found;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (auto* one = llvm::dyn_cast<Kind>(&instruction)) found.push_back(one);
  return found;
}

/// False if some call remains whose accesses are out of sight.
bool flatten(llvm::Function& function, llvm::ArrayRef<analysis::LocatedCode> code) {
  for (unsigned depth = 0, stored_depth = 0; depth < max_call_depth; ++depth) {
    auto calls = all_of_kind<llvm::CallBase>(function);
    if (depth % rounds_between_simplifications == rounds_between_simplifications - 1 ||
        llvm::none_of(llvm::make_pointee_range(calls), needs_inlining)) {
      // That may show where a call through a pointer goes, or that a recursion is never entered.
      simplify(function);
      calls = all_of_kind<llvm::CallBase>(function);
      if (llvm::none_of(llvm::make_pointee_range(calls), needs_inlining)) {
        if (analysis::call_known_callees(function) ||
            analysis::call_listed_callees(function, stored_depth++, code))
          continue;
        return llvm::all_of(calls, [](const llvm::CallBase* call) {
          return call->getCalledFunction() || call->isInlineAsm();
        });
      }
    }
    unsigned size = function.getInstructionCount();
    for (llvm::CallBase* call : calls) {
      if (!needs_inlining(*call)) continue;
      size += call->getCalledFunction()->getInstructionCount();
      llvm::InlineFunctionInfo scratch;
      if (size > max_instructions || !llvm::InlineFunction(*call, scratch).isSuccess())
        return false;
    }
  }
  return false;
}

llvm::Value* load_field(llvm::IRBuilderBase& code, std::size_t offset) {
  llvm::Function& function = *code.GetInsertBlock()->getParent();
  return code.CreateLoad(code.getInt64Ty(),
                         code.CreateConstInBoundsGEP1_64(
                             code.getInt8Ty(), function.getArg(function.arg_size() - 1), offset));
}

bool is_never_allocated(const llvm::Value& pointer) {
  const unsigned space = pointer.getType()->getPointerAddressSpace();
  const auto* argument = llvm::dyn_cast<llvm::Argument>(&pointer);
  return llvm::isa<llvm::Constant, llvm::AllocaInst>(pointer) ||
         (argument && argument->hasByValAttr()) ||
         (space != llvm::NVPTXAS::ADDRESS_SPACE_GENERIC &&
          space != llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL);
}

llvm::SmallVector<const llvm::Value*> objects_of(const llvm::Value& pointer) {
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(&pointer, objects, nullptr, /*MaxLookup=*/0);
  return objects;
}

/// Gives each access the device's address. Only arguments and loaded pointers are translated, and
/// what is computed from them is computed again, so that indices stay visible to the optimisers.
class Translator {
public:
  explicit Translator(llvm::Function& function) : function_(function) {
    llvm::IRBuilder<> code(&*function.front().getFirstNonPHIOrDbgOrAlloca());
    begin_ = load_field(code, offsetof(Addressing, home_begin));
    size_ = load_field(code, offsetof(Addressing, home_size));
    offset_ = load_field(code, offsetof(Addressing, offset));
    find_own_addresses();
  }

  /// False if a pointer may or may not be a home address.
  bool run() {
    for (llvm::CallBase* call : all_of_kind<llvm::CallBase>(function_))
      if (const std::optional<analysis::CodeTest> test = analysis::as_code_test(*call))
        look_up_code(*call, *test);
    llvm::SmallVector<llvm::Use*> addresses;
    for (llvm::Instruction& instruction : llvm::instructions(function_))
      for (llvm::Use& operand : instruction.operands())
        if (is_followed(operand)) addresses.push_back(&operand);
    for (llvm::Use* address : addresses) address->set(on_device(*address->get()));
    for (llvm::CallBase* call : all_of_kind<llvm::CallBase>(function_))
      if (call->isInlineAsm()) translate_integer_addresses(*call);
    return is_sure_;
  }

private:
  static bool is_followed(const llvm::Use& operand) {
    const auto& user = *llvm::cast<llvm::Instruction>(operand.getUser());
    if (!operand->getType()->isPointerTy()) return false;
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&user))
      return call->isArgOperand(&operand);
    return user.mayReadOrWriteMemory() &&
           operand.getOperandNo() == (llvm::isa<llvm::StoreInst>(user) ? 1 : 0);
  }

  /// The runtime has let only null through, apart from the addresses that are expected.
  void look_up_code(llvm::CallBase& call, const analysis::CodeTest& test) {
    is_sure_ &= llvm::all_of(objects_of(*test.pointer), [&](const llvm::Value* source) {
      const auto* load = llvm::dyn_cast<llvm::LoadInst>(source);
      return load ? !may_hold_own(*load->getPointerOperand())
                  : llvm::isa<llvm::Argument, llvm::ConstantData>(source);
    });
    llvm::IRBuilder<> code(&call);
    llvm::Value* address = code.CreatePtrToInt(test.pointer, code.getInt64Ty());
    llvm::Value* const none = code.getInt32(Addressing::max_code_addresses);
    llvm::Value* found = none;
    for (const unsigned number : llvm::seq(Addressing::max_code_addresses))
      if (test.code_addresses >> number & 1) {
        llvm::Value* home =
            load_field(code, offsetof(Addressing, code_addresses) + number * sizeof(long long));
        found = code.CreateSelect(code.CreateICmpEQ(address, home), code.getInt32(number), found);
      }
    code.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(code.CreateICmpEQ(found, none),
                                                        call.getIterator(), /*Unreachable=*/true));
    code.CreateIntrinsic(llvm::Intrinsic::trap, {});
    call.replaceAllUsesWith(found);
    call.eraseFromParent();
  }

  void translate_integer_addresses(llvm::CallBase& ptx) {
    const analysis::PtxEffect effect = analysis::effect_of_ptx(ptx);
    // The analysis has simplified its copy further, and may have seen a pointer there.
    is_sure_ &= effect.rejection != Reason::unknown_ptx;
    for (const unsigned argument : effect.addresses)
      if (auto* cast = llvm::dyn_cast<llvm::PtrToIntInst>(ptx.getArgOperand(argument)))
        ptx.setArgOperand(argument, llvm::IRBuilder<>(&ptx).CreatePtrToInt(
                                        on_device(*cast->getPointerOperand()), cast->getType()));
  }

  /// Finds the memory that may hold addresses of the device's own stack, variables or literals.
  /// On another rank those could happen to lie in the range of home addresses.
  void find_own_addresses() {
    const auto is_own = [](const llvm::Value* object) {
      return is_never_allocated(*object) && !llvm::isa<llvm::ConstantData>(object);
    };
    for (const llvm::StoreInst* store : all_of_kind<llvm::StoreInst>(function_))
      if (const llvm::Value& stored = *store->getValueOperand();
          stored.getType()->isPointerTy() && llvm::any_of(objects_of(stored), is_own))
        holding_own_.insert_range(objects_of(*store->getPointerOperand()));
    const auto copies = all_of_kind<llvm::MemTransferInst>(function_);
    for (std::size_t known = ~std::size_t{0};
         std::exchange(known, holding_own_.size()) != holding_own_.size();)
      for (const llvm::MemTransferInst* copy : copies)
        if (may_hold_own(*copy->getRawSource()))
          holding_own_.insert_range(objects_of(*copy->getRawDest()));
  }

  static bool is_table(const llvm::Value* object) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
    return variable && variable->isConstant() && variable->hasDefinitiveInitializer();
  }

  bool may_hold_own(const llvm::Value& address) const {
    return llvm::any_of(objects_of(address), [&](const llvm::Value* object) {
      return is_table(object) || holding_own_.contains(object);
    });
  }

  llvm::Value* on_device(llvm::Value& pointer) {
    if (llvm::Value* known = translated_.lookup(&pointer)) return known;
    if (is_never_allocated(pointer)) return &pointer;
    if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::FreezeInst,
                  llvm::SelectInst, llvm::PHINode>(pointer))
      return recompute(llvm::cast<llvm::Instruction>(pointer));

    auto* load = llvm::dyn_cast<llvm::LoadInst>(&pointer);
    if (load && llvm::all_of(objects_of(*load->getPointerOperand()), is_table)) return &pointer;
    is_sure_ &=
        load ? !may_hold_own(*load->getPointerOperand()) : llvm::isa<llvm::Argument>(pointer);
    llvm::IRBuilder<> code((load ? load : llvm::cast<llvm::Instruction>(offset_))->getNextNode());
    // Host memory has the same address everywhere.
    llvm::Value* is_home = code.CreateICmpULT(
        code.CreateSub(code.CreatePtrToInt(&pointer, code.getInt64Ty()), begin_), size_);
    return translated_[&pointer] =
               code.CreatePtrAdd(&pointer, code.CreateSelect(is_home, offset_, code.getInt64(0)));
  }

  llvm::Value* recompute(llvm::Instruction& original) {
    llvm::Instruction* copy = original.clone();
    copy->insertAfter(original.getIterator());
    translated_[&original] = copy;
    for (llvm::Use& operand : copy->operands())
      if (operand->getType()->isPointerTy()) operand.set(on_device(*operand.get()));
    return copy;
  }

  llvm::Function& function_;
  llvm::Value *begin_, *size_, *offset_;
  llvm::DenseSet<const llvm::Value*> holding_own_;
  llvm::DenseMap<const llvm::Value*, llvm::Value*> translated_;
  bool is_sure_ = true;
};

bool lies_in_a_table(const llvm::Constant& address) {
  return llvm::any_of(address.users(), [](const llvm::User* user) {
    if (const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(user))
      return !table->getName().starts_with("llvm.");
    return llvm::isa<llvm::Constant>(user) && lies_in_a_table(*llvm::cast<llvm::Constant>(user));
  });
}

/// False if one of them is missing, or can also be reached in a way that is not displaced.
bool displace_variables(llvm::Function& function, llvm::StringRef symbols) {
  std::size_t field = offsetof(Addressing, variable_offsets);
  for (const llvm::StringRef symbol : llvm::split(symbols, ' ')) {
    if (symbol.empty()) continue;
    const auto variables = function.getParent()->globals();
    const auto found = llvm::find_if(variables, [&](const llvm::GlobalVariable& variable) {
      return without_file_hash(variable.getName()) == without_file_hash(symbol);
    });
    if (found == variables.end() || lies_in_a_table(*found)) return false;
    llvm::convertUsersOfConstantsToInstructions({&*found}, &function);
    llvm::IRBuilder<> code(&function.front(), function.front().begin());
    // By way of an integer, since the result does not lie in this variable.
    llvm::Value* address =
        code.CreateAdd(code.CreatePtrToInt(&*found, code.getInt64Ty()), load_field(code, field));
    found->replaceUsesWithIf(code.CreateIntToPtr(address, found->getType()), [&](llvm::Use& use) {
      const auto* user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
      return user && user->getFunction() == &function;
    });
    field += sizeof(long long);
  }
  return true;
}

/// Has each fetch use the device's own object in place of the home device's.
void look_up_textures(llvm::Function& function, unsigned count) {
  using mekong::TexturePair;
  for (llvm::CallBase* call : all_of_kind<llvm::CallBase>(function)) {
    if (!analysis::is_texture_fetch(*call)) continue;
    llvm::IRBuilder<> code(call);
    llvm::Value* const given = call->getArgOperand(0);
    llvm::Value* found = given;
    for (const unsigned number : llvm::seq(count)) {
      const std::size_t pair = offsetof(Addressing, textures) + number * sizeof(TexturePair);
      llvm::Value* home = load_field(code, pair + offsetof(TexturePair, home));
      llvm::Value* own = load_field(code, pair + offsetof(TexturePair, own));
      found = code.CreateSelect(code.CreateICmpEQ(given, home), own, found);
    }
    call->setArgOperand(0, found);
  }
}

void widen_to_system(llvm::Function& function) {
  function.addFnAttr(system_scope_attribute);
  const llvm::SyncScope::ID device = function.getContext().getOrInsertSyncScopeID("device");
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
        call && call->getIntrinsicID() == llvm::Intrinsic::nvvm_membar_gl)
      call->setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
          function.getParent(), llvm::Intrinsic::nvvm_membar_sys));
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction); call && call->isInlineAsm()) {
      const auto& ptx = *llvm::cast<llvm::InlineAsm>(call->getCalledOperand());
      call->setCalledOperand(llvm::InlineAsm::get(ptx.getFunctionType(),
                                                  analysis::with_system_scope(ptx.getAsmString()),
                                                  ptx.getConstraintString(), ptx.hasSideEffects()));
    }
    // Updates get their scope after the optimiser has run.
    if (llvm::isa<llvm::FenceInst, llvm::LoadInst, llvm::StoreInst>(instruction) &&
        llvm::getAtomicSyncScopeID(&instruction) == device)
      llvm::setAtomicSyncScopeID(&instruction, llvm::SyncScope::System);
  }
}

} // namespace

llvm::Function* copy_with_addressing(llvm::Function& kernel, const AddressingNeeds& needs) {
  llvm::LLVMContext& context = kernel.getContext();
  const unsigned last = kernel.arg_size();
  llvm::Function& copy = *copy_with_parameters(kernel, {llvm::PointerType::getUnqual(context)},
                                               last, kernel.getName() + "_addressing");
  const std::size_t bytes =
      needs.textures > 0 ? sizeof(Addressing) : offsetof(Addressing, textures);
  llvm::Type* type =
      llvm::ArrayType::get(llvm::Type::getInt64Ty(context), bytes / sizeof(long long));
  copy.addParamAttr(last, llvm::Attribute::getWithByValType(context, type));
  copy.addParamAttr(last,
                    llvm::Attribute::getWithAlignment(context, llvm::Align::Of<Addressing>()));
  if (!flatten(copy, needs.code) || (needs.keeps_home_addresses && !Translator(copy).run()) ||
      !displace_variables(copy, needs.variables)) {
    copy.eraseFromParent();
    return nullptr;
  }
  look_up_textures(copy, needs.textures);
  if (needs.splits_over_peers) widen_to_system(copy);
  return &copy;
}

} // namespace mekc::rewriter
