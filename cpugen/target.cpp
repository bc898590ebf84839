#include "cpugen/target.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/ThreadPool.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <dlfcn.h>
#include <link.h>

#include <map>
#include <mutex>

namespace mekc::cpugen {
namespace {

unsigned isa_level_of(StringRef cpu) {
  StringMap<bool> features;
  if (cpu == "native") {
    features = sys::getHostCPUFeatures();
  } else {
    SmallVector<StringRef> names;
    X86::getFeaturesForCPU(cpu, names);
    for (const StringRef name : names) features[name] = true;
  }
  const auto has = [&](std::initializer_list<StringRef> names) {
    return all_of(names, [&](StringRef name) { return features.lookup(name); });
  };
  if (!has({"sse4.2", "popcnt"})) return 1;
  if (!has({"avx2", "fma", "f16c", "bmi2", "lzcnt", "movbe"})) return 2;
  return has({"avx512vl", "avx512bw", "avx512dq", "avx512cd"}) ? 4 : 3;
}

/// Where the dynamic loader finds a system library. Empty if it does not.
std::string path_of_library(const char* name) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(name, RTLD_LAZY), dlclose);
  link_map* map = nullptr;
  return library && dlinfo(library.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0
             ? map->l_name
             : "";
}

struct Passes {
  explicit Passes(TargetMachine& machine) : builder(&machine) {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
  }

  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager call_graph;
  ModuleAnalysisManager modules;
};

/// LLVM's usual passes, but for its scheduler. That takes apart the sums that gang code has
/// interleaved, and then spills their terms, while the processor reorders well enough by itself.
void emit_object(TargetMachine& machine, Module& module, raw_pwrite_stream& stream) {
  legacy::PassManager manager;
  TargetPassConfig* config = machine.createPassConfig(manager);
  auto* information = new MachineModuleInfoWrapperPass(&machine);
  config->setDisableVerify(true);
  config->disablePass(&MachineSchedulerID);
  manager.add(config);
  manager.add(information);
  config->addISelPasses();
  config->addMachinePasses();
  config->setInitialized();
  machine.addAsmPrinter(manager, stream, nullptr, CodeGenFileType::ObjectFile,
                        information->getMMI().getContext());
  manager.add(createFreeMachineFunctionPass());
  manager.run(module);
}

using Object = SmallString<0>;

struct Part {
  DenseSet<const GlobalValue*> functions;
  std::size_t instructions = 0;

  void add(const Function& function) {
    functions.insert(&function);
    instructions += function.getInstructionCount();
  }
};

/// The last part holds the spare functions, and the others about equal shares of the rest. A small
/// module has no parts.
std::vector<Part> divide(const Module& module) {
  constexpr std::size_t instructions_in_part = 10'000, most_parts = 16, fewest_spare = 2'000;
  Part spare;
  std::multimap<std::size_t, const Function*, std::greater<>> others; // By size.
  std::size_t total = 0;
  for (const Function& function : module) {
    if (function.isDeclaration()) continue;
    if (function.hasOptNone() && function.hasFnAttribute(Attribute::Cold))
      spare.add(function);
    else
      total += others.emplace(function.getInstructionCount(), &function)->first;
  }
  if (total < instructions_in_part && spare.instructions < fewest_spare) return {};
  std::vector<Part> parts(std::min(1 + total / instructions_in_part, most_parts));
  for (const Function* function : make_second_range(others))
    std::ranges::min_element(parts, {}, &Part::instructions)->add(*function);
  parts.push_back(std::move(spare));
  return parts;
}

/// Large modules are compiled in parts, side by side. The result does not depend on `threads`.
std::vector<Object> emit_objects(TargetMachine& machine, Module& module, unsigned threads) {
  const std::vector<Part> parts = divide(module);
  std::vector<Object> objects(std::max<std::size_t>(parts.size(), 1));
  if (parts.empty()) {
    raw_svector_ostream stream(objects.front());
    emit_object(machine, module, stream);
    return objects;
  }

  for (GlobalValue& value : module.global_values()) {
    if (!value.hasLocalLinkage()) continue;
    value.setLinkage(GlobalValue::ExternalLinkage);
    value.setVisibility(GlobalValue::HiddenVisibility);
    if (!value.hasName()) value.setName("mekc.unnamed");
  }
  // Threads cannot share a context or a target machine, so each part travels as bitcode.
  const auto compile = [&machine](const Object& bitcode, bool is_spare, Object& object) {
    LLVMContext context;
    const std::unique_ptr<TargetMachine> own(machine.getTarget().createTargetMachine(
        machine.getTargetTriple(), machine.getTargetCPU(), "", machine.Options, Reloc::PIC_,
        std::nullopt, is_spare ? CodeGenOptLevel::None : machine.getOptLevel()));
    raw_svector_ostream stream(object);
    emit_object(*own, *cantFail(parseBitcodeFile({bitcode, ""}, context)), stream);
  };
  DefaultThreadPool pool(hardware_concurrency(threads));
  for (const std::size_t index : seq(parts.size())) {
    const bool is_spare = index + 1 == parts.size();
    ValueToValueMapTy copies;
    const std::unique_ptr<Module> part = CloneModule(module, copies, [&](const GlobalValue* value) {
      const GlobalObject* object = value->getAliaseeObject();
      return isa_and_nonnull<Function>(object) ? parts[index].functions.contains(object) : is_spare;
    });
    Object bitcode;
    raw_svector_ostream stream(bitcode);
    WriteBitcodeToFile(*part, stream);
    pool.async([=, &objects] { compile(bitcode, is_spare, objects[index]); });
  }
  pool.wait();
  return objects;
}

/// Makes a temporary file, whose name is left in `path`.
Error write_temporary(const Object& object, SmallVectorImpl<char>& path) {
  int descriptor = -1;
  if (const std::error_code error = sys::fs::createTemporaryFile("mekc-cpu", "o", descriptor, path))
    return createStringError("cannot create a temporary file: " + error.message());
  raw_fd_ostream stream(descriptor, true);
  stream << object;
  stream.close();
  const std::error_code error = stream.error();
  stream.clear_error();
  return error ? createFileError(path, error) : Error::success();
}

} // namespace

