#include "mekc/command_line/options.h"

#include "mekc/command_line/arguments.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Option/OptTable.h>
#include <llvm/Support/Path.h>

namespace mekc {
namespace {

using namespace llvm::opt;

enum OptionId {
  OPT_INVALID,
#define OPTION(...) LLVM_MAKE_OPT_ID(__VA_ARGS__),
#include "options.inc"
#undef OPTION
};

#define OPTTABLE_STR_TABLE_CODE
#include "options.inc"
#undef OPTTABLE_STR_TABLE_CODE

#define OPTTABLE_PREFIXES_TABLE_CODE
#include "options.inc"
#undef OPTTABLE_PREFIXES_TABLE_CODE

constexpr OptTable::Info option_infos[] = {
#define OPTION(...) LLVM_CONSTRUCT_OPT_INFO(__VA_ARGS__),
#include "options.inc"
#undef OPTION
};

struct OptionTable : GenericOptTable {
  OptionTable() : GenericOptTable(OptionStrTable, OptionPrefixesTable, option_infos) {}
};

std::string spelling(const Arg& arg) {
  return (arg.getAlias() ? arg.getAlias() : &arg)->getSpelling().rtrim('=').str();
}

[[noreturn]] void reject_value(const Arg& arg, const std::string& expected) {
  throw Failure("'" + spelling(arg) + "' takes " + expected + ", not '" + arg.getValue() + "'");
}

bool truth(const Arg& arg) {
  const llvm::StringRef value = arg.getValue();
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  reject_value(arg, "true or false");
}

unsigned number(const Arg& arg) {
  unsigned value = 0;
  if (llvm::StringRef(arg.getValue()).getAsInteger(10, value)) reject_value(arg, "a number");
  return value;
}

/// The items of a list of names or paths, which nvcc lets the shell unquote a second time.
Words names(const Arg& arg) {
  Words items = split_list(arg.getValue());
  for (std::string& item : items)
    if (item.size() > 1 && item.front() == '"' && item.back() == '"')
      item = item.substr(1, item.size() - 2);
  return items;
}

Words architecture_names(llvm::StringRef list) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(list, parts, ",[]\"\\ ");
  return {parts.begin(), parts.end()};
}

CodeRequest parse_generate_code(const Arg& arg) {
  CodeRequest request;
  bool in_code = false;
  for (const std::string& item : architecture_names(arg.getValue())) {
    llvm::StringRef name = item;
    if (name.consume_front("arch=")) in_code = false;
    if (name.consume_front("code=")) in_code = true;
    if (!in_code)
      request.architecture = name;
    else if (!name.empty())
      request.code.push_back(name.str());
  }
  if (request.architecture.empty() || request.code.empty())
    reject_value(arg, "arch=compute_XY,code=sm_XY");
  return request;
}

DeviceOptions parse_device_options(const InputArgList& args) {
  DeviceOptions device;
  for (const Arg* arg : args.filtered(OPT_generate_code))
    device.requests.push_back(parse_generate_code(*arg));
  for (const std::string& list : args.getAllArgValues(OPT_gpu_arch))
    for (const std::string& name : architecture_names(list)) device.requests.push_back({name});
  Words code;
  for (const std::string& list : args.getAllArgValues(OPT_gpu_code))
    code += architecture_names(list);
  if (const Arg* arg = args.getLastArg(OPT_architecture))
    device.requests.push_back({arg->getValue(), code});
  else
    for (const std::string& name : code) device.requests.push_back({name});

  const auto setting = [&](OptionId id, bool otherwise) {
    const Arg* arg = args.getLastArg(id);
    return arg ? truth(*arg) : otherwise;
  };
  const bool fast = args.hasArg(OPT_fast_math);
  device.approximate_functions = fast;
  device.flush_denormals = setting(OPT_flush_denormals, fast);
  device.precise_division = setting(OPT_precise_division, !fast);
  device.precise_sqrt = setting(OPT_precise_sqrt, !fast);
  device.fuse_multiply_add = setting(OPT_fuse_multiply_add, true);
  device.relocatable = setting(OPT_relocatable, args.hasArg(OPT_dc, OPT_dlink));
  device.static_template_stubs = setting(OPT_template_stub, true);
  device.hidden_entities = setting(OPT_hidden_entities, true);
  device.compile_quickly = args.getLastArgValue(OPT_fast_compile) == "max";
  device.line_info = args.hasArg(OPT_line_info, OPT_device_debug);
  device.note_old_architectures = !args.hasArg(OPT_no_old_target_note, OPT_no_warnings);
  device.cpu = args.getLastArgValue(OPT_cpu_arch, device.cpu).str();

  for (const std::string& list : args.getAllArgValues(OPT_ptxas_options))
    device.ptxas_flags += split_flags(list);
  if (const Arg* arg = args.getLastArg(OPT_max_registers))
    device.ptxas_flags.push_back("-maxrregcount=" + std::to_string(number(*arg)));
  if (args.hasArg(OPT_resource_usage)) device.ptxas_flags.emplace_back("-v");
  if (args.hasArg(OPT_no_warnings)) device.ptxas_flags.emplace_back("-w");
  return device;
}

Goal parse_goal(const InputArgList& args) {
  constexpr std::pair<OptionId, Goal> goals[] = {{OPT_M, Goal::dependencies},
                                                 {OPT_MM, Goal::dependencies},
                                                 {OPT_preprocess, Goal::preprocess},
                                                 {OPT_analyse, Goal::analyse},
                                                 {OPT_rewrite, Goal::rewrite},
                                                 {OPT_ptx, Goal::ptx},
                                                 {OPT_cubin, Goal::cubin},
                                                 {OPT_fatbin, Goal::fatbin},
                                                 {OPT_host_source, Goal::host_source},
                                                 {OPT_dlink, Goal::device_link},
                                                 {OPT_compile, Goal::compile},
                                                 {OPT_dc, Goal::compile},
                                                 {OPT_dw, Goal::compile},
                                                 {OPT_lib, Goal::library},
                                                 {OPT_run, Goal::run}};
  for (const auto& [id, goal] : goals)
    if (args.hasArg(id)) return goal;
  return Goal::link;
}

Query parse_query(const InputArgList& args) {
  constexpr std::pair<OptionId, Query> queries[] = {
      {OPT_help, Query::help},
      {OPT_version, Query::version},
      {OPT_info, Query::info},
      {OPT_toolkit_root, Query::toolkit_root},
      {OPT_cflags, Query::cflags},
      {OPT_libs, Query::libs},
      {OPT_list_code, Query::real_architectures},
      {OPT_list_architectures, Query::virtual_architectures}};
  for (const auto& [id, query] : queries)
    if (args.hasArg(id)) return query;
  return Query::none;
}

Input::Kind kind_of(llvm::StringRef path, const Arg* language) {
  using enum Input::Kind;
  const llvm::StringRef extension = llvm::sys::path::extension(path);
  if (extension == ".cua") return rewritten;
  if (extension == ".yaml") return model;
  if (llvm::is_contained({".o", ".obj", ".lo", ".a", ".so"}, extension) || path.contains(".so."))
    return object;
  if (language) {
    const llvm::StringRef name = language->getValue();
    if (name == "cu" || name == "cuda") return cuda;
    if (name == "c++") return cxx;
    if (name == "c") return c;
    reject_value(*language, "cu, c++ or c");
  }
  return llvm::StringSwitch<Input::Kind>(extension)
      .Case(".cu", cuda)
      .Case(".c", c)
      .Cases({".cpp", ".cc", ".cxx", ".c++", ".C"}, cxx)
      .Default(object);
}

void add_linker_flags(Options& options, const Words& flags) {
  for (const std::string& flag : flags) options.inputs.push_back({Input::Kind::linker_flag, flag});
}

/// Sorts flags that were written for GCC, since some of them concern device code or the linker.
void forward(Options& options, const Words& flags) {
  for (std::size_t i = 0; i < flags.size(); ++i) {
    llvm::StringRef flag = flags[i];
    constexpr llvm::StringLiteral preprocessing[] = {
        "-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--sysroot"};
    if (llvm::is_contained(preprocessing, flag) && i + 1 < flags.size())
      options.preprocessor_flags += {flag.str(), flags[++i]};
    else if (llvm::any_of(preprocessing, [&](auto name) { return flag.starts_with(name); }))
      options.preprocessor_flags.push_back(flag.str());
    else if (flag.consume_front("-Wp,"))
      forward(options, split_list(flag.str()));
    else if (flag.consume_front("-Wl,"))
      add_linker_flags(options, split_list(flag.str()));
    else if (flag.consume_front("-std=") || flag.consume_front("--std="))
      options.standard = flag;
    else if (flag.consume_front("-L"))
      options.library_folders.push_back(flag.str());
    else if (flag.consume_front("-l"))
      options.inputs.push_back({Input::Kind::library, flag.str()});
    else if (flag == "-shared")
      options.shared = true;
    else
      options.forwarded_flags.push_back(flag.str());
    // The front end sees host code too. The host's flags keep their order, since the last one wins.
    if (flag == "-w" || flag.starts_with("-Wno-")) options.warning_flags.push_back(flag.str());
  }
}

[[noreturn]] void reject_unknown(const OptionTable& table, const std::string& flag) {
  constexpr unsigned typing_mistake = 2;
  std::string nearest;
  const bool close = table.findNearest(flag, nearest) <= typing_mistake;
  throw Failure("unknown flag '" + flag + "'" + (close ? "; did you mean '" + nearest + "'?" : ""));
}

/// The argument as nvcc needs it to compile one source, or nothing if it has no bearing on that.
Words for_nvcc(const Arg& arg, const InputArgList& args) {
  const Option option = arg.getOption();
  const auto is_any = [&](std::initializer_list<OptionId> ids) {
    return llvm::any_of(ids, [&](OptionId id) { return option.matches(id); });
  };
  const std::string written = arg.getAsString(args);
  if (is_any({OPT_for_host, OPT_UNKNOWN, OPT_warning}) && !is_own_warning(written))
    return {"-Xcompiler", written};
  if (is_any({OPT_architecture, OPT_gpu_code, OPT_generate_code, OPT_gpu_arch, OPT_cpu_arch}) ||
      !is_any({OPT_device, OPT_ignored, OPT_define, OPT_undefine, OPT_include_path,
               OPT_system_include, OPT_pre_include, OPT_standard, OPT_optimise, OPT_debug,
               OPT_profile, OPT_no_warnings, OPT_no_old_target_note, OPT_no_deprecated,
               OPT_error_kinds, OPT_host_compiler, OPT_host_options, OPT_template_depth,
               OPT_no_exceptions}))
    return {};
  Words words{option.getPrefixedName().str()};
  if (option.matches(OPT_optimise))
    words.back() += arg.getValue();
  else
    words.insert(words.end(), arg.getValues().begin(), arg.getValues().end());
  return words;
}

/// Takes in one of the arguments whose order or repetition matters.
void apply(const Arg& arg, const InputArgList& args, const OptionTable& table, Options& options) {
  const auto each_name = [&](const char* flag) {
    for (const std::string& name : names(arg)) options.preprocessor_flags += {flag, name};
  };
  const auto as_written = [&] { return arg.getAsString(args); };
  if (arg.getOption().matches(OPT_refused))
    throw Failure("nvcc's '" + spelling(arg) + "' is not supported");
  if (arg.getOption().matches(OPT_for_host))
    (args.hasArg(OPT_forward_unknown) ? options.forwarded_flags : options.host_flags)
        .push_back(as_written());

  switch (arg.getOption().getID()) {
  case OPT_INPUT:
    if (*arg.getValue())
      options.inputs.push_back(
          {kind_of(arg.getValue(), args.getLastArg(OPT_language)), arg.getValue()});
    break;
  case OPT_UNKNOWN:
    if (!args.hasArg(OPT_forward_unknown)) reject_unknown(table, as_written());
    forward(options, {as_written()});
    break;
  case OPT_define:
    each_name("-D");
    break;
  case OPT_undefine:
    each_name("-U");
    break;
  case OPT_include_path:
    each_name("-I");
    break;
  case OPT_system_include:
    each_name("-isystem");
    break;
  case OPT_pre_include:
    each_name("-include");
    break;
  case OPT_library:
    for (const std::string& name : names(arg))
      options.inputs.push_back({Input::Kind::library, name});
    break;
  case OPT_library_path:
    options.library_folders += names(arg);
    break;
  case OPT_linker_options:
    add_linker_flags(options, split_flags(arg.getValue()));
    break;
  case OPT_linker_list:
    add_linker_flags(options, {arg.getValues().begin(), arg.getValues().end()});
    break;
  case OPT_rdynamic:
    add_linker_flags(options, {"--export-dynamic"});
    break;
  case OPT_host_options:
    forward(options, split_flags(arg.getValue()));
    break;
  case OPT_archiver_options:
    options.archiver_flags += split_flags(arg.getValue());
    break;
  case OPT_run_arguments:
    options.run_arguments += split_flags(arg.getValue());
    break;
  case OPT_standard:
    options.standard = arg.getValue();
    break;
  case OPT_optimise:
    options.host_flags.push_back(std::string("-O") + arg.getValue());
    break;
  case OPT_debug:
    options.host_flags.emplace_back("-g");
    break;
  case OPT_profile:
    options.host_flags.emplace_back("-pg");
    break;
  case OPT_no_exceptions:
    options.host_flags.emplace_back("-fno-exceptions");
    break;
  case OPT_template_depth:
    options.host_flags.push_back("-ftemplate-depth=" + std::to_string(number(arg)));
    break;
  case OPT_warning:
  case OPT_remark:
    options.warning_flags.push_back(as_written());
    break;
  case OPT_no_warnings:
    options.warning_flags.emplace_back("-w");
    break;
  case OPT_no_deprecated:
    options.warning_flags.emplace_back("-Wno-deprecated-declarations");
    break;
  case OPT_error_kinds:
    for (const std::string& kind : names(arg)) {
      if (!is_error_kind(kind)) reject_value(arg, "a kind of warning, such as all-warnings");
      if (kind == "all-warnings") options.warning_flags.emplace_back("-Werror");
      if (kind == "reorder" || kind == "deprecated-declarations")
        options.warning_flags.push_back("-Werror=" + kind);
    }
    break;
  case OPT_machine:
    if (number(arg) != 64) reject_value(arg, "64");
    break;
  case OPT_default_stream:
    if (llvm::StringRef(arg.getValue()) == "per-thread")
      options.preprocessor_flags += {"-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM=1"};
    else if (!llvm::is_contained({"legacy", "null"}, llvm::StringRef(arg.getValue())))
      reject_value(arg, "legacy, null or per-thread");
    break;
  case OPT_relaxed_constexpr:
    options.cuda_macros.emplace_back("__CUDACC_RELAXED_CONSTEXPR__");
    break;
  case OPT_device_debug:
    options.cuda_macros.emplace_back("__CUDACC_DEBUG__");
    break;
  case OPT_whole_program:
    options.cuda_macros.emplace_back("__CUDACC_EWP__");
    break;
  case OPT_extended_lambda:
    options.cuda_macros.emplace_back("__CUDACC_EXTENDED_LAMBDA__");
    break;
  default:
    break;
  }
}

} // namespace

