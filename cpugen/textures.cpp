#include "cpugen/textures.h"

#include "cpugen/ptx/operation.h"
#include "runtime/cpu_image/texture_format.h"

#include <llvm/Support/Regex.h>

namespace mekc::cpugen {
namespace {

constexpr unsigned result_count = 4;

/// The argument that an operand such as "$5" names.
Value* input(Function& function, StringRef operand) {
  unsigned number = 0;
  operand = operand.trim();
  if (!operand.consume_front("$") || operand.getAsInteger(10, number) ||
      number - result_count >= function.arg_size())
    throw Unsupported{"the texture operand " + operand.str()};
  return function.getArg(number - result_count);
}

} // namespace

bool translate_texture_fetch(const InlineAsm& code, Function& function) {
  const StringRef text = StringRef(code.getAsmString()).trim();
  if (!Regex("(^|[^[:alnum:]_])(tex|tld4)\\.").match(text)) return false;
  if (text.contains("cube.")) throw Unsupported{"cubemap textures"};
  // No texture has mipmaps, so a level or a gradient changes nothing. An offset would.
  const Regex fetch(
      "^(tex|tex\\.level|tex\\.grad|tld4\\.[rgba])\\.(a?)([123])d\\.v4\\.[suf]32\\.([sf])32"
      "[[:space:]]+[{$(]+0, \\$1, \\$2, \\$3[}$)]+, \\[(\\$[0-9]+), (\\{|\\$\\()([$0-9, "
      "]*[0-9])[}$)]+\\]"
      "([^;]*);?$");
  SmallVector<StringRef> parts;
  Type* type = function.getReturnType();
  if (!fetch.match(text, &parts) || !type->isStructTy() ||
      type->getStructNumElements() != result_count ||
      (!parts[8].empty() && !parts[1].starts_with("tex.")))
    throw Unsupported{"sparse textures, or this form of texture fetch"};

  const unsigned dimensions = parts[3][0] - '0';
  std::uint32_t form = dimensions | (parts[4] == "s" ? format::fetch_by_index : 0U);
  if (parts[1].starts_with("tld4"))
    form |= format::fetch_gathers | StringRef("rgba").find(parts[1].back())
                                        << format::gathered_channel_shift;
  SmallVector<StringRef> operands;
  parts[7].split(operands, ',');
  const unsigned layered = parts[2].size();
  if (operands.size() < layered + dimensions) throw Unsupported{"this form of texture fetch"};

  Builder b(BasicBlock::Create(function.getContext(), "", &function));
  const auto word = [&](bool exists, unsigned index) {
    return exists ? ptx::coerce(b, input(function, operands[index]), b.getInt32Ty())
                  : b.getInt32(0);
  };
  Value* texture = ptx::coerce(b, input(function, parts[5]), b.getInt64Ty());
  // One pure call for each result, so that those which nothing uses cost nothing.
  SmallVector<Value*> results;
  for (unsigned i = 0; i < result_count; ++i) {
    CallInst* call = call_service(b, "fetch_texel", b.getInt32Ty(),
                                  {texture, b.getInt32(form), b.getInt32(i), word(true, layered),
                                   word(dimensions > 1, layered + 1),
                                   word(dimensions > 2, layered + 2), word(layered, 0)});
    call->getCalledFunction()->setDoesNotAccessMemory();
    call->getCalledFunction()->setWillReturn();
    results.push_back(ptx::coerce(b, call, type->getStructElementType(i)));
  }
  b.CreateAggregateRet(results.data(), result_count);
  return true;
}

} // namespace mekc::cpugen
