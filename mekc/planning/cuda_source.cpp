#include "mekc/planning/cuda_source.h"

#include "mekc/code/host_source.h"
#include "mekc/code/kernel_linkage.h"
#include "mekc/code/module_edits.h"
#include "mekc/code/object_files.h"
#include "mekc/parsing/front_end.h"
#include "mekc/parsing/header_cache.h"
#include "mekc/parsing/run_clang.h"
#include "mekc/planning/device_link.h"
#include "mekc/planning/stored_source.h"
#include "mekc/support/messages.h"

#include <llvm/Support/Path.h>
#include <llvm/Support/Process.h>

namespace mekc {
namespace {

Words as_cuda(const std::string& path) { return {"-x", "cuda", path}; }

/// A step's messages go to a file first, so Clang cannot see the terminal for itself.
Words colour_flags() {
  const bool colour = llvm::sys::Process::StandardErrHasColors() && !std::getenv("NO_COLOR");
  return colour ? Words{"-fcolor-diagnostics", "-fansi-escape-codes"} : Words{};
}

class SourcePlanner {
public:
  SourcePlanner(Plan& plan, const CudaSource& source)
      : plan_(plan), toolchain_(plan.toolchain), source_(source), path_(source.input.text),
        stem_(llvm::sys::path::stem(path_)) {}

  std::string preprocess() {
    const std::string output = new_file(".ii");
    return plan_.add({"preprocess",
                      {path_},
                      {output},
                      first_device_pass() + as_cuda(path_) + Words{"-E", "-o", output}});
  }

  std::string analyse() {
    const std::string model = new_file(".yaml");
    add_front_end(model, "");
    return model;
  }

  std::string rewrite() {
    rewritten_ = new_file(".cua");
    add_front_end(new_file(".yaml"), rewritten_);
    return rewritten_;
  }

