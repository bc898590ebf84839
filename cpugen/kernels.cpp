#include "cpugen/kernels.h"

#include <llvm/Demangle/Demangle.h>

namespace mekc::cpugen {
namespace {

constexpr StringLiteral twin_suffix = "_mekong_twin";

std::vector<format::Parameter> lay_out_parameters(const Function& kernel) {
  const DataLayout& layout = kernel.getDataLayout();
  std::vector<format::Parameter> parameters;
  std::uint64_t end = 0;
  for (const Argument& argument : kernel.args()) {
    Type* type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    const MaybeAlign declared = argument.hasByValAttr() ? argument.getParamAlign() : std::nullopt;
    const std::uint64_t offset = alignTo(end, declared.value_or(layout.getABITypeAlign(type)));
    end = offset + layout.getTypeAllocSize(type);
    parameters.push_back({offset, end - offset, offset});
  }
  return parameters;
}

unsigned max_threads_per_block(const Function& kernel) {
  constexpr unsigned limit = 1024;
  if (!kernel.hasFnAttribute("nvvm.maxntid")) return limit;
  std::uint64_t threads = 1;
  for (const StringRef text : split(kernel.getFnAttribute("nvvm.maxntid").getValueAsString(), ','))
    if (unsigned extent = 0; !text.getAsInteger(10, extent)) threads *= extent;
  return std::min<std::uint64_t>(threads, limit);
}

Function* wrap(Function& kernel, ArrayRef<format::Parameter> parameters) {
  Builder b(kernel.getContext());
  Function* thread = Function::Create(FunctionType::get(b.getVoidTy(), {b.getPtrTy()}, false),
                                      GlobalValue::ExternalLinkage, kernel.getName() + ".thread",
                                      kernel.getParent());
  Argument* packed = thread->getArg(0);
  mark_as_constant_block(
      *packed, parameters.empty() ? 0 : parameters.back().offset + parameters.back().size);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", thread));
  SmallVector<Value*> arguments;
  for (const auto [argument, parameter] : zip(kernel.args(), parameters)) {
    Value* address = b.CreateConstInBoundsGEP1_64(b.getInt8Ty(), packed, parameter.offset);
    Type* type = argument.getType();
    if (argument.hasByValAttr()) {
      arguments.push_back(b.CreateAddrSpaceCast(address, type));
    } else if (type->isIntegerTy(1)) {
      arguments.push_back(b.CreateIsNotNull(b.CreateLoad(b.getInt8Ty(), address)));
    } else {
      arguments.push_back(b.CreateLoad(type, address));
    }
  }
  CallInst* call = b.CreateCall(&kernel, arguments);
  call->setAttributes(kernel.getAttributes().removeFnAttributes(b.getContext()));
  b.CreateRetVoid();
  return thread;
}

/// The demangled name that the kernel of this twin must have. Empty if it is no twin.
std::string kernel_signature_of(const Function& twin) {
  const std::string signature = demangle(twin.getName());
  const auto [name, after_name] = StringRef(signature).split(twin_suffix);
  auto [template_arguments, parameters] = after_name.split("(mekong::Partition");
  if (parameters.empty()) return "";
  parameters.consume_front(", ");
  return (name + template_arguments + "(" + parameters).str();
}

/// Maps kernels to twins, where names leave no doubt.
DenseMap<const Function*, const Function*> pair_with_twins(ArrayRef<Function*> functions) {
  StringMap<SmallVector<const Function*, 1>> kernels, twins;
  for (const Function* function : functions) {
    kernels[demangle(function->getName())].push_back(function);
    twins[kernel_signature_of(*function)].push_back(function);
  }
  DenseMap<const Function*, const Function*> pairs;
  for (const auto& [signature, named] : kernels)
    if (const auto found = twins.lookup(signature);
        named.size() == 1 && found.size() == 1 && found[0]->arg_size() == named[0]->arg_size() + 1)
      pairs[named[0]] = found[0];
  // A twin that was made from IR says whose it is.
  for (const Function* twin : functions)
    if (const Attribute kernel = twin->getFnAttribute("mekong-twin-of"); kernel.isValid())
      pairs[twin->getParent()->getFunction(kernel.getValueAsString())] = twin;
  return pairs;
}

} // namespace

void mark_as_constant_block(Argument& pointer, std::uint64_t bytes) {
  pointer.addAttr(Attribute::NoAlias);
  pointer.addAttr(Attribute::ReadOnly);
  pointer.addAttr(Attribute::getWithAlignment(pointer.getContext(), Align(8)));
  pointer.addAttr(Attribute::getWithDereferenceableBytes(pointer.getContext(),
                                                         std::max<std::uint64_t>(bytes, 1)));
}

Kernels extract_kernels(Module& module) {
  SmallVector<Function*> functions;
  for (Function& function : module) {
    if (function.getCallingConv() == CallingConv::PTX_Kernel && !function.isDeclaration())
      functions.push_back(&function);
    function.setCallingConv(CallingConv::C);
  }
  const auto twins = pair_with_twins(functions);

  Kernels found;
  DenseMap<const Function*, std::size_t> code_of;
  for (Function* function : functions) {
    if (twins.contains(function)) continue;
    code_of[function] = found.codes.size();
    found.codes.push_back({wrap(*function, lay_out_parameters(*function))});
  }
  for (const Function* function : functions) {
    const Function* twin = twins.lookup(function);
    Kernel kernel{function->getName().str(), lay_out_parameters(*function),
                  max_threads_per_block(*function), code_of.at(twin ? twin : function),
                  twin != nullptr};
    if (twin) {
      const std::vector<format::Parameter> with_partition = lay_out_parameters(*twin);
      for (const auto [own, shifted] : zip(kernel.parameters, drop_begin(with_partition)))
        own.code_offset = shifted.offset;
    }
    found.kernels.push_back(std::move(kernel));
  }
  return found;
}

} // namespace mekc::cpugen
