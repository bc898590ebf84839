#include "cpugen/surfaces.h"

#include "cpugen/ptx/operation.h"
#include "runtime/cpu_image/texture_format.h"

#include <llvm/Support/Regex.h>

#include <bit>

namespace mekc::cpugen {
namespace {

/// The numbers of the operands, such as "$5", in their order in the text.
SmallVector<unsigned> operand_numbers(StringRef text) {
  SmallVector<unsigned> numbers;
  for (StringRef after : drop_begin(split(text, '$')))
    if (unsigned number = 0; !after.consumeInteger(10, number)) numbers.push_back(number);
  return numbers;
}

} // namespace

bool translate_surface_access(const InlineAsm& code, Function& function) {
  const StringRef text = StringRef(code.getAsmString()).trim();
  if (!Regex("(^|[^[:alnum:]_])su(ld|st|red|q)\\.").match(text)) return false;
  const Regex access("^su(ld|st)\\.b\\.(a?)([123])d\\.(v([24])\\.)?b(8|16|32|64)\\."
                     "(trap|clamp|zero) ([][{}$(), 0-9]*);?$");
  SmallVector<StringRef> parts;
  if (!access.match(text, &parts)) throw Unsupported{"this form of access to a surface"};
  const bool reads = parts[1] == "ld";
  const unsigned layered = parts[2].size(), dimensions = parts[3][0] - '0';
  const unsigned count = parts[5].empty() ? 1 : parts[5][0] - '0';
  const unsigned bytes = std::stoi(parts[6].str()) / 8;

  // The results come first, then the surface and its coordinates, and the values to write last.
  const SmallVector<unsigned> operands = operand_numbers(parts[8]);
  const unsigned result_count = reads ? count : 0;
  const unsigned coordinate_count = std::bit_ceil(layered + dimensions);
  Type* type = function.getReturnType();
  const ArrayRef<Type*> result_types =
      type->isStructTy() || type->isVoidTy() ? type->subtypes() : ArrayRef(type);
  if (operands.size() != count + 1 + coordinate_count || result_types.size() != result_count ||
      !equal(ArrayRef(operands).take_front(result_count), seq(result_count)) ||
      any_of(drop_begin(operands, result_count),
             [&](unsigned number) { return number - result_count >= function.arg_size(); }))
    throw Unsupported{"this form of access to a surface"};

  Builder b(BasicBlock::Create(function.getContext(), "", &function));
  const auto input = [&](unsigned place, Type* wanted) {
    Value* value = function.getArg(operands[result_count + place] - result_count);
    return ptx::coerce(b, value, wanted);
  };
  // A layer is the third coordinate of an array, whatever its other dimensions.
  SmallVector<Value*> arguments{input(0, b.getInt64Ty()), b.getInt32(0), b.getInt32(0),
                                b.getInt32(0)};
  for (unsigned axis = 0; axis < dimensions; ++axis)
    arguments[1 + axis] = input(1 + layered + axis, b.getInt32Ty());
  if (layered) arguments[3] = input(1, b.getInt32Ty());

  format::SurfaceAccess form{.boundary = parts[7] == "trap"    ? format::SurfaceAccess::trap
                                         : parts[7] == "clamp" ? format::SurfaceAccess::clamp
                                                               : format::SurfaceAccess::zero,
                             .element_bytes = static_cast<std::uint8_t>(bytes),
                             .element_count = static_cast<std::uint8_t>(count),
                             .element = 0};
  SmallVector<Value*> results;
  for (; form.element < form.element_count; ++form.element) {
    SmallVector<Value*> all = arguments;
    all.push_back(b.getInt32(std::bit_cast<std::uint32_t>(form)));
    if (reads) {
      results.push_back(ptx::coerce(b, call_service(b, "read_surface", b.getInt64Ty(), all),
                                    result_types[form.element]));
    } else {
      all.push_back(input(1 + coordinate_count + form.element, b.getInt64Ty()));
      call_service(b, "write_surface", b.getVoidTy(), all);
    }
  }
  if (type->isStructTy())
    b.CreateAggregateRet(results.data(), count);
  else
    b.CreateRet(reads ? results.front() : nullptr);
  return true;
}

} // namespace mekc::cpugen
