#include "analysis/effects/inline_ptx.h"

#include "analysis/model/words.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Support/Regex.h>

namespace mekc::analysis {
namespace {

/// Instructions that touch only registers, or that synchronise within a block.
bool stays_in_block(llvm::StringRef opcode) {
  static const llvm::StringSet<> known{
      "abs",   "activemask", "add",  "addc",     "and",   "bar",      "bfe",   "bfi",       "bfind",
      "bmsk",  "brev",       "clz",  "cnot",     "cos",   "copysign", "cvt",   "div",       "dp2a",
      "dp4a",  "ex2",        "fma",  "fns",      "lg2",   "lop3",     "mad",   "mad24",     "madc",
      "match", "max",        "min",  "mma",      "mov",   "mul",      "mul24", "nanosleep", "neg",
      "not",   "or",         "popc", "prmt",     "rcp",   "redux",    "rem",   "rsqrt",     "sad",
      "selp",  "set",        "setp", "shf",      "shfl",  "shl",      "shr",   "sin",       "slct",
      "sqrt",  "sub",        "subc", "isspacep", "szext", "tanh",     "testp", "trap",      "vote",
      "xor",   "barrier"};
  // The instructions for video, of which most have forms for two and for four lanes.
  static const llvm::StringSet<> video{"vabsdiff", "vadd", "vavrg", "vmad", "vmax",
                                       "vmin",     "vset", "vshl",  "vshr", "vsub"};
  return known.contains(opcode) || video.contains(opcode.rtrim("24"));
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

/// How often the statements name an operand, such as `$1`.
std::size_t uses_of(unsigned operand, llvm::StringRef statement) {
  std::size_t uses = 0;
  for (llvm::StringRef rest : llvm::drop_begin(llvm::split(statement, '$')))
    uses += rest.ltrim('{').take_while(llvm::isDigit) == std::to_string(operand);
  return uses;
}

unsigned output_count(const llvm::CallBase& call) {
  const llvm::Type* result = call.getType();
  return result->isStructTy() ? result->getStructNumElements()
                              : static_cast<unsigned>(!result->isVoidTy());
}

/// An input that is tied to an output is that output too, whatever the text does with either.
bool is_tied(const llvm::CallBase& call, unsigned operand) {
  return llvm::any_of(llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->ParseConstraints(),
                      [&](const auto& output) { return output.MatchingInput == int(operand); });
}

/// The pointer that an operand is, or that it has just been made from. Null for a number.
llvm::Value* pointer_in(llvm::Value* operand) {
  if (operand->getType()->isPointerTy()) return operand;
  auto* cast = llvm::dyn_cast<llvm::PtrToIntInst>(operand);
  return cast && cast->getType()->isIntegerTy(64) ? cast->getPointerOperand() : nullptr;
}

/// The pointers that the code follows or asks the state space of, and neither changes nor copies.
std::vector<unsigned> addresses_of(const llvm::CallBase& call,
                                   llvm::ArrayRef<std::string> statements) {
  std::vector<unsigned> addresses;
  // An output in memory would be an argument too, and shift their numbers.
  if (llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->getConstraintString().contains('*'))
    return addresses;
  for (unsigned argument = 0; argument < call.arg_size(); ++argument) {
    const unsigned operand = output_count(call) + argument;
    const auto only_follows = [&](llvm::StringRef statement) {
      const std::optional<PtxAccess> access = parse_ptx_access(statement, true);
      return statement.starts_with("isspacep.") ||
             uses_of(operand, statement) == (access && access->operand == operand ? 1 : 0);
    };
    if (pointer_in(call.getArgOperand(argument)) && !is_tied(call, operand) &&
        llvm::all_of(statements, only_follows))
      addresses.push_back(argument);
  }
  return addresses;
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
  if (llvm::is_contained({"ld", "st", "atom", "red", "ldmatrix", "mbarrier"}, opcode) &&
      instruction.contains(".shared"))
    return std::nullopt;
  // These only wait for the thread's own copies into shared memory.
  if (llvm::is_contained({"cp.async.commit_group", "cp.async.wait_group", "cp.async.wait_all"},
                         instruction) ||
      (instruction.starts_with("cp.async.mbarrier.arrive") && instruction.contains(".shared")))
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
  // Another statement may use the result of an atomic.
  const bool uses_results = all.size() > 1 || !call.use_empty();
  PtxEffect effect{.addresses = addresses_of(call, all)};
  for (const llvm::StringRef statement : all) {
    const auto [instruction, operands] = llvm::getToken(statement);
    const std::optional<PtxAccess> access = parse_ptx_access(statement, uses_results);
    if (access && llvm::is_contained(effect.addresses, access->operand - output_count(call))) {
      effect.accesses.emplace_back(
          pointer_in(call.getArgOperand(access->operand - output_count(call))), *access);
      effect.polls |= access->polls;
      effect.fences |= access->orders;
      effect.always_stores = all.size() == 1 && access->kind == mekong::AccessKind::write &&
                             !access->has_offset && !ptx_text(call).contains('@');
      continue;
    }
    if (is_plain_ptx_fence(instruction)) {
      effect.fences = true;
      continue;
    }
    const std::optional<Reason> reason = rejection_of(statement);
    if (reason &&
        (!effect.rejection || info(*reason).placement > info(*effect.rejection).placement)) {
      effect.rejection = reason;
      effect.instruction = instruction.str();
    }
    effect.fences |= reason == Reason::memory_fence;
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
