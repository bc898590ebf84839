// The command line: mekc's own options, and all of nvcc's.
include "llvm/Option/OptParser.td"

def phases : OptionGroup<"phases">, HelpText<"PHASES">;
def general : OptionGroup<"general">, HelpText<"OPTIONS">;
def device : OptionGroup<"device">, HelpText<"DEVICE CODE">;
def linking : OptionGroup<"linking">, HelpText<"LINKING">;
// These tune nvcc's own tools or messages, or ask for what is always on. No result depends on them.
def ignored : OptionGroup<"ignored">;
// These ask for something that mekc cannot make.
def refused : OptionGroup<"refused">;

// nvcc spells each option as `-short` or `--long`, with its value after a space or after `=`.
multiclass Switch<string short, string long, OptionGroup group, string help = ""> {
  def NAME : Flag<["-"], short>, Group<group>, HelpText<help>;
  def : Flag<["--"], long>, Alias<!cast<Option>(NAME)>;
}

multiclass OtherSpellings<string short, string long, Option option> {
  def : Joined<["-"], short # "=">, Alias<option>;
  def : Separate<["--"], long>, Alias<option>;
  def : Joined<["--"], long # "=">, Alias<option>;
}

multiclass Value<string short, string long, OptionGroup group, string meta = "", string help = ""> {
  def NAME : Separate<["-"], short>, Group<group>, MetaVarName<meta>, HelpText<help>;
  defm : OtherSpellings<short, long, !cast<Option>(NAME)>;
}

// The value of a one-letter option may also follow it directly.
multiclass Letter<string short, string long, OptionGroup group, string meta = "", string help = ""> {
  def NAME : JoinedOrSeparate<["-"], short>, Group<group>, MetaVarName<meta>, HelpText<help>;
  defm : OtherSpellings<short, long, !cast<Option>(NAME)>;
}

multiclass IgnoredSwitch<string short, string long = short> { defm NAME : Switch<short, long, ignored>; }
multiclass IgnoredValue<string short, string long = short> { defm NAME : Value<short, long, ignored>; }
multiclass RefusedSwitch<string short, string long = short> { defm NAME : Switch<short, long, refused>; }
multiclass RefusedValue<string short, string long = short> { defm NAME : Value<short, long, refused>; }

defm analyse : Switch<"A", "analyse", phases, "Stop after analysis, and write the model (.yaml)">;
defm rewrite : Switch<"R", "rewrite", phases, "Stop after rewriting, and write the source (.cua)">;
defm preprocess : Switch<"E", "preprocess", phases, "Only preprocess">;
defm M : Switch<"M", "generate-dependencies", phases, "Only list included files, as a make rule">;
defm MM : Switch<"MM", "generate-nonsystem-dependencies", phases, "As -M, without system headers">;
defm ptx : Switch<"ptx", "ptx", phases, "Write the device code as PTX">;
defm cubin : Switch<"cubin", "cubin", phases, "Write the device code as a cubin">;
defm fatbin : Switch<"fatbin", "fatbin", phases, "Write the device code as a fatbin">;
defm host_source : Switch<"cuda", "cuda", phases, "Write a C++ file that a host compiler makes the object from">;
defm compile : Switch<"c", "compile", phases, "Compile each source to an object file">;
defm dc : Switch<"dc", "device-c", phases, "The same as -rdc=true -c">;
defm dw : Switch<"dw", "device-w", phases, "The same as -rdc=false -c">;
defm dlink : Switch<"dlink", "device-link", phases, "Link relocatable device code into one object">;
defm lib : Switch<"lib", "lib", phases, "Make a static library">;
defm link : Switch<"link", "link", phases>;
defm run : Switch<"run", "run", phases, "Link, then run the program">;

defm output : Letter<"o", "output-file", general, "<file>", "Name the output; - is standard output">;
defm output_folder : Value<"odir", "output-directory", general, "<dir>", "Put outputs here">;
defm define : Letter<"D", "define-macro", general, "<macro>[=<value>]", "Define a macro">;
defm undefine : Letter<"U", "undefine-macro", general, "<macro>", "Undefine a macro">;
defm include_path : Letter<"I", "include-path", general, "<dir>", "Search here for headers">;
defm system_include : Letter<"isystem", "system-include", general, "<dir>", "Search here for system headers">;
defm pre_include : Value<"include", "pre-include", general, "<file>", "Include this before the source">;
defm language : Letter<"x", "x", general, "cu|c++|c", "Treat sources as this language">;
defm standard : Value<"std", "std", general, "<dialect>", "The C++ dialect (default: gnu++17)">;
def optimise : Joined<["-"], "O">, Group<general>, MetaVarName<"<level>">,
  HelpText<"Optimise host code; device code is always optimised">;
