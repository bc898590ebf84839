// The phases of the CPU back end, in order.
#include "cpugen/cpugen.h"

#include "cpugen/denormals.h"
#include "cpugen/float_atomics.h"
#include "cpugen/gang/gang_code.h"
#include "cpugen/image_table.h"
#include "cpugen/lowering.h"
#include "cpugen/shared_memory.h"
#include "cpugen/target.h"
#include "cpugen/thread_code.h"
#include "cpugen/warps/exchanges.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Verifier.h>

namespace mekc::cpugen {
namespace {

constexpr StringLiteral inlining =
    "globaldce,cgscc(devirt<4>(inline,function(sroa,early-cse,simplifycfg))),globaldce";

/// Nothing here vectorises, widens counters or threads jumps: gang code wants the loops as written.
constexpr StringLiteral unrolling =
    "globalopt,function(instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,loop-unroll<O2;no-partial;"
    "no-peeling;no-runtime;no-upperbound>,sroa,scalarizer<load-store>)";
constexpr StringLiteral optimisation =
    "function(gvn,sccp,instcombine<no-verify-fixpoint>,loop-mssa(licm),dse,adce,simplifycfg),"
    "globaldce";

/// The time to make machine code grows with the square of a function's basic blocks. Gang code has
/// several times as many as the kernel.
constexpr std::size_t max_blocks_for_gangs = 200, max_blocks_to_optimise = 1000;

void for_each_definition(Module& module, function_ref<void(Function&)> visit) {
  for (Function& function : module)
    if (!function.isDeclaration()) visit(function);
}

/// The `__device__` and `__constant__` variables that the host may name.
SmallVector<GlobalVariable*> export_variables(Module& module) {
  for (const char* name : {"llvm.used", "llvm.compiler.used"})
    if (GlobalVariable* list = module.getNamedGlobal(name)) list->eraseFromParent();
  SmallVector<GlobalVariable*> variables;
  for (GlobalVariable& variable : module.globals()) {
    variable.setComdat(nullptr);
    variable.setSection("");
    if (variable.isDeclaration()) continue;
    const bool is_vtable = variable.getName().starts_with("_ZT");
    // A constant table in an inline function has linkage too, but is part of the code.
    const bool is_table = variable.isConstant() && variable.hasLinkOnceLinkage();
    const bool named =
        variable.getAddressSpace() != shared_address_space && !is_vtable &&
        (variable.isExternallyInitialized() || !(variable.hasLocalLinkage() || is_table));
    if (named) variables.push_back(&variable);
    // To LLVM, only an external variable can be changed by a call that it cannot see, as at a
    // barrier.
    if (named || !variable.isConstant()) variable.setLinkage(GlobalValue::ExternalLinkage);
    if (variable.getAddressSpace() == shared_address_space) variable.setExternallyInitialized(true);
  }
  return variables;
}

/// Leaves the kernels' entry points as the only roots, and has everything else inlined into them.
void internalise_functions(Module& module, ArrayRef<KernelCode> codes) {
  for_each_definition(module, [](Function& function) {
    function.setComdat(nullptr);
    function.setLinkage(GlobalValue::InternalLinkage);
    function.removeFnAttr(Attribute::OptimizeNone);
    const StringRef name = function.getName();
    if (name.contains("slowpath") && is_maths_routine(function)) return;
    function.removeFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::AlwaysInline);
  });
  for (const KernelCode& code : codes) code.thread->setLinkage(GlobalValue::ExternalLinkage);
}

/// Inlining a tree of calls takes time that grows exponentially with its depth. A function that
/// would become this large therefore stays a function, if it is called more than once.
void limit_inlining(Module& module) {
  constexpr std::uint64_t most_instructions = 20'000;
  DenseMap<const Function*, std::uint64_t> inlined_sizes;
  CallGraph graph(module);
  for (auto callees_first = scc_begin(&graph); !callees_first.isAtEnd(); ++callees_first)
    for (const CallGraphNode* node : *callees_first) {
      Function* function = node->getFunction();
      if (!function || function->isDeclaration()) continue;
      std::uint64_t size = function->getInstructionCount();
      for (const auto& call : *node) size += inlined_sizes.lookup(call.second->getFunction());
      if (size <= most_instructions || !function->hasNUsesOrMore(2)) {
        inlined_sizes[function] = size;
        continue;
      }
      function->removeFnAttr(Attribute::AlwaysInline);
      function->addFnAttr(Attribute::NoInline);
    }
}

void apply_flushing(Module& module, MutableArrayRef<KernelCode> codes) {
  DenseSet<const Function*> left_to_processor;
  for (KernelCode& code : codes) {
    if (!suits_processors_flushing(*code.thread)) continue;
    code.flags |= format::flushes;
    left_to_processor.insert(code.thread);
  }
  for_each_definition(module, [&](Function& function) {
    flush_denormals(function, left_to_processor.contains(&function));
  });
}

void optimise(Module& module, MutableArrayRef<KernelCode> codes, const Target& target) {
  warps::Exchanges exchanges(
      module, map_to_vector(codes, [](const KernelCode& code) { return code.thread; }));
  for (const StringRef pipeline : {unrolling, optimisation})
    exchanges.protect_during([&] { target.run_passes(module, pipeline); });
  const auto tests = exchanges.place_meetings();
  for (KernelCode& code : codes) code.exchange_test = tests.lookup(code.thread);
}

std::uint64_t flags_for(const Traits& traits) {
  const bool cooperates = traits.has_barriers || traits.uses_warps || traits.waits;
  const bool plain = !cooperates && !traits.counts_threads;
  std::uint64_t flags = 0;
  if (traits.has_barriers) flags |= format::has_barriers;
  if (traits.uses_warps) flags |= format::needs_warps;
  if (traits.waits) flags |= format::waits;
  if (traits.exchanges) flags |= format::exchanges;
  if (traits.sees_addresses) flags |= format::sees_addresses;
  if (plain && !traits.has_loops && traits.shared_variables.empty()) flags |= format::streams;
  if (!traits.has_barriers && traits.shared_variables.empty()) flags |= format::mixes_blocks;
  // Leaving out rows in the middle would move threads into other warps.
  if (plain && !traits.reads_thread_index[1] && !traits.reads_thread_index[2])
    flags |= format::ignores_y;
  if (plain && !traits.reads_thread_index[2]) flags |= format::ignores_z;
  return flags;
}

/// Records what the runtime must know, and drops the code of kernels that only a GPU can run.
std::vector<Traits> classify(MutableArrayRef<KernelCode> codes) {
  std::vector<Traits> all;
  for (KernelCode& code : codes) {
    const Traits& traits = all.emplace_back(traits_of(*code.thread));
    code.unsupported_feature = traits.unsupported_feature;
    code.flags |= flags_for(traits);
    code.stack_bytes = traits.stack_bytes;
    if (!code.unsupported_feature.empty()) std::exchange(code.thread, nullptr)->eraseFromParent();
  }
  return all;
}

/// One may be left in a function that only a table of pointers refers to.
void trap_on_unsupported_features(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (!isa<CallInst>(instruction) || !unsupported_feature(&instruction)) continue;
    Builder b(&instruction);
    call_service(b, "trap", b.getVoidTy(), {});
    instruction.eraseFromParent();
  }
}

