// How a rewritten source names device code by symbol, in calls to functions of rewritten.h.
#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace mekc::rewriter {

/// The calls to a function in the namespace `mekong`.
inline llvm::SmallVector<llvm::CallInst*> calls_to(llvm::Module& module, llvm::StringRef name) {
  const std::string prefix = ("_ZN6mekong" + llvm::Twine(name.size()) + name + "E").str();
  llvm::SmallVector<llvm::CallInst*> calls;
  for (llvm::Function& function : module)
    if (function.getName().starts_with(prefix))
      for (llvm::User* user : function.users())
        if (auto* call = llvm::dyn_cast<llvm::CallInst>(user)) calls.push_back(call);
  std::ranges::reverse(calls);
  return calls;
}

/// The string literal that is an argument of the call.
inline llvm::StringRef text_argument(const llvm::CallInst& call, unsigned number) {
  llvm::StringRef text;
  llvm::getConstantStringInfo(call.getArgOperand(number)->stripPointerCasts(), text);
  return text;
}

/// In relocatable code, the symbol of what is local to a file ends in a hash of the compilation.
inline llvm::StringRef without_file_hash(llvm::StringRef symbol) {
  constexpr std::size_t max_hash_digits = 32;
  for (const char* mark : {"__intern__", "__static__"})
    if (const auto [name, hash] = symbol.rsplit(mark);
        !hash.empty() && hash.size() <= max_hash_digits &&
        hash.find_first_not_of("0123456789abcdefABCDEF_") == llvm::StringRef::npos)
      return name;
  return symbol;
}

/// It is mangled as an entity within the kernel, so that profilers can demangle it.
inline std::string twin_symbol(llvm::StringRef kernel) {
  const std::string length = kernel.consume_front("_Z") ? "" : std::to_string(kernel.size());
  return "_ZZ" + length + kernel.str() + "E12_mekong_twin";
}

} // namespace mekc::rewriter
