#include "mekc/tools/toolchain.h"

#include "mekc/parsing/run_clang.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

namespace mekc {
namespace {

namespace fs = llvm::sys::fs;

/// Clang would look for a toolkit, and object to one newer than itself. mekc names each part
/// instead.
const Words without_toolkit = {"--cuda-path=/dev/null", "-nocudainc", "-nocudalib"};

const Words ptx_version = {"-Xclang", "-target-feature", "-Xclang", "+ptx90"};

/// Keeps Clang from refusing, or grumbling about, what nvcc and GCC accept.
const Words leniency = {"-fno-strict-return",
                        "-fgpu-defer-diag",
                        "-Wno-error=parentheses",
                        "-Wno-unknown-warning-option",
                        "-Wno-unused-command-line-argument",
                        "-Wno-ignored-optimization-argument",
                        "-Wno-pass-failed",
                        "-Wno-register",
                        "-Wno-invalid-source-encoding",
                        "-Wno-c++11-narrowing",
                        "-Wno-reserved-user-defined-literal",
                        "-Wno-vla-cxx-extension",
                        "-Wno-missing-template-arg-list-after-template-kw",
                        "-Wno-nvcc-compat",
                        "-Wno-cuda-compat",
                        "-Wno-error=non-pod-varargs",
                        "-Wno-error=dynamic-exception-spec",
                        "-Wno-error=increment-bool",
                        "-Wno-error=return-mismatch",
                        "-Wno-error=invalid-constexpr"};

/// Clang gives these warnings unasked, about code that works. nvcc and GCC do not.
Words without_clangs_own_warnings() {
  Words flags;
  for (const char* name : {"deprecated-literal-operator",
                           "deprecated-attributes",
                           "inconsistent-missing-override",
                           "unknown-cuda-version",
                           "gcc-compat",
                           "dangling-else",
                           "parentheses-equality",
                           "bitwise-op-parentheses",
                           "logical-op-parentheses",
                           "unused-value",
                           "undefined-inline",
                           "undefined-internal",
                           "undefined-var-template",
                           "instantiation-after-specialization",
                           "implicit-const-int-float-conversion",
                           "nontrivial-memcall",
                           "asm-operand-widths",
                           "c99-designator",
                           "c++20-extensions",
                           "c++23-extensions"})
    flags.push_back(std::string("-Wno-") + name);
  return flags;
}

/// Programs pun types through pointers, and pass values that they have not set. nvcc and GCC let
/// both work far more often than Clang would.
const Words fewer_assumptions = {"-fno-strict-aliasing", "-Xclang", "-no-enable-noundef-analysis"};

/// Whether a host flag changes what a source means, so that the device side must have it too. As
/// under nvcc, `char` is signed there in any case.
bool shapes_source(llvm::StringRef flag) {
  if (flag.starts_with("-m")) return true;
  for (const char* part : {"short-enums", "short-wchar", "pack-struct", "exceptions", "rtti",
                           "permissive", "template-depth", "constexpr-", "wrapv", "strict-overflow",
                           "ms-extensions", "char8_t", "diagnostics-", "prefix-map"})
    if (flag.starts_with("-f") && flag.contains(part)) return true;
  return flag == "-pthread" || flag.starts_with("-stdlib=");
}

/// Whether a predefined macro says what the GPU is, or what its arithmetic types can hold.
bool describes_device(llvm::StringRef macro) {
  return macro.starts_with("__CUDA") || macro.starts_with("__LDBL_") ||
         llvm::is_contained({"__NVPTX__", "__PTX__", "__BITINT_MAXWIDTH__"}, macro);
}

Words architecture_macros(const Architecture& architecture) {
  const std::string number = std::to_string(architecture.number * 10);
  Words flags;
  if (!architecture.variant.empty()) flags.push_back("-D__CUDA_ARCH_FAMILY_SPECIFIC__=" + number);
  if (architecture.variant == "a") flags.push_back("-D__CUDA_ARCH_SPECIFIC__=" + number);
  return flags;
}

/// Generated code needs C++11.
std::string cuda_standard(llvm::StringRef requested) {
  if (requested.empty() || !requested.contains("++")) return "gnu++17";
  return requested.ends_with("++98") || requested.ends_with("++03") ? "gnu++11" : requested.str();
}

bool is_before_cxx17(llvm::StringRef standard) {
  return llvm::is_contained({"98", "03", "0x", "11", "1y", "14"}, standard.split("++").second);
}

/// Older builds ask for C++11 or C++14, in which the toolkit's libraries once worked.
bool needs_cxx17(Words pass, const Input& input) {
  if (!input.is_cuda() || !fs::is_regular_file(input.text)) return false;
  // The implicit headers have no such need, and take long to read.
  const auto implicit = llvm::find(pass, "__clang_cuda_runtime_wrapper.h");
  pass.erase(implicit - 1, implicit + 1);
  return preprocessor_says(pass + Words{"-D__CUDACC__", "-x", "cuda", input.text},
                           "requires at least C++");
}

std::string find_host_compiler(const std::string& requested) {
  if (requested.empty()) return "";
  const std::string name = fs::is_directory(requested) ? requested + "/g++" : requested;
  const auto path = llvm::sys::findProgramByName(name);
  if (!path || !fs::can_execute(*path)) throw Failure("no host compiler '" + name + "'");
  return *path;
}

/// "m" for -lm or libm.so.6. Empty if the input is no library.
llvm::StringRef library_name(const Input& input) {
  llvm::StringRef name = input.text;
  if (input.kind == Input::Kind::linker_flag) return "";
  if (input.kind != Input::Kind::object && !name.consume_front(":")) return name;
  name = llvm::sys::path::filename(name);
  return name.consume_front("lib") ? name.split('.').first : "";
}

/// libmekong takes the place of NVIDIA's runtime.
bool is_cuda_runtime(const Input& input) {
  return llvm::is_contained({"cudart", "cudart_static", "cudadevrt"}, library_name(input));
}

/// The libraries that come with the driver, and that a machine without a GPU may lack.
bool is_driver(const Input& input) {
  return llvm::is_contained({"cuda", "nvidia-ml"}, library_name(input)) &&
         !input.text.ends_with(".a") && !input.text.ends_with(".o");
}

/// libmekong_libraries must come before these.
bool is_wrapped_library(const Input& input) {
  return llvm::is_contained(
      {"cublas", "cublasLt", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nvidia-ml"},
      library_name(input).split('_').first);
}

bool is_gcc_openmp(const Input& input) {
  return input.kind == Input::Kind::library && input.text == "gomp";
}

Words to_linker(const Words& flags) {
  Words words;
  for (const std::string& flag : flags) words += {"-Xlinker", flag};
  return words;
}

} // namespace

Toolchain::Toolchain(const Options& options)
    : options_(options), toolkit_(find_toolkit(options.cuda_path)),
      targets_(choose_targets(options.device, toolkit_)),
      host_compiler_(find_host_compiler(options.host_compiler)) {
  // Clang compiles the host side of CUDA sources, so it needs what an MPI wrapper would add.
  if (llvm::sys::path::filename(host_compiler_).starts_with("mpi"))
    for (const std::string& folder : split_flags(ask({host_compiler_, "--showme:incdirs"})))
      options_.preprocessor_flags += {"-isystem", folder};
  if (!is_before_cxx17(options_.standard)) return;
  for (const Input& input : options_.inputs) {
    if (!needs_cxx17(host_pass(), input)) continue;
    options_.standard = options_.standard.substr(0, options_.standard.find("++")) + "++17";
    if (options_.device.note_old_architectures)
      print_message("note", "compiling as C++17, which CUDA " + toolkit_.version() +
                                "'s Thrust, CUB and libcu++ need");
    return;
  }
}

Words Toolchain::implicit_flags() const {
  // Programs test for nvcc where they mean CUDA.
  Words flags{
      "-D__MEKC__=1", "-D__NVCC__=1", "-D__CUDACC_VER_MAJOR__=" + std::to_string(toolkit_.major),
      "-D__CUDACC_VER_MINOR__=" + std::to_string(toolkit_.minor), "-D__CUDACC_VER_BUILD__=0"};
  flags += {"-D__CUDA_API_VER_MAJOR__=" + std::to_string(toolkit_.major),
            "-D__CUDA_API_VER_MINOR__=" + std::to_string(toolkit_.minor),
            "-D__NVCC_DIAG_PRAGMA_SUPPORT__=1"};
  flags += {"-isystem", patch_headers(), "-isystem", toolkit_.headers()};
  if (const std::string cccl = toolkit_.headers() + "/cccl"; fs::exists(cccl))
    flags += {"-isystem", cccl};
  return flags + Words{"-isystem", own_headers()};
}

Words Toolchain::host_flags_for_clang() const {
  Words flags = options_.host_flags;
  llvm::copy_if(options_.forwarded_flags, std::back_inserter(flags), clang_knows_flag);
  return flags;
}

Words Toolchain::host_flags_for(const std::string& compiler) const {
  if (compiler == llvm_tool("clang++")) return host_flags_for_clang();
  return options_.host_flags + options_.forwarded_flags;
}

Words Toolchain::cuda_pass(const Architecture& architecture, const Words& own_macros) const {
  const auto numbers = llvm::map_range(targets_, [](const GpuTarget& target) {
    return std::to_string(target.architecture.number * 10);
  });
  Words command{llvm_tool("clang++"), "--cuda-gpu-arch=" + architecture.real_name(),
                "-std=" + cuda_standard(options_.standard)};
  command += without_toolkit + Words{"--no-offload-new-driver", "-fuse-cuid=none"};
  // Clang 22 knows nothing newer than CUDA 12.9.
  command += {"-Xclang", "-target-sdk-version=12.9", "-include", "__clang_cuda_runtime_wrapper.h"};
  command += {"-U__CUDA_ARCH_LIST__", "-D__CUDA_ARCH_LIST__=" + llvm::join(numbers, ",")};
  for (const std::string& macro : options_.cuda_macros) command.push_back("-D" + macro);
  if (options_.device.relocatable) command += {"-fgpu-rdc", "-D__CUDACC_RDC__=1"};
  if (options_.device.approximate_functions) command.emplace_back("-fgpu-approx-transcendentals");
  // The rewriter takes the macros after those of `implicit_flags` for the user's.
  return with_header_detour(command + leniency + without_clangs_own_warnings() + fewer_assumptions +
                            own_macros + implicit_flags() + options_.preprocessor_flags +
                            options_.warning_flags);
}

Words Toolchain::with_header_detour(Words pass) const {
  for (std::size_t at = 1; at < pass.size(); ++at) {
    llvm::StringRef folder = pass[at];
    if (pass[at - 1] != "-I" && pass[at - 1] != "-iquote" && !folder.consume_front("-I")) continue;
    if (folder.empty() || !fs::exists(folder + "/cuda.h") ||
        fs::equivalent(folder, toolkit_.headers()))
      continue;
    pass.insert(pass.begin() + 1, {"-iquote", patch_headers() + "/mekc/detour"});
    break;
  }
  return pass;
}

const Words& Toolchain::host_macros() const {
  if (host_macros_) return *host_macros_;
  const auto host = predefined_macros(host_pass());
  const auto device = predefined_macros(device_pass(targets_.front().architecture, {}));
  Words flags;
  for (const auto& [name, value] : device)
    if (!describes_device(name) && !(host.contains(name) && host.at(name) == value))
      flags.push_back("-U" + name);
  for (const auto& [name, value] : host)
    if (!describes_device(name) && !(device.contains(name) && device.at(name) == value))
      flags.push_back((llvm::Twine("-D") + name + "=" + value).str());
  return host_macros_.emplace(flags);
}

Words Toolchain::device_pass(const Architecture& architecture) const {
  return device_pass(architecture, host_macros() + architecture_macros(architecture) +
                                       Words{"-DCUDA_DOUBLE_MATH_FUNCTIONS"});
}

Words Toolchain::device_pass(const Architecture& architecture, const Words& own_macros) const {
  Words command = cuda_pass(architecture, own_macros) +
                  Words{"--cuda-device-only", "-O2", "-gline-tables-only"};
  // Otherwise line tables shorten each path by what it shares with the current folder.
  command.emplace_back("-fdebug-compilation-dir=.");
  command += ptx_version;
  if (options_.device.flush_denormals) command.emplace_back("-fgpu-flush-denormals-to-zero");
  if (!options_.device.fuse_multiply_add) command.emplace_back("-ffp-contract=off");
  llvm::copy_if(host_flags_for_clang(), std::back_inserter(command), shapes_source);
  return command;
}

Words Toolchain::host_pass() const {
  // GCC's version, which also keeps <omp.h> from needing pragmas that the device side ignores.
  const Words openmp = uses_openmp({}) ? Words{"-U_OPENMP", "-D_OPENMP=201511"} : Words{};
  // Host code was tested with GCC, which makes less of an overflow than Clang does.
  Words command =
      cuda_pass(targets_.front().architecture, openmp) + Words{"-fwrapv", "-fwrapv-pointer"};
  command += host_flags_for_clang();
  if (options_.shared) command.emplace_back("-fPIC");
  // The images are put into the finished object, so it has to be machine code.
  return command + Words{"--cuda-host-only", "-fno-lto"};
}

Words Toolchain::ptx_generator(const Architecture& architecture) const {
  const DeviceOptions& device = options_.device;
  // Modules that were compiled apart say for themselves where they allow fusing.
  const bool fuse_anywhere = device.fuse_multiply_add && !device.relocatable;
  Words command{llvm_tool("clang"),
                "--target=nvptx64-nvidia-cuda",
                "-march=" + architecture.real_name(),
                "-w",
                device.compile_quickly ? "-O1" : "-O3",
                fuse_anywhere ? "-ffp-contract=fast" : "-ffp-contract=on",
                "-Xclang",
                "-mlink-builtin-bitcode",
                "-Xclang",
                toolkit_.libdevice_folder() + "/libdevice.10.bc",
                "-mllvm",
                "-enable-memcpyopt-without-libcalls"};
  // This pass would split a vector's `__ldg` into plain loads.
  command += {"-mllvm", "-disable-vector-combine"};
  // nvcc unrolls loops of up to some sixty instructions four times. LLVM stops at a third of that.
  // Searches gain from it too, though they may leave their loop early.
  command += {"-mllvm", "-unroll-partial-threshold=250", "-mllvm", "-unroll-runtime-multi-exit"};
  if (device.precise_sqrt)
    command += {"-mllvm", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1"};
  else
    command += {"-mllvm", "-nvptx-prec-sqrtf32=0"};
  if (device.precise_division)
    command += {"-mllvm", "-nvvm-reflect-add=__CUDA_PREC_DIV=1"};
  else
    command +=
        {"-mllvm", device.approximate_functions ? "-nvptx-prec-divf32=0" : "-nvptx-prec-divf32=1"};
  if (device.flush_denormals) command += {"-Xclang", "-fdenormal-fp-math-f32=preserve-sign"};
  return command + without_toolkit + ptx_version;
}

Words Toolchain::ptxas(const Architecture& cubin) const {
  Words command{toolkit_.tool("ptxas"), "-m64", "-arch=" + cubin.real_name()};
  if (options_.device.line_info) command.emplace_back("-lineinfo");
  if (!options_.device.fuse_multiply_add) command.emplace_back("--fmad=false");
  return command + options_.device.ptxas_flags;
}

Words Toolchain::plain_compiler(Input::Kind language) const {
  // As under nvcc, since old C code relies on GCC's leniency.
  const auto gcc = llvm::sys::findProgramByName("g++");
  const std::string compiler = !host_compiler_.empty() ? host_compiler_
                               : gcc                   ? *gcc
                                                       : llvm_tool("clang++");
  const bool is_c = language == Input::Kind::c;
  Words command{compiler, "-x", is_c ? "c" : "c++"};
  if (!options_.standard.empty() && llvm::StringRef(options_.standard).contains("++") != is_c)
    command.push_back("-std=" + options_.standard);
  if (options_.shared) command.emplace_back("-fPIC");
  for (const std::string& flag : options_.warning_flags)
    if (!is_own_warning(flag)) command.push_back(flag);
  return command + implicit_flags() + options_.preprocessor_flags + host_flags_for(compiler);
}

bool Toolchain::uses_openmp(const std::vector<Input>& inputs) const {
  return llvm::is_contained(options_.host_flags + options_.forwarded_flags, "-fopenmp") ||
         llvm::any_of(inputs, is_gcc_openmp);
}

/// Most programs that name -lcuda never call it. They must link without it, and load without it.
bool Toolchain::has_driver_library(const std::string& name) const {
  const std::string file = "lib" + name + ".so";
  return find_library(name) || fs::exists(toolkit_.libraries() + "/stubs/" + file) ||
         ask({llvm_tool("clang"), "-print-file-name=" + file}).starts_with('/');
}

Words Toolchain::linker(const std::vector<Input>& inputs, const std::string& output) const {
  Words command = host_compiler_.empty()
                      ? Words{llvm_tool("clang++"), "-fuse-ld=lld", "-Qunused-arguments"}
                      : Words{host_compiler_};
  command += host_flags_for(command[0]);
  command += {"-o", output};
  if (options_.shared) command.emplace_back("-shared");
  for (const std::string& folder : options_.library_folders) command.push_back("-L" + folder);
  command += {"-L" + toolkit_.libraries(), "-L" + toolkit_.libraries() + "/stubs"};
  if (llvm::any_of(inputs, is_wrapped_library))
    command += {"-Wl,--push-state,--no-as-needed", wrapper_library(), "-Wl,--pop-state"};

  for (const Input& input : inputs) {
    if (is_cuda_runtime(input) || is_gcc_openmp(input) || is_driver(input)) continue;
    if (input.kind == Input::Kind::object)
      command.push_back(input.text);
    else if (input.kind == Input::Kind::linker_flag)
      command += to_linker({input.text});
    else
      command.push_back("-l" + input.text);
  }
  // Host code from Clang needs LLVM's OpenMP library, which also serves code from GCC.
  if (uses_openmp(inputs))
    command += Words{llvm_libraries() + "/libomp.so"} + to_linker({"-rpath", llvm_libraries()});
  // libmekong is always loaded, and comes late so that it starts first. It precedes the driver,
  // some of whose calls it answers itself.
  command += {"-Wl,--no-as-needed", runtime_library()};
  for (const Input& input : llvm::make_filter_range(inputs, is_driver))
    if (input.kind == Input::Kind::object || has_driver_library(library_name(input).str()))
      command +=
          {"-Wl,--push-state,--as-needed",
           input.kind == Input::Kind::object ? input.text : "-l" + input.text, "-Wl,--pop-state"};
  command += {"-lstdc++", "-lm", "-pthread"};
  return command + to_linker({"-rpath", own_libraries(), "-rpath", toolkit_.libraries()});
}

Words Toolchain::archiver() const {
  return Words{options_.archiver.empty() ? llvm_tool("llvm-ar") : options_.archiver} +
         options_.archiver_flags + Words{"qcs"};
}

std::optional<std::string> Toolchain::find_library(const std::string& name) const {
  const Words files = name.starts_with(':') ? Words{name.substr(1)}
                                            : Words{"lib" + name + ".so", "lib" + name + ".a"};
  for (const std::string& folder : options_.library_folders)
    for (const std::string& file : files)
      if (std::string path = (llvm::Twine(folder) + "/" + file).str(); fs::exists(path))
        return path;
  return std::nullopt;
}

Words flags_to_compile_rewritten() { return {"-I" + patch_headers(), "-I" + own_headers()}; }

Words flags_to_link_rewritten() {
  // nvcc puts -Xlinker's words first, so the wrappers precede a -lcublas wherever that stands.
  return {"--cudart=none",
          "--cudadevrt=none",
          "-Xlinker=--push-state,--no-as-needed," + wrapper_library() + ",--pop-state",
          "-L" + own_libraries(),
          "-lmekong",
          "-Xlinker=-rpath=" + own_libraries()};
}

} // namespace mekc
