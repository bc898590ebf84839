#include "analysis/effects/matrix_fragments.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace mekc::analysis {
namespace {

/// A matrix in memory is so many lines of elements. The call's last argument is their distance.
struct MatrixAccess {
  llvm::CallInst* call;
  bool stores;
  unsigned lines, length, element_bytes;
};

std::optional<MatrixAccess> as_matrix_access(llvm::Instruction& instruction) {
  static const llvm::Regex pattern(R"(^llvm\.nvvm\.wmma\.m([0-9]+)n([0-9]+)k([0-9]+)\.(load|store))"
                                   R"(\.([abcd])\.(row|col)\.stride\.([a-z0-9]+))");
  auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  llvm::SmallVector<llvm::StringRef> groups;
  if (!call || !call->getCalledFunction()->getName().contains("wmma") ||
      !pattern.match(call->getCalledFunction()->getName(), &groups))
    return std::nullopt;
  const unsigned element_bytes = llvm::StringSwitch<unsigned>(groups[7])
                                     .Cases({"s8", "u8"}, 1)
                                     .Cases({"f16", "bf16"}, 2)
                                     .Cases({"f32", "tf32", "s32"}, 4)
                                     .Case("f64", 8)
                                     .Default(0);
  const llvm::Type* memory = llvm::getUnderlyingObject(call->getArgOperand(0))->getType();
  if (element_bytes == 0 || memory->getPointerAddressSpace() == llvm::NVPTXAS::ADDRESS_SPACE_SHARED)
    return std::nullopt;
  const unsigned m = std::stoi(groups[1].str()), n = std::stoi(groups[2].str()),
                 k = std::stoi(groups[3].str());
  const unsigned rows = groups[5] == "b" ? k : m, columns = groups[5] == "a" ? k : n;
  const bool is_by_rows = groups[6] == "row";
  return MatrixAccess{call, groups[4] == "store", is_by_rows ? rows : columns,
                      is_by_rows ? columns : rows, element_bytes};
}

void lower(const MatrixAccess& matrix) {
  llvm::CallInst& call = *matrix.call;
  llvm::IRBuilder<> code(&call);
  llvm::Value* const start = call.getArgOperand(0);
  llvm::Value* const pitch =
      code.CreateNSWMul(code.CreateZExt(call.getArgOperand(call.arg_size() - 1), code.getInt64Ty()),
                        code.getInt64(matrix.element_bytes));
  const auto [body, line] =
      llvm::SplitBlockAndInsertSimpleForLoop(code.getInt64(matrix.lines), call.getIterator());
  code.SetInsertPoint(body);
  code.SetCurrentDebugLocation(call.getDebugLoc());
  llvm::Value* const address = code.CreateInBoundsPtrAdd(start, code.CreateNSWMul(line, pitch));
  llvm::Type* const bytes =
      llvm::FixedVectorType::get(code.getInt8Ty(), matrix.length * matrix.element_bytes);
  const llvm::Align alignment(matrix.element_bytes);
  if (matrix.stores)
    code.CreateAlignedStore(llvm::PoisonValue::get(bytes), address, alignment);
  else
    code.CreateAlignedLoad(bytes, address, alignment);
  call.setArgOperand(0, llvm::Constant::getNullValue(start->getType()));
}

} // namespace

void lower_matrix_fragments(llvm::Function& kernel) {
  std::vector<MatrixAccess> matrices;
  for (llvm::Instruction& instruction : llvm::instructions(kernel))
    if (const std::optional<MatrixAccess> matrix = as_matrix_access(instruction))
      matrices.push_back(*matrix);
  std::ranges::for_each(matrices, lower);
}

} // namespace mekc::analysis
