// Where a kernel's pointers come from.
#pragma once

#include "analysis/effects/extents.h"
#include "analysis/model/model.h"
#include "analysis/prepare/stored_calls.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

#include <functional>
#include <map>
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
  /// Variables, whether they are buffers or constant, and functions. Not shared memory.
  std::set<const llvm::GlobalValue*> globals;
  bool other = false; ///< Local, shared, parameter or unchanging memory.
  bool null = false;
  /// Loaded from such memory, made from an integer, or returned by a call.
  bool unknown = false;

  bool is_one_buffer() const { return buffers.size() == 1 && !other && !null && !unknown; }
  /// Whether it may lie outside of what belongs to a thread or a block.
  bool is_global() const { return !buffers.empty() || !globals.empty(); }
};

/// Finds the buffers of a prepared kernel: the pointers among its arguments, the variables, and the
/// pointers that it loads from any buffer.
class Pointers {
public:
  using MemberPath = std::function<std::string(unsigned parameter, unsigned offset)>;

  Pointers(llvm::Function& kernel, MemberPath member_path);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  /// The buffer whose start `value` is.
  std::optional<unsigned> buffer_at(const llvm::Value& value) const;
  /// The buffers among which `value` chooses, if it is loaded from an array in an argument.
  llvm::ArrayRef<unsigned> choices_at(const llvm::Value& value) const;
  Origins origins(const llvm::Value& pointer) const;
  /// Whether `origins` knows what this load may give, and it reads no part of another address.
  bool follows(const llvm::LoadInst& load) const;
  /// The offsets at which an argument holds a buffer, or a variable's initialiser an address.
  const std::vector<std::int64_t>& address_slots(const llvm::Value& object) const;
  const Extents& extents() const { return extents_; }
  /// The user's name for a field, such as `chain.x`.
  std::string name_of(ArgumentField field) const;

private:
  struct Addresses {
    std::vector<std::int64_t> slots;
    std::vector<const llvm::Value*> targets; ///< Only of an initialiser.
  };

  const Addresses& addresses_in(const llvm::Value& object) const;
  const Addresses* table_read_by(const llvm::Value& value) const;
  unsigned add(Buffer buffer);
  unsigned add(ArgumentField field);
  void add_choices(const llvm::LoadInst& load);
  void add_variables(const llvm::Value& operand);
  void add_texture(const llvm::Instruction& pointer);
  void add_loaded(std::vector<const llvm::Instruction*> loads);
  void mark_as_code(const CodeTest& test);
  std::string name_of(const llvm::Instruction& load) const;

  MemberPath member_path_;
  std::vector<Buffer> buffers_;
  llvm::DenseMap<const llvm::Value*, unsigned> roots_;
  std::map<const llvm::Value*, std::vector<unsigned>> choices_;
  std::map<std::tuple<std::string, unsigned, unsigned, mekong::TextureShape, mekong::Pointee>,
           unsigned>
      indices_;
  Extents extents_;
  mutable std::map<const llvm::Value*, Addresses> addresses_;
};

} // namespace mekc::analysis
