// Spells each NVVM intrinsic as the PTX instruction that it stands for.
#include "cpugen/ptx/intrinsics.h"

#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen::ptx {
namespace {

/// NVVM's short names for types. Anything else is returned as it is.
StringRef ptx_type(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Case("h", "f16")
      .Case("f", "f32")
      .Case("d", "f64")
      .Case("i", "s32")
      .Case("ui", "u32")
      .Case("ll", "s64")
      .Case("ull", "u64")
      .Cases({"i32", "i32p", "f32p"}, "b32")
      .Cases({"i64", "i64p"}, "b64")
      .Default(name);
}

/// For names such as "f2ui.rz.ftz". Empty for others.
std::string conversion(StringRef name) {
  const auto [types, modifiers] = name.split('.');
  const auto [from, to] = types.split('2');
  if (ptx_type(from) == from || ptx_type(to) == to) return "";
  const auto [rounding, rest] = modifiers.split('.');
  if (!rounding.starts_with("r")) return "";
  const bool to_integer = !ptx_type(to).starts_with("f");
  return ("cvt." + rounding + (to_integer ? "i." : ".") + rest + "." + ptx_type(to) + "." +
          ptx_type(from))
      .str();
}

/// For names such as "atomic.add.gen.i.cta.i32.p0".
std::string scoped_atomic(StringRef name, Type* type) {
  const StringRef operation = name.split('.').second.split('.').first;
  return ("atom." + operation + (type->isFloatingPointTy() ? ".f" : ".s") +
          Twine(type->getScalarSizeInBits()))
      .str();
}

std::string instruction_for(StringRef name, Type* result) {
  if (std::string converted = conversion(name); !converted.empty()) return converted;
  if (name.starts_with("atomic.")) return scoped_atomic(name, result);
  const StringRef whole = StringSwitch<StringRef>(name)
                              .Case("lohi.i2d", "mov.b64")
                              .Case("d2i.lo", "mov.b32")
                              .Case("prmt", "prmt.b32")
                              .Case("fns", "fns.b32")
                              .Case("redux.sync.umin", "redux.sync.min.u32")
                              .Case("redux.sync.umax", "redux.sync.max.u32")
                              .Case("cp.async.commit.group", "cp.async.commit_group")
                              .StartsWith("cp.async.wait.", "cp.async.wait_all")
                              .Default("");
  if (!whole.empty()) return whole.str();
  if (name.starts_with("redux.")) return name.str() + ".s32";

  SmallVector<StringRef> parts;
  name.split(parts, '.');
  if (parts[0] == "barrier") {
    erase_if(parts, [](StringRef part) { return part == "all" || part == "count"; });
  } else if (parts[0] == "idp4a" || parts[0] == "idp2a") {
    return (parts[0].drop_front() + "." + parts[1] + "32." + parts[2] + "32").str();
  }
  parts.back() = ptx_type(parts.back());
  if (is_contained({"floor", "ceil", "trunc", "round", "saturate"}, parts[0]))
    parts.push_back(parts.back());
  parts[0] = StringSwitch<StringRef>(parts[0])
                 .Case("floor", "cvt.rmi")
                 .Case("ceil", "cvt.rpi")
                 .Case("trunc", "cvt.rzi")
                 .Case("round", "cvt.rni")
                 .Case("saturate", "cvt.sat")
                 .Case("fmin", "min")
                 .Case("fmax", "max")
                 .Case("fabs", "abs")
                 .Case("mulhi", "mul.hi")
                 .Case("mul24", "mul24.lo")
                 .Default(parts[0]);
  return join(parts, ".");
}

Results emit(Builder& b, StringRef name, Results inputs, Type* result) {
  if (name.consume_front("read.ptx.sreg.")) return {special_register(b, name)};
  if (name == "d2i.hi") return {b.CreateLShr(coerce(b, inputs[0], b.getInt64Ty()), 32)};
  if (name.starts_with("ldu.global.")) return {b.CreateLoad(result, inputs[0])};
  if (name.starts_with("tex") || name.starts_with("tld4")) throw Unsupported{"textures"};
  if (name.starts_with("suld") || name.starts_with("sust"))
    throw Unsupported{"this form of access to a surface"};
  if (name.starts_with("wmma") || name.starts_with("mma")) throw Unsupported{"tensor cores"};
  if (name.contains("cluster")) throw Unsupported{"thread block clusters"};
  if (name.starts_with("idp2a")) {
    const auto half = [&](const char* which) {
      return Operation(b, instruction_for(name, result) + which, {inputs[0], inputs[1], inputs[3]})
          .emit()[0];
    };
    return {b.CreateSelect(inputs[2], half(".hi"), half(".lo"))};
  }
  if (name.starts_with("cp.async.c") && name.contains(".shared.global.")) {
    unsigned bytes = 0;
    StringRef size = name.split(".global.").second;
    size.consumeInteger(10, bytes);
    inputs.insert(inputs.begin() + 2, b.getInt32(bytes));
    return Operation(b, "cp.async.shared.global", inputs).emit();
  }
  // NVVM has the member mask first, and PTX has it last.
  if (name.starts_with("shfl.sync") || name.starts_with("match") ||
      (name.starts_with("vote") && name.ends_with("sync")))
    std::rotate(inputs.begin(), inputs.begin() + 1, inputs.end());
  return Operation(b, instruction_for(name, result), inputs).emit();
}

} // namespace

void translate_intrinsic(StringRef name, Function& function) {
  Builder b(BasicBlock::Create(function.getContext(), "", &function));
  Type* type = function.getReturnType();
  Results results = emit(b, name, Results(make_pointer_range(function.args())), type);
  if (type->isVoidTy()) {
    b.CreateRetVoid();
    return;
  }
  const ArrayRef<Type*> types = type->isStructTy() ? type->subtypes() : ArrayRef(type);
  if (results.size() < types.size()) throw Unsupported{"the intrinsic llvm.nvvm." + name.str()};
  for (const auto [result, wanted] : zip(results, types)) result = coerce(b, result, wanted);
  type->isStructTy() ? b.CreateAggregateRet(results.data(), types.size()) : b.CreateRet(results[0]);
}

} // namespace mekc::cpugen::ptx
