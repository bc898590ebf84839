#include "analysis/effects/ptx_accesses.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <bit>

namespace mekc::analysis {
namespace {

using llvm::StringRef;
using mekong::AccessKind;
using mekong::NumberKind;

/// An instruction's name, such as `atom.add.relaxed.gpu.u32`. Qualifiers may come in any order.
class Mnemonic {
public:
  explicit Mnemonic(StringRef instruction) { instruction.split(words_, '.'); }

  StringRef opcode() const { return words_.front(); }
  bool is_atomic() const { return opcode() == "atom" || opcode() == "red"; }
  bool is_fence() const { return opcode() == "fence" || opcode() == "membar"; }
  bool is_bare() const { return words_.size() == 1; }

  /// Removes the first qualifier that is one of these, and returns it.
  StringRef take(std::initializer_list<StringRef> choices) {
    const auto* found = llvm::find_if(llvm::drop_begin(words_), [&](StringRef word) {
      return llvm::is_contained(choices, word);
    });
    if (found == words_.end()) return {};
    const StringRef word = *found;
    words_.erase(found);
    return word;
  }

  void drop_cache_hints() {
    llvm::erase_if(words_, [](StringRef word) {
      return word.starts_with("L1::") || word.starts_with("L2::") ||
             llvm::is_contained({"ca", "cg", "cs", "lu", "wb", "wt"}, word);
    });
  }

private:
  llvm::SmallVector<StringRef> words_;
};

/// The kind of an atomic that only combines numbers, or else `update`.
AccessKind reduction_of(StringRef operation) {
  constexpr std::pair<const char*, AccessKind> reductions[] = {
      {"add", AccessKind::atomic_add}, {"min", AccessKind::atomic_min},
      {"max", AccessKind::atomic_max}, {"and", AccessKind::atomic_and},
      {"or", AccessKind::atomic_or},   {"xor", AccessKind::atomic_xor}};
  for (const auto& [name, kind] : reductions)
    if (operation == name) return kind;
  return AccessKind::update;
}

/// The operand and the offset in the statement's only address.
std::optional<std::pair<unsigned, unsigned>> address_of(StringRef operands) {
  static const llvm::Regex pattern(R"(^[^[]*\[ *\$([0-9]+) *(\+ *(0|[1-9][0-9]{0,3}) *)?\][^[]*$)");
  llvm::SmallVector<StringRef> groups;
  if (!pattern.match(operands, &groups)) return std::nullopt;
  unsigned operand = 0, offset = 0;
  if (groups[1].getAsInteger(10, operand)) return std::nullopt;
  groups[3].getAsInteger(10, offset);
  return {{operand, offset}};
}

/// The read that `cp.async` makes. Its size may be an operand, and is at most 16 bytes.
std::optional<PtxAccess> copy_to_shared(Mnemonic name, StringRef statement) {
  name.drop_cache_hints();
  const bool is_plain = !name.take({"async"}).empty() &&
                        !name.take({"shared", "shared::cta"}).empty() &&
                        !name.take({"global"}).empty() && name.is_bare();
  const auto source = address_of(statement.split(']').second);
  if (!is_plain || !source) return std::nullopt;
  const auto [operand, offset] = *source;
  return PtxAccess{.operand = operand, .width = offset + 16, .has_offset = offset != 0};
}

std::string widened(StringRef instruction) {
  Mnemonic name(instruction);
  if (instruction.contains(".shared") || (name.is_fence() && !is_plain_ptx_fence(instruction)))
    return instruction.str();
  const StringRef scope = name.take({"cta", "gl", "gpu", "sys"});
  if (!scope.empty())
    return std::string(instruction.begin(), scope.begin()) + "sys" +
           std::string(scope.end(), instruction.end());
  // Without a scope, an atomic has the device's.
  if (!name.is_atomic()) return instruction.str();
  return (name.opcode() + ".sys" + instruction.drop_front(name.opcode().size())).str();
}

} // namespace

std::optional<PtxAccess> parse_ptx_access(StringRef statement, bool is_result_used) {
  const StringRef instruction =
      statement.take_until([](char c) { return llvm::isSpace(c) || c == '[' || c == '$'; });
  Mnemonic name(instruction);
  if (name.opcode() == "cp") return copy_to_shared(name, statement);
  const auto address = address_of(statement);
  if (!address || !(name.is_atomic() || name.opcode() == "ld" || name.opcode() == "st"))
    return std::nullopt;

  name.drop_cache_hints();
  name.take({"global"});
  const bool is_read_only = !name.take({"nc"}).empty();
  const StringRef order = name.take({"volatile", "cv", "relaxed", "acquire", "release", "acq_rel"});
  const StringRef scope = name.take({"cta", "gpu", "sys"});
  const StringRef operation =
      name.take({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  const StringRef lanes = name.take({"v2", "v4", "v8"});
  const StringRef type = name.take({"b8", "u8", "s8", "b16", "u16", "s16", "b32", "u32", "s32",
                                    "f32", "b64", "u64", "s64", "f64", "b128"});
  const StringRef halves = name.take({"f16", "bf16", "f16x2", "bf16x2"});
  name.take({"weak", "noftz"});
  if (!name.is_bare() || type.empty() == halves.empty()) return std::nullopt;

  unsigned bits = halves.ends_with("x2") ? 32 : 16;
  if (!type.empty()) type.drop_front().getAsInteger(10, bits);
  const unsigned size = bits / 8 * (lanes.empty() ? 1 : lanes.back() - '0');
  const auto [operand, offset] = *address;
  PtxAccess access{.operand = operand,
                   .width = offset + size,
                   .alignment = 1U << std::countr_zero(size | offset),
                   .orders = scope != "cta" && (order.starts_with("acq") || order == "release"),
                   .has_offset = offset != 0};
  if (!name.is_atomic()) {
    access.kind = name.opcode() == "st" ? AccessKind::write : AccessKind::read;
    access.polls = access.kind == AccessKind::read && !is_read_only;
    if (!order.empty()) access.talk = Reason::volatile_access;
    return access;
  }

  access.number = type.starts_with("f")   ? NumberKind::floating
                  : type.starts_with("s") ? NumberKind::signed_integer
                                          : NumberKind::unsigned_integer;
  access.works_on_peers = !type.empty() && lanes.empty() && (size == 4 || size == 8);
  access.polls = name.opcode() == "atom" && is_result_used;
  // Merging would hide the steps of a total from a host that watches it.
  const bool only_combines =
      access.works_on_peers && !access.polls && !access.orders && scope != "sys" && offset == 0;
  access.kind = only_combines ? reduction_of(operation) : AccessKind::update;
  if (access.kind == AccessKind::update)
    access.talk = access.polls && reduction_of(operation) != AccessKind::update
                      ? Reason::atomic_result
                      : Reason::ordered_atomic;
  return access;
}

bool is_plain_ptx_fence(StringRef instruction) {
  Mnemonic name(instruction);
  name.take({"sc", "acq_rel", "acquire", "release"});
  return name.is_fence() && !name.take({"gl", "gpu", "sys"}).empty() && name.is_bare();
}

std::string with_system_scope(StringRef text) {
  const auto is_in_word = [](char c) {
    return llvm::isAlnum(c) || c == '_' || c == '.' || c == ':';
  };
  std::string result;
  while (!text.empty()) {
    const StringRef gap = text.take_until(is_in_word);
    const StringRef word = text.drop_front(gap.size()).take_while(is_in_word);
    text = text.drop_front(gap.size() + word.size());
    const auto [opcode, qualifiers] = word.split('.');
    const bool has_scope =
        !qualifiers.empty() &&
        llvm::is_contained({"atom", "red", "ld", "st", "fence", "membar"}, opcode);
    result.append(gap).append(has_scope ? widened(word) : word.str());
  }
  return result;
}

} // namespace mekc::analysis
