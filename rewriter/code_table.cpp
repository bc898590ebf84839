#include "rewriter/code_table.h"

#include "rewriter/ir_requests.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace mekc::rewriter {

std::string spell(llvm::ArrayRef<CodeAddress> addresses, llvm::StringRef source_hash) {
  std::string text = addresses.empty() ? "" : source_hash.str();
  for (const auto& [symbol, offset, depth] : addresses)
    text += llvm::formatv(";{0} {1} {2}", without_file_hash(symbol), offset, depth);
  return text;
}

std::uint64_t digest_of(llvm::StringRef spelling) {
  return spelling.empty() ? 0 : llvm::xxh3_64bits(spelling);
}

std::optional<std::vector<analysis::LocatedCode>> locate_code(llvm::Module& module,
                                                              llvm::StringRef spelling) {
  std::vector<analysis::LocatedCode> code;
  for (const llvm::StringRef entry : llvm::drop_begin(llvm::split(spelling, ';'))) {
    const auto [symbol, numbers] = entry.split(' ');
    const auto [offset, depth] = numbers.split(' ');
    const auto globals = module.global_values();
    const auto found = llvm::find_if(globals, [&](const llvm::GlobalValue& global) {
      return without_file_hash(global.getName()) == symbol && !global.isDeclaration();
    });
    if (found == globals.end()) return std::nullopt;
    analysis::LocatedCode& located = code.emplace_back(&*found, 0, 0);
    if (!llvm::to_integer(offset, located.offset) || !llvm::to_integer(depth, located.depth))
      return std::nullopt;
  }
  return code;
}

void add_code_table(llvm::Function& twin, llvm::ArrayRef<analysis::LocatedCode> code,
                    std::uint64_t digest) {
  llvm::IRBuilder<> folder(twin.getContext());
  llvm::SmallVector<llvm::Constant*> words{folder.getInt64(digest)};
  for (const analysis::LocatedCode& located : code)
    words.push_back(llvm::cast<llvm::Constant>(
        folder.CreatePtrAdd(folder.CreateAddrSpaceCast(located.holder, folder.getPtrTy()),
                            folder.getInt64(located.offset))));
  llvm::Constant* contents = llvm::ConstantStruct::getAnon(words);
  // Several files may bring the same twin to a device link.
  auto* table = new llvm::GlobalVariable(
      *twin.getParent(), contents->getType(), /*isConstant=*/false,
      llvm::GlobalValue::WeakAnyLinkage, contents, twin.getName() + mekong::code_table_suffix,
      nullptr, llvm::GlobalValue::NotThreadLocal, llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL,
      /*isExternallyInitialized=*/true);
  llvm::appendToCompilerUsed(*twin.getParent(), table);
}

} // namespace mekc::rewriter