def : Separate<["--"], "optimize">, Alias<optimise>;
def : Joined<["--"], "optimize=">, Alias<optimise>;
def : Joined<["-"], "O=">, Alias<optimise>;
defm debug : Switch<"g", "debug", general, "Debug information for host code">;
defm profile : Switch<"pg", "profile", general>;
defm no_warnings : Switch<"w", "disable-warnings", general, "Print no warnings">;
defm no_old_target_note : Switch<"Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", general>;
def : Flag<["--"], "Wreorder">, Group<ignored>;
defm no_deprecated : Switch<"Wno-deprecated-declarations", "Wno-deprecated-declarations", general>;
def warning : Joined<["-"], "W">, Group<general>, MetaVarName<"<warning>">,
  HelpText<"As in Clang; also -Wno-unsplit-kernel and -Werror=unsplit-kernel">;
def remark : Joined<["-"], "Rpass">, Group<general>, MetaVarName<"=split">,
  HelpText<"Say what each kernel reads and writes; also -Rpass-missed and -Rpass-analysis">;
def error_kinds : Separate<["--"], "Werror">, Group<general>;
def : Joined<["--"], "Werror=">, Alias<error_kinds>;
defm MD : Switch<"MD", "generate-dependencies-with-compile", general, "Also write a dependency file">;
defm MMD : Switch<"MMD", "generate-nonsystem-dependencies-with-compile", general, "As -MD, without system headers">;
defm MF : Letter<"MF", "dependency-output", general, "<file>", "Name the dependency file">;
defm MT : Letter<"MT", "dependency-target-name", general, "<target>", "Name the rule's target">;
defm MP : Switch<"MP", "generate-dependency-targets", general, "Add an empty rule for each header">;
defm host_compiler : Value<"ccbin", "compiler-bindir", general, "<program>", "Compiles C and C++ sources, and links">;
defm host_options : Value<"Xcompiler", "compiler-options", general, "<flags>", "Flags for host code">;
defm template_depth : Value<"ftemplate-depth", "ftemplate-depth", general>;
defm no_exceptions : Switch<"noeh", "no-exceptions", general>;
defm machine : Value<"m", "machine", general>;
defm m64 : IgnoredSwitch<"m64">;
defm m32 : RefusedSwitch<"m32">;
defm forward_unknown : Switch<"forward-unknown-opts", "forward-unknown-opts", general>;
def : Flag<["-", "--"], "forward-unknown-to-host-compiler">, Alias<forward_unknown>;
def : Flag<["-", "--"], "forward-unknown-to-host-linker">, Alias<forward_unknown>;
// GCC's families of flags, which need no -Xcompiler here.
def for_host : OptionGroup<"for_host">;
foreach family = ["f", "g", "m"] in
  def : Joined<["-"], family>, Group<for_host>;
foreach name = ["pthread", "pipe", "pie", "no-pie", "s", "static-libgcc", "static-libstdc++", "pedantic"] in
  def : Flag<["-"], name>, Group<for_host>;
defm options_file : Value<"optf", "options-file", general, "<file>", "Read more arguments from a file, like @<file>">;
def cuda_path : Joined<["--"], "cuda-path=">, Group<general>, MetaVarName<"<dir>">, HelpText<"The CUDA toolkit">;
def : Separate<["-", "--"], "cuda-path">, Alias<cuda_path>;
def : Joined<["-"], "cuda-path=">, Alias<cuda_path>;
defm threads : Letter<"t", "threads", general, "<count>", "Run this many steps at once (default: all cores)">;
defm keep : Switch<"keep", "keep", general, "Keep intermediate files">;
def : Flag<["-", "--"], "save-temps">, Alias<keep>;
defm keep_folder : Value<"keep-dir", "keep-dir", general, "<dir>", "Keep them under this folder">;
defm run_arguments : Value<"run-args", "run-args", general>;
defm verbose : Switch<"v", "verbose", general, "Print each command as it runs">;
defm time_table : Value<"time", "time", general, "<file>", "Append each step's time to a CSV file, or to -">;
def dry_run : Flag<["-"], "###">, Group<general>, HelpText<"Print the commands, and run nothing">;
def : Flag<["-", "--"], "dryrun">, Alias<dry_run>;
def print_phases : Flag<["-"], "ccc-print-phases">, Group<general>, HelpText<"Print the phases, and run nothing">;
def cflags : Flag<["--"], "cflags">, Group<general>, HelpText<"Print what nvcc needs to compile a .cua file">;
def libs : Flag<["--"], "libs">, Group<general>, HelpText<"Print what nvcc needs to link it">;
def toolkit_root : Flag<["--"], "toolkit-root">, Group<general>,
  HelpText<"Print a CUDA_HOME whose nvcc is mekc">;
