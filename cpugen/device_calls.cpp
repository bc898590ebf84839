#include "cpugen/denormals.h"
#include "cpugen/lowering.h"
#include "cpugen/ptx/inline_asm.h"
#include "cpugen/ptx/intrinsics.h"
#include "cpugen/ptx/numbers.h"
#include "cpugen/surfaces.h"
#include "cpugen/textures.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>

namespace mekc::cpugen {
namespace {

Builder start_body(Function& function) {
  function.deleteBody();
  function.setLinkage(GlobalValue::InternalLinkage);
  return Builder(BasicBlock::Create(function.getContext(), "", &function));
}

void return_anything(Builder& b) {
  Type* type = b.getCurrentFunctionReturnType();
  type->isVoidTy() ? b.CreateRetVoid() : b.CreateRet(Constant::getNullValue(type));
}

void define_as_unsupported(Function& function, const Twine& feature) {
  Builder b = start_body(function);
  mark_unsupported(b, feature);
  return_anything(b);
}

/// A function that does what `translate` writes into it, or else names what it could not do.
Function* translated(Module& module, FunctionType* type, function_ref<void(Function&)> translate) {
  Function* function = Function::Create(type, GlobalValue::InternalLinkage, "translated", module);
  try {
    translate(*function);
  } catch (const Unsupported& unsupported) {
    define_as_unsupported(*function, unsupported.feature);
  }
  return function;
}

void redirect(CallInst& call, Function* callee) {
  call.setCalledFunction(callee);
  call.setAttributes({});
}

/// libdevice builds these from directed rounding, which is slow on a CPU.
void define_faster_maths(Module& module) {
  if (Function* function = module.getFunction("__nv_expf")) {
    Builder b = start_body(*function);
    b.CreateRet(ptx::exp(b, function->getArg(0)));
  }
  for (const char* name : {"__nv_roundf", "__nv_round"}) {
    if (Function* function = module.getFunction(name)) {
      Builder b = start_body(*function);
      b.CreateRet(b.CreateUnaryIntrinsic(Intrinsic::round, function->getArg(0)));
    }
  }
}

void answer_reflection(CallInst& call, bool flushes) {
  StringRef question;
  getConstantStringInfo(call.getArgOperand(0)->stripPointerCasts(), question);
  const unsigned answer = StringSwitch<unsigned>(question)
                              .Case("__CUDA_ARCH", 750)
                              .Case("__CUDA_FTZ", flushes)
                              .Cases({"__CUDA_PREC_SQRT", "__CUDA_PREC_DIV"}, 1)
                              .Default(0);
  call.replaceAllUsesWith(ConstantInt::get(call.getType(), answer));
  call.eraseFromParent();
}

/// PTX flushes only where it says so. But halves are normal as floats, and a denormal float makes
/// a difference to one only if it is rounded away from zero.
bool may_flush(StringRef instructions) {
  if (instructions.contains("bf16")) return false;
  return instructions.contains("ftz") ||
         (instructions.contains("f16") && !instructions.contains(".rp.") &&
          !instructions.contains(".rm."));
}

/// Gives a body to a function that the GPU's driver would supply, or that nothing does.
void define_external(Function& function) {
  const StringRef name = function.getName();
  const StringRef service = StringSwitch<StringRef>(name)
                                .Case("vprintf", "printf")
                                .Cases({"malloc", "free"}, name)
                                .Case("__assertfail", "assertion_failed")
                                .Cases({"__cxa_pure_virtual", "__cxa_deleted_virtual"}, "trap")
                                .Default("");
  if (service.empty())
    return define_as_unsupported(
        function, name.contains("cudaLaunchDevice") || name.contains("cudaGetParameterBuffer")
                      ? "launches from device code"
                      : "calls of the external function " + demangle(name));
  Builder b = start_body(function);
  SmallVector<Value*> arguments(make_pointer_range(function.args()));
  if (service == "assertion_failed") {
    arguments.resize(4);
    for (const Field field : {Field::block, Field::thread})
      for (const unsigned axis : {0, 1, 2})
        arguments.push_back(read_context(b, along(field, axis)));
  }
  CallInst* result = call_service(b, service, function.getReturnType(), arguments);
  result->getType()->isVoidTy() ? b.CreateRetVoid() : b.CreateRet(result);
  function.setName("device." + name.str()); // Or LLVM would take it for the C library's.
}

} // namespace

Error link_libdevice(Module& module, const std::string& path) {
  define_faster_maths(module);
  if (none_of(module, [](const Function& function) {
        return function.isDeclaration() && function.getName().starts_with("__nv_");
      }))
    return Error::success();
  SMDiagnostic diagnostic;
  std::unique_ptr<Module> library = getLazyIRFileModule(path, diagnostic, module.getContext());
  if (!library)
    return createStringError("cannot read libdevice at '" + path + "': " + diagnostic.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link libdevice at '" + path + "'");
  return Error::success();
}

void lower_device_calls(Module& module, bool flushes) {
  SmallVector<CallInst*> calls;
  for (Function& function : module)
    for (Instruction& instruction : instructions(function))
      if (auto* call = dyn_cast<CallInst>(&instruction)) calls.push_back(call);

  DenseMap<Value*, Function*> translations;
  for (CallInst* call : calls) {
    Value* callee = call->getCalledOperand();
    StringRef name = isa<Function>(callee) ? callee->getName() : "";
    if (name == "__nvvm_reflect" || name == "llvm.nvvm.reflect") {
      answer_reflection(*call, flushes);
      continue;
    }
    const auto* code = dyn_cast<InlineAsm>(callee);
    if (name == "llvm.trap" || name == "llvm.debugtrap") name = "llvm.nvvm.trap";
    if (!code && !name.consume_front("llvm.nvvm.") && !isa<VAStartInst>(call)) continue;
    Function*& translation = translations[callee];
    if (!translation)
      translation = translated(module, call->getFunctionType(), [&](Function& function) {
        if (isa<VAStartInst>(call)) throw Unsupported{"variadic device functions"};
        if (code &&
            (translate_texture_fetch(*code, function) || translate_surface_access(*code, function)))
          return;
        code ? ptx::translate_inline_asm(*code, function)
             : ptx::translate_intrinsic(name, function);
        if (flushes && !may_flush(code ? code->getAsmString() : name)) keep_denormals(function);
      });
    redirect(*call, translation);
  }

  for (Function& function : module)
    if (function.isDeclaration() && !function.isIntrinsic() && !function.use_empty() &&
        !function.getName().starts_with("mekc."))
      define_external(function);
}

} // namespace mekc::cpugen