  /// One parse for each target serves both the GPU and the CPU image.
  std::vector<DeviceModule> compile_device_side() {
    std::vector<DeviceModule> modules;
    for (const GpuTarget& target : toolchain_.targets()) {
      const std::string bitcode = new_file("." + target.architecture.virtual_name() + ".bc");
      add_pass("device", toolchain_.device_pass(target.architecture),
               {"-w", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", bitcode},
               {[id = is_relocatable() ? source_.id : ""](llvm::Module& module) {
                 prepare_device_module(module, id);
               }});
      modules.push_back({target, bitcode});
    }
    return modules;
  }

  std::string compile() {
    rewrite();
    // While the front end runs, in case this is the first build with these flags.
    plan_.add({"precompile", {}, {}, {}, [pass = toolchain_.host_pass()] {
                 precompiled_header_flags(pass);
               }});
    const std::vector<DeviceModule> modules = compile_device_side();
    const std::string host = compile_host_side({"-c"}, ".host.o");
    const std::string object = new_file(".o");
    if (!is_relocatable()) {
      const std::string bundle = plan_bundle(plan_, stem_, modules);
      return plan_.add({"embed", {host, bundle}, {object}, {}, [=] {
                          const std::string images = read_file(bundle);
                          fill_section(host, bundle_section, images, object);
                          fill_section(object, fatbin_section, fatbin_in_bundle(images), object);
                        }});
    }
    Words inputs{host};
    for (const DeviceModule& module : modules) inputs.push_back(module.bitcode);
    return plan_.add({"embed", inputs, {object}, {}, [=, id = source_.id] {
                        fill_section(host, relocatable_section, pack_relocatable_code(id, modules),
                                     object);
                      }});
  }

  std::string write_host_source() {
    if (is_relocatable()) throw Failure("-cuda cannot write relocatable device code");
    rewrite();
    const std::string bundle = plan_bundle(plan_, stem_, compile_device_side());
    // The host compiler brings its own assembler, and its own numbers for files with debug lines.
    const std::string assembly = compile_host_side({"-S", "-fno-integrated-as", "-g0"}, ".host.s");
    const std::string output = new_file(".cpp.ii");
    return plan_.add({"embed", {assembly, bundle}, {output}, {}, [=] {
                        const std::string images = read_file(bundle);
                        write_file(output, as_host_source(read_file(assembly), images,
                                                          fatbin_in_bundle(images)));
                      }});
  }

  const std::string& stem() const { return stem_; }

private:
  bool is_relocatable() const { return toolchain_.options().device.relocatable; }
  std::string new_file(const std::string& suffix) { return plan_.scratch.new_file(stem_, suffix); }
  Words first_device_pass() const {
    return toolchain_.device_pass(toolchain_.targets().front().architecture);
  }

  /// Includes that were not inlined are still spelt relative to the original source.
  Words beside_source(const Words& pass) const {
    const llvm::StringRef folder = llvm::sys::path::parent_path(path_);
    return toolchain_.with_header_detour(pass +
                                         Words{"-iquote", folder.empty() ? "." : folder.str()});
  }

  /// Rewrites too, unless `rewritten` is empty.
  void add_front_end(const std::string& model, const std::string& rewritten) {
    Step step{rewritten.empty() ? "analyse" : "analyse and rewrite", {path_}, {model}};
    if (source_.model) step.inputs.push_back(*source_.model);
    if (!rewritten.empty()) step.outputs.push_back(rewritten);
    Words pass = first_device_pass();
    std::string program = path_;
    if (source_.input.kind == Input::Kind::rewritten) {
      program = new_file(".stored.cu");
      write_file(program, program_in_rewritten_source(path_));
      pass = beside_source(pass);
    }
    const Words rest = colour_flags() + as_cuda(program);
    step.command = pass + rest + Words{"-fsyntax-only"};
    step.log = front_end_log_ = new_file(".log");
    step.body = [=, stored = source_.model] {
      const FrontEndResult result =
          check(run_front_end({.clang_command = pass + precompiled_header_flags(pass) + rest,
                               .model_path = stored,
                               .rewrite = !rewritten.empty()}));
      write_file(model, result.model_yaml);
      if (!rewritten.empty()) write_file(rewritten, result.rewritten_source);
    };
    plan_.add(step);
  }

  /// Adds a pass over the rewritten source, whose output is the last word of `action`.
  void add_pass(const std::string& phase, Words pass, Words action, const ClangHooks& hooks) {
    const std::string output = action.back();
    // The front end has written in what `-include` names, apart from Clang's own header.
    for (std::size_t at = pass.size() - 1; at-- > 0;)
      if (pass[at] == "-include" && !pass[at + 1].starts_with("__clang_cuda"))
        pass.erase(pass.begin() + at, pass.begin() + at + 2);
    pass = beside_source(pass);
    action += {"-ffile-prefix-map=" + plan_.scratch.path() + "=."};
    if (is_relocatable()) action.push_back("-cuid=" + source_.id);
    action += colour_flags() + as_cuda(rewritten_);
    plan_.add({phase, {rewritten_}, {output}, pass + action, [=, log = front_end_log_] {
                 run_clang(pass + precompiled_header_flags(pass) + action,
                           {hooks.edit_module, hooks.check_module, read_file(log)});
               }});
  }

  std::string compile_host_side(const Words& action, const std::string& suffix) {
    // Clang registers kernels only if it has some image to embed.
    const std::string placeholder = new_file(".placeholder");
    write_file(placeholder, "placeholder");
    const std::string object = new_file(suffix);
    // Twins shadow blockIdx on purpose, and the front end has reported the user's own shadows.
    add_pass("host", toolchain_.host_pass() + Words{"-Wno-shadow"},
             action +
                 Words{"-Xclang", "-fcuda-include-gpubinary", "-Xclang", placeholder, "-o", object},
             {[id = is_relocatable() ? source_.id : "",
               device = toolchain_.options().device](llvm::Module& module) {
               set_kernel_linkage(module, device);
               prepare_host_module(module, id);
             }});
    return object;
  }

  Plan& plan_;
  const Toolchain& toolchain_;
  const CudaSource& source_;
  std::string path_, stem_, rewritten_, front_end_log_;
};

} // namespace

std::string plan_cuda_source(Plan& plan, const CudaSource& source, Goal goal) {
  SourcePlanner planner(plan, source);
  if (goal >= Goal::compile) return planner.compile();
  if (goal == Goal::host_source) return planner.write_host_source();
  if (goal == Goal::preprocess) return planner.preprocess();
  if (goal == Goal::analyse) return planner.analyse();
  std::string rewritten = planner.rewrite();
  if (goal == Goal::rewrite) return rewritten;

  const std::vector<DeviceModule> modules = planner.compile_device_side();
  if (goal == Goal::fatbin) return plan_fatbin(plan, planner.stem(), modules);
  const GpuTarget& target = modules.front().target;
  if (modules.size() > 1 || (goal == Goal::cubin && target.cubins.size() != 1))
    throw Failure("-ptx and -cubin need exactly one GPU architecture");
  std::string ptx = plan_ptx(plan, planner.stem(), modules.front());
  return goal == Goal::ptx ? ptx : plan_cubin(plan, planner.stem(), ptx, *target.cubins.begin());
}

void plan_cuda_dependencies(Plan& plan, const std::string& source,
                            const DependencyOptions& options) {
  const Toolchain& toolchain = plan.toolchain;
  std::vector<Words> passes{toolchain.host_pass() + as_cuda(source)};
  for (const GpuTarget& target : toolchain.targets())
    passes.push_back(toolchain.device_pass(target.architecture) + as_cuda(source));
  plan.add(
      {"dependencies", {source}, {options.file}, {}, [=] { write_dependencies(passes, options); }});
}

} // namespace mekc
