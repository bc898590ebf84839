// Where a kernel's pointers come from.
#pragma once

#include "analysis/model.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

#include <functional>
#include <optional>
#include <set>

namespace mekc::analysis {

/// Bytes of a kernel's argument.
struct ArgumentField {
  const llvm::Argument* argument = nullptr;
  unsigned offset = 0;
};

/// The field of a struct argument that `address` names, if it is always the same one.
std::optional<ArgumentField> argument_field(const llvm::Value& address,
                                            const llvm::DataLayout& layout);

/// Everything that a pointer may be derived from.
struct Origins {
  std::set<unsigned> buffers;
  bool other = false;   ///< Local, shared, parameter or unchanging memory.
  bool unknown = false; ///< Loaded from memory, made from an integer, or returned by a call.
};

/// Finds the buffers of a prepared kernel: the pointers among its arguments, and the variables.
class Pointers {
public:
  using MemberPath = std::function<std::string(unsigned parameter, unsigned offset)>;

  Pointers(const llvm::Function& kernel, MemberPath member_path);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  /// The buffer whose start `value` is.
  std::optional<unsigned> buffer_at(const llvm::Value& value) const;
  Origins origins(const llvm::Value& pointer) const;
  /// Whether `size` bytes of an argument hold part of a pointer that gets rebased.
  bool holds_buffer(ArgumentField field, std::uint64_t size) const;
  /// The user's name for a field, such as `chain.x`.
  std::string name_of(ArgumentField field) const;

private:
  void add(const llvm::Value& root, Buffer buffer);
  void add_variables(const llvm::Value& operand);

  MemberPath member_path_;
  std::vector<Buffer> buffers_;
  llvm::DenseMap<const llvm::Value*, unsigned> roots_;
};

} // namespace mekc::analysis
