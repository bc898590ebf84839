#include "analysis/effects/inline_ptx.h"

#include "analysis/model/words.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Support/Regex.h>

namespace mekc::analysis {
namespace {

/// Instructions that touch only registers, or that synchronise within a block.
bool stays_in_block(llvm::StringRef opcode) {
  static const llvm::StringSet<> known{
      "abs",       "activemask", "add",       "addc",  "and",  "bar",  "bfe",      "bfi",
      "bfind",     "bmsk",       "brev",      "clz",   "cnot", "cos",  "copysign", "cvt",
      "div",       "dp2a",       "dp4a",      "ex2",   "fma",  "fns",  "lg2",      "lop3",
      "mad",       "mad24",      "madc",      "match", "max",  "min",  "mma",      "mov",
      "mul",       "mul24",      "nanosleep", "neg",   "not",  "or",   "popc",     "prmt",
      "rcp",       "redux",      "rem",       "rsqrt", "sad",  "selp", "set",      "setp",
      "shf",       "shfl",       "shl",       "shr",   "sin",  "slct", "sqrt",     "sub",
      "subc",      "szext",      "tanh",      "testp", "trap", "vote", "xor",      "vabsdiff",
      "vabsdiff2", "vabsdiff4",  "vadd",      "vmad",  "vmax", "vmin", "vsub",     "barrier"};
  return known.contains(opcode);
}

/// The statements of the text, without comments, scopes and predicates.
std::vector<std::string> statements(llvm::StringRef text) {
  static const llvm::Regex comment("//[^\n]*|/\\*([^*]|\\*+[^*/])*\\*+/");
  std::string code = text.str();
  while (comment.match(code)) code = comment.sub(" ", code);

  std::vector<std::string> found;
  for (llvm::StringRef statement : llvm::split(code, ';')) {
    // LLVM spells a literal brace as `$(` or `$)`.
    do statement = statement.ltrim("{} \t\r\n");
    while (statement.consume_front("$(") || statement.consume_front("$)"));
    if (statement.starts_with("@")) statement = llvm::getToken(statement).second.ltrim();
    if (!statement.empty() && !statement.starts_with(".reg")) found.push_back(statement.str());
  }
  return found;
}

/// Recognises `ld.global.nc.v2.f32 {$0, $1}, [$2]` and its kin, which `__ldcg` and `__stwt` use.
std::optional<PtxEffect> plain_transfer(const llvm::CallBase& call, llvm::StringRef statement) {
  static const llvm::Regex pattern(
      "^(ld|st)(\\.global)?(\\.(nc|ca|cg|cs|lu|wb|wt))*(\\.v([24]))?\\.[bsuf](8|16|32|64)"
      "[ \t][^[]*\\[\\$([0-9]+)\\][^[]*$");
  llvm::SmallVector<llvm::StringRef> groups;
  if (!pattern.match(statement, &groups) || ptx_text(call).contains('@')) return std::nullopt;

  const llvm::Type* result = call.getType();
  const unsigned outputs = result->isStructTy() ? result->getStructNumElements()
                                                : static_cast<unsigned>(!result->isVoidTy());
  unsigned lanes = 1, bits = 0, operand = 0;
  groups[6].getAsInteger(10, lanes);
  groups[7].getAsInteger(10, bits);
  groups[8].getAsInteger(10, operand);
  if (operand < outputs || operand - outputs >= call.arg_size()) return std::nullopt;
  llvm::Value* pointer = call.getArgOperand(operand - outputs);
  if (!pointer->getType()->isPointerTy()) return std::nullopt;
  return PtxEffect{.pointer = pointer,
                   .writes = groups[1] == "st",
                   .width = lanes * bits / 8,
                   .polls = groups[1] == "ld" && !statement.contains(".nc")};
}

bool reads_hardware_identity(llvm::StringRef statement) {
  for (llvm::StringRef rest = statement.split('%').second; !rest.empty();
       rest = rest.split('%').second)
    if (identifies_hardware(rest.take_while([](char c) { return llvm::isAlpha(c) || c == '_'; })))
      return true;
  return false;
}

std::optional<Reason> rejection_of(llvm::StringRef statement) {
  const llvm::StringRef instruction = llvm::getToken(statement).first;
  const llvm::StringRef opcode = instruction.split('.').first;
  if (instruction.contains("cluster")) return Reason::unknown_ptx;
  if (opcode == "membar" || opcode == "fence")
    return instruction.ends_with(".cta") ? std::nullopt : std::optional(Reason::memory_fence);
  if (llvm::is_contained({"tex", "tld4", "txq", "suld", "sust", "suq", "sured"}, opcode))
    return Reason::texture_access;
  if (llvm::is_contained({"ld", "st", "atom", "red", "ldmatrix"}, opcode) &&
      instruction.contains(".shared"))
    return std::nullopt;
  if (!stays_in_block(opcode) || statement.contains('[')) return Reason::unknown_ptx;
  if (reads_hardware_identity(statement)) return Reason::hardware_identity;
  return std::nullopt;
}

bool names_global(llvm::StringRef operands, const llvm::Module& module) {
  return llvm::any_of(words_of(operands), [&](llvm::StringRef word) {
    const llvm::GlobalValue* global = module.getNamedValue(word);
    return global && global->getAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED;
  });
}

} // namespace

llvm::StringRef ptx_text(const llvm::CallBase& call) {
  return llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->getAsmString();
}

std::optional<std::string> special_register(const llvm::CallBase& call) {
  if (call.isInlineAsm()) {
    static const llvm::Regex move("^[[:space:]]*mov\\.[bsu]32[[:space:]]+\\$0[[:space:]]*,"
                                  "[[:space:]]*%([a-z_.]+)[[:space:]]*;[[:space:]]*$");
    llvm::SmallVector<llvm::StringRef> groups;
    if (move.match(ptx_text(call), &groups)) return groups[1].str();
  } else if (const llvm::Function* callee = call.getCalledFunction()) {
    llvm::StringRef name = callee->getName();
    if (name.consume_front("llvm.nvvm.read.ptx.sreg.")) return name.str();
  }
  return std::nullopt;
}

bool identifies_hardware(llvm::StringRef register_name) {
  return register_name.contains("cluster") ||
         llvm::is_contained({"smid", "nsmid", "gridid"}, register_name);
}

PtxEffect effect_of_ptx(const llvm::CallBase& call) {
  const std::vector<std::string> all = statements(ptx_text(call));
  if (all.size() == 1)
    if (std::optional<PtxEffect> transfer = plain_transfer(call, all.front())) return *transfer;

  PtxEffect effect;
  for (const llvm::StringRef statement : all) {
    const auto [instruction, operands] = llvm::getToken(statement);
    const std::optional<Reason> reason = rejection_of(statement);
    if (reason &&
        (!effect.rejection || info(*reason).placement > info(*effect.rejection).placement)) {
      effect.rejection = reason;
      effect.instruction = instruction.str();
    }
    effect.takes_address |= instruction.starts_with("mov") &&
                            names_global(operands.split(',').second, *call.getModule());
    if (reason != Reason::unknown_ptx) continue;
    effect.polls |= statement.contains('[') && !instruction.contains(".nc");
    effect.may_wait |= llvm::any_of(words_of(statement), [](llvm::StringRef word) {
      return llvm::is_contained({"bra", "brx", "call", "barrier", "griddepcontrol"}, word);
    });
  }
  return effect;
}

} // namespace mekc::analysis