def info : Flag<["--"], "info">, Group<general>,
  HelpText<"List the toolkit, driver, devices and MPI that are found">;
defm version : Switch<"V", "version", general, "Print the version">;
defm help : Switch<"h", "help", general, "Print this text">;

defm architecture : Value<"arch", "gpu-architecture", device, "<arch>", "sm_XY, compute_XY, native, all or all-major">;
defm gpu_code : Value<"code", "gpu-code", device, "<arch>,...", "What to make from -arch's PTX">;
defm generate_code : Value<"gencode", "generate-code", device, "arch=<arch>,code=<arch>", "Add an architecture">;
def gpu_arch : Joined<["--"], "cuda-gpu-arch=">, Group<device>, MetaVarName<"<arch>">, HelpText<"Add an architecture">;
def : Joined<["--"], "offload-arch=">, Alias<gpu_arch>;
def cpu_arch : Joined<["--"], "cpu-arch=">, Group<device>, MetaVarName<"<processor>">,
  HelpText<"What CPU devices' code may assume, such as x86-64-v3 (default: native)">;
defm list_code : Switch<"code-ls", "list-gpu-code", device>;
defm list_architectures : Switch<"arch-ls", "list-gpu-arch", device>;
defm relocatable : Value<"rdc", "relocatable-device-code", device, "true|false", "Let device code refer to other files">;
defm fast_math : Switch<"use_fast_math", "use_fast_math", device, "Fast, less exact mathematics">;
def : Flag<["-", "--"], "use-fast-math">, Alias<fast_math>;
defm flush_denormals : Value<"ftz", "ftz", device, "true|false", "Flush denormal floats to zero">;
defm precise_division : Value<"prec-div", "prec-div", device, "true|false", "Round float division exactly">;
defm precise_sqrt : Value<"prec-sqrt", "prec-sqrt", device, "true|false", "Round float square roots exactly">;
defm fuse_multiply_add : Value<"fmad", "fmad", device, "true|false", "Fuse multiplications with additions">;
defm max_registers : Value<"maxrregcount", "maxrregcount", device, "<count>", "Most registers for a thread">;
defm default_stream : Value<"default-stream", "default-stream", device, "legacy|per-thread", "What stream 0 means">;
defm line_info : Switch<"lineinfo", "generate-line-info", device, "Line numbers in GPU code">;
defm device_debug : Switch<"G", "device-debug", device, "The same as -lineinfo">;
defm resource_usage : Switch<"res-usage", "resource-usage", device, "Print each kernel's registers and memory">;
defm ptxas_options : Value<"Xptxas", "ptxas-options", device, "<flags>", "Flags for ptxas">;
defm fast_compile : Value<"Ofc", "Ofast-compile", device, "0|min|mid|max", "With max, optimise device code less">;
defm template_stub : Value<"static-global-template-stub", "static-global-template-stub", device>;
defm hidden_entities : Value<"device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", device>;
defm relaxed_constexpr : Switch<"expt-relaxed-constexpr", "expt-relaxed-constexpr", device>;
defm extended_lambda : Switch<"extended-lambda", "extended-lambda", device>;
def : Flag<["-", "--"], "expt-extended-lambda">, Alias<extended_lambda>;

defm library : Letter<"l", "library", linking, "<name>", "Link a library; CUDA's runtime needs none">;
defm library_path : Letter<"L", "library-path", linking, "<dir>", "Search here for libraries">;
defm shared : Switch<"shared", "shared", linking, "Make a shared library">;
defm linker_options : Value<"Xlinker", "linker-options", linking, "<flags>", "Flags for the linker">;
def linker_list : CommaJoined<["-"], "Wl,">, Group<linking>;
def rdynamic : Flag<["-"], "rdynamic">, Group<linking>;
defm no_device_link : Switch<"nodlink", "no-device-link", linking>;
defm archiver : Value<"arbin", "archiver-binary", linking>;
defm archiver_options : Value<"Xarchive", "archive-options", linking>;