/// Its machine code is then made as quickly as LLVM can; see target.cpp.
void mark_as_spare(Function& function) {
  function.removeFnAttr(Attribute::AlwaysInline);
  for (const auto kind : {Attribute::NoInline, Attribute::OptimizeNone, Attribute::Cold})
    function.addFnAttr(kind);
}

void generate_code(Module& module, MutableArrayRef<KernelCode> codes, const Target& target,
                   bool quickly) {
  const std::vector<Traits> traits = classify(codes);
  lower_shared_memory(module, codes, traits);
  SmallVector<Function*> scalar;
  for_each_definition(module, [&](Function& function) { scalar.push_back(&function); });

  for (const auto [code, used] : zip(codes, traits))
    if (!quickly && code.thread && !used.waits && !used.calls_functions &&
        code.thread->size() <= max_blocks_for_gangs)
      gang::add_gang_code(code, used, target);

  SmallPtrSet<const Function*, 16> finished;
  for (Function* function : scalar) trap_on_unsupported_features(*function);
  for (KernelCode& code : codes) {
    if (!code.thread) continue;
    finished.insert(code.thread);
    if (quickly || !code.gangs.empty()) {
      // Beside gang code, thread code serves only checked launches and odd shapes.
      finish_thread_code(*code.thread);
      mark_as_spare(*code.thread);
      continue;
    }
    const ThreadCodes forms = finish_as_two_forms(*code.thread);
    mark_as_spare(*forms.checked);
    if (forms.plain->size() > max_blocks_to_optimise)
      forms.plain->addFnAttr(Attribute::OptimizeNone);
    code.thread = forms.entry;
  }
  for (Function* function : scalar)
    if (!finished.contains(function)) finish_thread_code(*function);
}

} // namespace

Error write_cpu_image(std::unique_ptr<Module> device_code, const Options& options,
                      const std::string& path) {
  Expected<Target> target = Target::create(options.cpu);
  if (!target) return target.takeError();
  Module& module = *device_code;
  module.setModuleInlineAsm("");

  const bool flushes = flushes_denormals(module);
  if (flushes) keep_denormals_where_asked(module);
  Kernels kernels = extract_kernels(module);
  const SmallVector<GlobalVariable*> variables = export_variables(module);
  internalise_functions(module, kernels.codes);
  target->run_passes(module, "globaldce");
  if (Error error = link_libdevice(module, options.libdevice.empty() ? MEKC_DEFAULT_LIBDEVICE
                                                                     : options.libdevice))
    return error;
  internalise_functions(module, kernels.codes);
  for_each_definition(module, apply_gpu_semantics);
  lower_device_calls(module, flushes);
  internalise_functions(module, kernels.codes);

  limit_inlining(module);
  target->retarget(module);
  target->run_passes(module, inlining);
  for_each_definition(module, contract_arithmetic);
  if (flushes) apply_flushing(module, kernels.codes);
  optimise(module, kernels.codes, *target);

  for_each_definition(module, mark_flushing_atomics);
  generate_code(module, kernels.codes, *target, options.compile_quickly);
  for_each_definition(module, expand_flushing_atomics);
  StripDebugInfo(module);
  write_image_table(module, kernels, variables, target->isa_level());
  target->run_passes(module, "globaldce");
  if (options.listing) module.print(*options.listing, nullptr);

  std::string problems;
  if (raw_string_ostream stream(problems); verifyModule(module, &stream))
    return createStringError("internal error: invalid code for CPU devices: " + problems);
  return target->write_shared_object(module, options.linker, path, options.threads);
}

} // namespace mekc::cpugen
