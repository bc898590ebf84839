#include "mekc/planning/device_link.h"

#include "mekc/code/module_edits.h"
#include "mekc/code/object_files.h"
#include "mekc/parsing/run_clang.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Object/OffloadBinary.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include <map>

namespace mekc {
namespace {

using llvm::object::OffloadBinary;

constexpr const char* format_version = "1";

struct RelocatableCode {
  GpuTarget target;
  std::string bitcode;
};

struct RelocatableModule {
  std::string origin;
  std::map<Architecture, RelocatableCode> code;
};

/// By id.
using RelocatableModules = std::map<std::string, RelocatableModule>;

void unpack(const llvm::object::ObjectFile& object, const std::string& path,
            RelocatableModules& modules) {
  // Archive members are not aligned as records need to be.
  const auto aligned = llvm::MemoryBuffer::getMemBufferCopy(object.getData());
  llvm::SmallVector<llvm::object::OffloadFile> records;
  check(llvm::object::extractOffloadBinaries(*aligned, records), path + ": ");
  for (const llvm::object::OffloadFile& file : records) {
    const OffloadBinary& record = *file.getBinary();
    if (record.getString("mekc").empty()) continue;
    if (record.getString("mekc") != format_version)
      throw Failure("'" + path + "' was compiled by another version of mekc");
    GpuTarget target{.architecture = Architecture::parse(record.getArch().str()),
                     .embed_ptx = record.getString("ptx") == "yes"};
    for (const std::string& name : split_list(record.getString("cubins").str()))
      target.cubins.insert(Architecture::parse(name));
    RelocatableModule& module = modules[record.getString("id").str()];
    module.origin = path;
    module.code[target.architecture] = {target, record.getImage().str()};
  }
}

RelocatableModules find_unserved_modules(const Words& files) {
  RelocatableModules modules;
  std::set<std::string> defined;
  std::map<std::string, std::string> wanted_by_nvcc;
  for (const std::string& path : files)
    for_each_object(path, [&](const llvm::object::ObjectFile& object, bool in_archive) {
      bool relocatable = false;
      for (const llvm::object::SymbolRef& symbol : object.symbols()) {
        const llvm::StringRef name = check(symbol.getName(), path + ": ");
        const bool ours = name.starts_with(linked_registration_prefix);
        if (!ours && !name.starts_with("__cudaRegisterLinkedBinary")) continue;
        if (!(check(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined))
          defined.insert(name.str());
        else if (ours)
          relocatable = true;
        else if (!in_archive)
          wanted_by_nvcc[name.str()] = path;
      }
      if (relocatable) unpack(object, path, modules);
    });

  for (const auto& [name, path] : wanted_by_nvcc)
    if (!defined.contains(name))
      throw Failure("'" + path +
                    "' has relocatable device code from nvcc; compile it with mekc, "
                    "or add the output of nvcc -dlink");
  std::erase_if(modules, [&](const auto& entry) {
    return defined.contains(linked_registration_prefix + entry.first);
  });
  return modules;
}

/// The targets that some module was compiled for, and that every module has suitable code for.
std::vector<GpuTarget> common_targets(const RelocatableModules& modules) {
  Architecture oldest;
  std::map<Architecture, GpuTarget> targets;
  for (const RelocatableModule& module : llvm::make_second_range(modules)) {
    oldest = std::max(oldest, module.code.begin()->first);
    for (const auto& [architecture, code] : module.code) {
      GpuTarget& target = targets[architecture];
      target.architecture = architecture;
      target.cubins.insert(code.target.cubins.begin(), code.target.cubins.end());
      target.embed_ptx |= code.target.embed_ptx;
    }
  }
  const auto usable =
      llvm::make_second_range(llvm::make_range(targets.find(oldest), targets.end()));
  return {usable.begin(), usable.end()};
}

void link_modules(const RelocatableModules& modules, const Architecture& architecture,
                  const std::string& output) {
  llvm::LLVMContext context;
  llvm::Module linked("device code", context);
  for (const RelocatableModule& module : llvm::make_second_range(modules)) {
    const std::string& bitcode = std::prev(module.code.upper_bound(architecture))->second.bitcode;
    auto part =
        check(llvm::parseBitcodeFile({bitcode, module.origin}, context), module.origin + ": ");
    for (const llvm::GlobalValue& value : part->global_values())
      if (const llvm::GlobalValue* other = linked.getNamedValue(value.getName());
          other && value.hasExternalLinkage() && other->hasExternalLinkage() &&
          !value.isDeclaration() && !other->isDeclaration())
        throw Failure("device symbol '" + llvm::demangle(value.getName()) +
                      "' is defined again in '" + module.origin + "'");
    if (llvm::Linker::linkModules(linked, std::move(part))) throw Failure();
  }
  // Only kernels and variables can be named from outside now.
  llvm::internalizeModule(linked, [](const llvm::GlobalValue& value) {
    const auto* function = llvm::dyn_cast<llvm::Function>(&value);
    return !function || function->getCallingConv() == llvm::CallingConv::PTX_Kernel;
  });
  write_bitcode(linked, output);
}

/// C source in which the first module to start registers the bundle, and all share its handle.
std::string registration_source(const RelocatableModules& modules, const std::string& bundle,
                                const std::string& fatbin) {
  std::string source = R"(
void** __cudaRegisterFatBinary(const void*);
void __cudaRegisterFatBinaryEnd(void**);
void __cudaUnregisterFatBinary(void**);
int atexit(void (*)(void));
static _Alignas(64) const unsigned char bundle[] = {
#embed ")" + bundle + R"("
};
__attribute__((used, retain, section(")" +
                       fatbin_section + R"(")))
static _Alignas(8) const unsigned char fatbin[] = {
#embed ")" + fatbin + R"("
};
static const struct { int magic, version; const void *data, *unused; } wrapper = {0x466243b1, 1, bundle, 0};
static void** handle;
static void unregister_bundle(void) { __cudaUnregisterFatBinary(handle); }
static void register_module(void (*register_symbols)(void**)) {
  if (!handle) {
    handle = __cudaRegisterFatBinary(&wrapper);
    atexit(unregister_bundle);
  }
  register_symbols(handle);
  __cudaRegisterFatBinaryEnd(handle);
}
)";
  for (const std::string& id : llvm::make_first_range(modules))
    source +=
        (llvm::Twine("__attribute__((visibility(\"hidden\"))) void ") + linked_registration_prefix +
         id +
         "(void (*symbols)(void**), void* a, void* b, void* c) { register_module(symbols); }\n")
            .str();
  return source;
}

} // namespace

std::string pack_relocatable_code(const std::string& id, const std::vector<DeviceModule>& modules) {
  std::string records;
  for (const auto& [target, bitcode] : modules) {
    const std::string architecture = target.architecture.virtual_name();
    const std::string cubins = llvm::join(
        llvm::map_range(target.cubins, [](const Architecture& cubin) { return cubin.real_name(); }),
        ",");
    OffloadBinary::OffloadingImage record{
        .TheImageKind = llvm::object::IMG_Bitcode,
        .Image = llvm::MemoryBuffer::getMemBufferCopy(read_file(bitcode))};
    record.StringData["mekc"] = format_version;
    record.StringData["id"] = id;
    record.StringData["arch"] = architecture;
    record.StringData["cubins"] = cubins;
    record.StringData["ptx"] = target.embed_ptx ? "yes" : "no";
    records += OffloadBinary::write(record).str();
  }
  return records;
}

void link_device_code(const Options& options, const Words& files, const std::string& output) {
  ScratchFolder scratch;
  const std::string source = scratch.new_file("device_link", ".c");
  const RelocatableModules modules = find_unserved_modules(files);
  if (modules.empty()) {
    write_file(source, "");
  } else {
    // The objects say which architectures to compile for, so these steps could not be planned
    // earlier.
    Options linking = options;
    linking.device.relocatable = true;
    linking.device.requests.clear();
    const Toolchain toolchain(linking);
    std::vector<DeviceModule> linked;
    for (const GpuTarget& target : common_targets(modules)) {
      linked.push_back({target, scratch.new_file("linked", ".bc")});
      link_modules(modules, target.architecture, linked.back().bitcode);
    }
    Plan plan{toolchain, scratch};
    const std::string bundle = plan_bundle(plan, "linked", linked);
    run_steps(plan.steps, scratch, options.running);
    const std::string fatbin = scratch.new_file("copy", ".fatbin");
    write_file(fatbin, fatbin_in_bundle(read_file(bundle)));
    write_file(source, registration_source(modules, bundle, fatbin));
  }
  run_clang({llvm_tool("clang"), "-std=c23", "-w", "-fPIC", "-c", source, "-o", output});
}

} // namespace mekc