defm cudart : IgnoredValue<"cudart">;
defm cudadevrt : IgnoredValue<"cudadevrt">;
defm objtemp : IgnoredSwitch<"objtemp", "objdir-as-tempdir">;
defm any_compiler : IgnoredSwitch<"allow-unsupported-compiler">;
defm libdevice_folder : IgnoredValue<"ldir", "libdevice-directory">;
defm target_folder : IgnoredValue<"target-dir", "target-directory">;
defm local_environment : IgnoredSwitch<"use-local-env">;
defm optimisation_info : IgnoredValue<"opt-info", "optimization-info">;
defm dopt : IgnoredValue<"dopt">;
defm dlto : IgnoredSwitch<"dlto", "dlink-time-opt">;
defm lto : IgnoredSwitch<"lto">;
defm gen_opt_lto : IgnoredSwitch<"gen-opt-lto">;
defm backtrace_limit : IgnoredValue<"ftemplate-backtrace-limit">;
defm no_initializer_list : IgnoredSwitch<"nohdinitlist", "no-host-device-initializer-list">;
defm no_move_forward : IgnoredSwitch<"nohdmoveforward", "no-host-device-move-forward">;
defm nvlink_options : IgnoredValue<"Xnvlink", "nvlink-options">;
defm cudafe_options : IgnoredValue<"Xcudafe", "cudafe-options">;
defm cicc_options : IgnoredValue<"Xcicc", "cicc-options">;
defm fatbin_options : IgnoredValue<"Xfatbin", "fatbin-options">;
defm opencc_options : IgnoredValue<"Xopencc", "opencc-options">;
defm no_profile : IgnoredSwitch<"noprof", "dont-use-profile">;
defm split_compile : IgnoredValue<"split-compile">;
defm split_compile_extended : IgnoredValue<"split-compile-extended">;
defm entries : Value<"e", "entries", ignored>;
defm vectorise : IgnoredSwitch<"extra-device-vectorization">;
defm keep_functions : IgnoredSwitch<"keep-device-functions">;
defm source_in_ptx : IgnoredSwitch<"src-in-ptx", "source-in-ptx">;
defm restrict_pointers : IgnoredSwitch<"restrict">;
defm warn_default_stream : IgnoredSwitch<"Wdefault-stream-launch">;
defm warn_launch_bounds : IgnoredSwitch<"Wmissing-launch-bounds">;
defm warn_captured_this : IgnoredSwitch<"Wext-lambda-captures-this">;
defm whole_program : IgnoredSwitch<"ewp", "extensible-whole-program">;
defm no_compress : IgnoredSwitch<"no-compress">;
defm compress_mode : IgnoredValue<"compress-mode">;
defm error_numbers : IgnoredSwitch<"err-no", "display-error-number">;
defm no_error_numbers : IgnoredSwitch<"no-err-no", "no-display-error-number">;
defm diag_error : IgnoredValue<"diag-error">;
defm diag_suppress : IgnoredValue<"diag-suppress">;
defm diag_warn : IgnoredValue<"diag-warn">;
defm brief_diagnostics : IgnoredValue<"brief-diag", "brief-diagnostics">;
defm jump_tables : IgnoredValue<"jtd", "jump-table-density">;
defm stack_protector : IgnoredValue<"device-stack-protector">;
defm random_seed : IgnoredValue<"frandom-seed">;
defm jobserver : IgnoredSwitch<"jobserver">;

defm optix_ir : RefusedSwitch<"optix-ir">;
defm lto_ir : RefusedSwitch<"ltoir">;
defm device_syntax_only : RefusedSwitch<"fdevice-syntax-only">;
defm device_time_trace : RefusedValue<"fdevice-time-trace">;
defm clean : RefusedSwitch<"clean", "clean-targets">;
defm no_align_double : RefusedSwitch<"no-align-double">;
defm tools_patch : RefusedSwitch<"astoolspatch", "compile-as-tools-patch">;
defm linker_script : RefusedValue<"hls", "host-linker-script">;
defm augment_script : RefusedSwitch<"aug-hls", "augment-host-linker-script">;
defm relocatable_link : RefusedSwitch<"r", "relocatable-link">;
defm relocatable_ptx : RefusedSwitch<"reloc-ptx", "relocatable-ptx">;
defm sanitize : RefusedValue<"sanitize">;