Options parse_options(const Words& arguments) {
  const OptionTable table;
  const Words words = normalise_arguments(arguments);
  unsigned missing_index = 0, missing_count = 0;
  const InputArgList args = table.ParseArgs(c_strings(words), missing_index, missing_count);
  if (missing_count) throw Failure("'" + words[missing_index] + "' needs a value");

  Options options;
  for (const Arg* arg : args) {
    apply(*arg, args, table, options);
    options.nvcc_flags += for_nvcc(*arg, args);
  }
  const auto value = [&](OptionId id) { return args.getLastArgValue(id).str(); };
  options.query = parse_query(args);
  options.goal = parse_goal(args);
  options.output = value(OPT_output);
  options.output_folder = value(OPT_output_folder);
  options.device = parse_device_options(args);
  options.dependencies = {.beside_output = args.hasArg(OPT_MD, OPT_MMD),
                          .system_headers = !args.hasArg(OPT_MM, OPT_MMD),
                          .phony_targets = args.hasArg(OPT_MP),
                          .file = value(OPT_MF),
                          .target = value(OPT_MT)};
  options.shared |= args.hasArg(OPT_shared);
  options.link_device_code = !args.hasArg(OPT_no_device_link);
  options.cuda_path = value(OPT_cuda_path);
  const char* default_compiler = std::getenv("NVCC_CCBIN");
  options.host_compiler =
      args.getLastArgValue(OPT_host_compiler, default_compiler ? default_compiler : "").str();
  options.archiver = value(OPT_archiver);
  if (const Arg* arg = args.getLastArg(OPT_threads)) options.running.threads = number(*arg);
  options.running.verbose = args.hasArg(OPT_verbose);
  options.running.time_table = value(OPT_time_table);
  options.keep = args.hasArg(OPT_keep);
  options.keep_folder = value(OPT_keep_folder);
  options.dry_run = args.hasArg(OPT_dry_run);
  options.print_phases = args.hasArg(OPT_print_phases);
  return options;
}

bool is_own_warning(const std::string& flag) {
  return flag.starts_with("-Rpass") || flag.ends_with("unsplit-kernel") ||
         flag.ends_with("nvcc-fallback");
}

void print_help() {
  OptionTable().printHelp(llvm::outs(), "mekc [options] files...",
                          "compiles single-GPU CUDA programs to run on many devices");
  llvm::outs() << R"(
nvcc's long spellings work too.

EXAMPLES:
  mekc app.cu -o app                     Build a program
  MEDEVICES=cpu:4 MESPLIT=always ./app   Run it split over four CPU devices
  mpirun -np 4 ./app                     Run it over the devices of four ranks
  mekc -Rpass=split -c app.cu            See what each kernel touches, and whether it splits
  mekc -A app.cu -o -                    Print the whole model
  make NVCC=mekc                         Build an existing project
  cmake -DCMAKE_CUDA_COMPILER=mekc ..    The same, with CMake
  mekc --info                            See what this machine offers

`man mekc` lists the environment variables of a compiled program.
)";
}

} // namespace mekc
