#include "mekc/planning/device_images.h"

#include "cpugen/cpugen.h"
#include "mekc/code/gpu_tuning.h"
#include "mekc/code/module_edits.h"
#include "mekc/code/nvcc_semantics.h"
#include "mekc/code/ptx_loops.h"
#include "mekc/code/reserved_shared.h"
#include "mekc/parsing/run_clang.h"
#include "mekc/support/messages.h"

#include <mekong/image_bundle.h>

#include <llvm/Bitcode/BitcodeReader.h>

namespace mekc {
namespace {

void write_cpu_image(const std::string& bitcode, const cpugen::Options& options,
                     const std::string& output) {
  llvm::LLVMContext context;
  const std::string bytes = read_file(bitcode);
  std::unique_ptr<llvm::Module> module = check(llvm::parseBitcodeFile({bytes, bitcode}, context));
  declare_reserved_shared_memory(*module);
  check(cpugen::write_cpu_image(std::move(module), options, output));
}

std::string make_bundle(const std::string& fatbin, const std::string& cpu_image,
                        unsigned cpu_architecture) {
  using mekong::ImageBundle;
  const ImageBundle header{.magic = ImageBundle::expected_magic,
                           .version = ImageBundle::current_version,
                           .fatbin_size = fatbin.size(),
                           .cpu_image_offset = llvm::alignTo(sizeof header + fatbin.size(), 64),
                           .cpu_image_size = cpu_image.size(),
                           .cpu_architecture = cpu_architecture};
  std::string bundle(reinterpret_cast<const char*>(&header), sizeof header);
  bundle += fatbin;
  bundle.resize(header.cpu_image_offset);
  return bundle + cpu_image;
}

} // namespace

std::string fatbin_in_bundle(const std::string& bundle) {
  mekong::ImageBundle header{};
  std::memcpy(&header, bundle.data(), sizeof header);
  return bundle.substr(sizeof header, header.fatbin_size);
}

std::string Plan::add(Step step) {
  steps.push_back(std::move(step));
  return steps.back().outputs.empty() ? "" : steps.back().outputs.front();
}

std::string plan_ptx(Plan& plan, const std::string& stem, const DeviceModule& module) {
  const Architecture& architecture = module.target.architecture;
  const std::string ptx = plan.scratch.new_file(stem, "." + architecture.virtual_name() + ".ptx");
  const Words command =
      plan.toolchain.ptx_generator(architecture) + Words{"-S", module.bitcode, "-o", ptx};
  const ClangHooks hooks{
      .edit_module =
          [line_info = plan.toolchain.options().device.line_info](llvm::Module& unoptimised) {
            if (!line_info) strip_line_tables(unoptimised);
            define_as_on_gpus(unoptimised);
            tune_unoptimised(unoptimised);
          },
      .check_module =
          [](llvm::Module& optimised) {
            settle_atomics(optimised);
            tune_optimised(optimised);
            report_undefined_symbols(optimised);
            require_ascii_names(optimised);
          },
      .add_passes = tune_pipeline};
  return plan.add({"ptx", {module.bitcode}, {ptx}, command, [=] {
                     run_clang(command, hooks);
                     write_file(ptx, with_conditional_back_edges(read_file(ptx)));
                   }});
}

std::string plan_cubin(Plan& plan, const std::string& stem, const std::string& ptx,
                       const Architecture& cubin) {
  const std::string output = plan.scratch.new_file(stem, "." + cubin.real_name() + ".cubin");
  return plan.add(
      {"ptxas", {ptx}, {output}, plan.toolchain.ptxas(cubin) + Words{ptx, "-o", output}});
}

std::string plan_fatbin(Plan& plan, const std::string& stem,
                        const std::vector<DeviceModule>& modules) {
  const std::string fatbin = plan.scratch.new_file(stem, ".fatbin");
  Step step{"fatbin",
            {},
            {fatbin},
            {plan.toolchain.toolkit().tool("fatbinary"), "-64", "--create=" + fatbin}};
  const auto include = [&](const std::string& kind, const Architecture& architecture,
                           const std::string& file) {
    step.inputs.push_back(file);
    step.command.push_back("--image3=kind=" + kind + ",sm=" + architecture.digits() +
                           ",file=" + file);
  };
  for (const DeviceModule& module : modules) {
    const std::string ptx = plan_ptx(plan, stem, module);
    for (const Architecture& cubin : module.target.cubins)
      include("elf", cubin, plan_cubin(plan, stem, ptx, cubin));
    if (module.target.embed_ptx) include("ptx", module.target.architecture, ptx);
  }
  return plan.add(step);
}

std::string plan_bundle(Plan& plan, const std::string& stem,
                        const std::vector<DeviceModule>& modules) {
  const std::string bitcode = modules.front().bitcode;
  const std::string cpu_image = plan.scratch.new_file(stem, ".cpu.so");
  const cpugen::Options options{.cpu = plan.toolchain.options().device.cpu,
                                .linker = llvm_tool("ld.lld"),
                                .libdevice = plan.toolchain.toolkit().libdevice_folder() +
                                             "/libdevice.10.bc",
                                .compile_quickly = plan.toolchain.options().device.compile_quickly,
                                .threads = plan.toolchain.options().running.threads};
  plan.add({"cpugen", {bitcode}, {cpu_image}, {}, [=] {
              write_cpu_image(bitcode, options, cpu_image);
            }});

  const unsigned architecture = modules.front().target.architecture.number;
  const std::string fatbin = plan_fatbin(plan, stem, modules);
  const std::string bundle = plan.scratch.new_file(stem, ".bundle");
  return plan.add({"bundle", {fatbin, cpu_image}, {bundle}, {}, [=] {
                     write_file(bundle,
                                make_bundle(read_file(fatbin), read_file(cpu_image), architecture));
                   }});
}

} // namespace mekc