Target::Target(std::unique_ptr<TargetMachine> machine, std::string tuning, unsigned isa_level)
    : machine_(std::move(machine)), tuning_(std::move(tuning)), isa_level_(isa_level) {}
Target::Target(Target&&) noexcept = default;
Target::~Target() = default;

Expected<Target> Target::create(StringRef cpu) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
  });
  if (cpu != "native" && X86::parseArchX86(cpu, true) == X86::CK_None)
    return createStringError("unknown processor '" + cpu + "' for CPU devices");
  const Triple triple("x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target* target = TargetRegistry::lookupTarget(triple, problem);
  if (!target) return createStringError("CPU devices need an x86-64 host: " + problem);

  const unsigned level = isa_level_of(cpu);
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  return Target(std::unique_ptr<TargetMachine>(target->createTargetMachine(
                    triple, level == 1 ? "x86-64" : "x86-64-v" + std::to_string(level), "", options,
                    Reloc::PIC_)),
                (cpu == "native" ? sys::getHostCPUName() : cpu).str(), level);
}

void Target::retarget(Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    AttributeMask foreign;
    for (const Attribute attribute : function.getAttributes().getFnAttrs())
      if (attribute.isStringAttribute()) foreign.addAttribute(attribute);
    function.removeFnAttrs(foreign);
    function.addFnAttr("target-cpu", machine_->getTargetCPU());
    function.addFnAttr("tune-cpu", tuning_);
  }
}

void Target::run_passes(Module& module, StringRef pipeline) const {
  Passes passes(*machine_);
  ModulePassManager manager;
  cantFail(passes.builder.parsePassPipeline(manager, pipeline));
  manager.run(module, passes.modules);
}

void Target::run_passes(Function& function, StringRef pipeline) const {
  Passes passes(*machine_);
  FunctionPassManager manager;
  cantFail(passes.builder.parsePassPipeline(manager, pipeline));
  manager.run(function, passes.functions);
}

Error Target::write_shared_object(Module& module, StringRef linker, StringRef path,
                                  unsigned threads) const {
  SmallVector<StringRef> command{linker,        "-shared",     "-Bsymbolic", "--no-undefined",
                                 "--threads=1", "--as-needed", "-o",         path};
  const std::vector<Object> objects = emit_objects(*machine_, module, threads);
  std::vector<SmallString<128>> files(objects.size());
  const scope_exit remove_files([&] {
    for (const SmallString<128>& file : files) std::ignore = sys::fs::remove(file);
  });
  for (auto [object, file] : zip_equal(objects, files)) {
    if (Error error = write_temporary(object, file)) return error;
    command.push_back(file);
  }
  // LLVM expands some operations into calls of these.
  const std::array libraries{path_of_library("libc.so.6"), path_of_library("libm.so.6"),
                             path_of_library("libgcc_s.so.1")};
  for (const std::string& library : libraries)
    if (!library.empty()) command.push_back(library);
  std::string problem;
  if (sys::ExecuteAndWait(linker, command, std::nullopt, {}, 0, 0, &problem) != 0)
    return createStringError("'" + linker + "' could not link the CPU image '" + path + "'" +
                             (problem.empty() ? "" : ": " + problem));
  return Error::success();
}

} // namespace mekc::cpugen
