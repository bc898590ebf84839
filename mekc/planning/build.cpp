#include "mekc/planning/build.h"

#include "mekc/planning/cuda_source.h"
#include "mekc/planning/device_link.h"
#include "mekc/planning/nvcc_fallback.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>

namespace mekc {
namespace {

using Kind = Input::Kind;

std::string stem_of(const std::string& path) { return llvm::sys::path::stem(path).str(); }

const char* extension_of(Goal goal) {
  switch (goal) {
  case Goal::analyse:
    return ".yaml";
  case Goal::rewrite:
    return ".cua";
  case Goal::ptx:
    return ".ptx";
  case Goal::cubin:
    return ".cubin";
  case Goal::fatbin:
    return ".fatbin";
  case Goal::host_source:
    return ".cu.cpp.ii";
  default:
    return ".o";
  }
}

std::string nvcc_flag_for(Goal goal) {
  if (goal >= Goal::compile) return "-c";
  return goal == Goal::host_source ? "-cuda" : std::string("-") + (extension_of(goal) + 1);
}

bool is_file(const Input& input) {
  return input.kind != Kind::library && input.kind != Kind::linker_flag;
}

class BuildPlanner {
public:
  BuildPlanner(const Toolchain& toolchain, ScratchFolder& scratch)
      : plan_{toolchain, scratch}, options_(toolchain.options()), goal_(options_.goal) {}

  Build plan() {
    check_inputs();
    std::vector<Input> link_inputs;
    for (const Input& input : options_.inputs) {
      if (input.is_source())
        link_inputs.push_back({Kind::object, plan_source(input)});
      else if (input.kind != Kind::model)
        link_inputs.push_back(input);
    }
    if (goal_ > Goal::compile) deliver(plan_linking(link_inputs), linked_output());
    return {std::move(plan_.steps), std::move(deliveries_)};
  }

private:
  std::size_t count(bool (Input::*test)() const) const {
    return llvm::count_if(options_.inputs, std::mem_fn(test));
  }

  void check_inputs() const {
    if (llvm::none_of(options_.inputs, is_file)) throw Failure("no input files");
    for (const Input& input : llvm::make_filter_range(options_.inputs, is_file)) {
      require_readable(input.text);
      if (input.kind == Kind::model) {
        if (llvm::none_of(options_.inputs,
                          [&](const Input& other) { return is_model_of(input, other); }))
          throw Failure("the model '" + input.text +
                        "' needs its CUDA source on the command line too");
      } else if (goal_ >= Goal::analyse && goal_ <= Goal::rewrite && input.kind != Kind::cuda) {
        throw Failure("-A and -R take a CUDA source, which '" + input.text + "' is not");
      } else if (goal_ >= Goal::ptx && goal_ <= Goal::host_source && !input.is_cuda()) {
        throw Failure("'" + input.text + "' has no device code to write");
      } else if (goal_ <= Goal::compile && !input.is_source()) {
        if (count(&Input::is_source) == 0)
          throw Failure("'" + input.text + "' is not a source file; name its language with -x");
        print_message("warning", "'" + input.text + "' is unused, since nothing is linked");
      }
    }
    const bool one_result_each = goal_ >= Goal::analyse && goal_ <= Goal::compile;
    if (count(&Input::is_source) > 1 && one_result_each && !options_.output.empty())
      throw Failure("-o names one file, but there are several sources");
  }

  /// A model goes with the only CUDA source, or else with the one of the same name.
  bool is_model_of(const Input& model, const Input& source) const {
    return model.kind == Kind::model && source.kind == Kind::cuda &&
           (count(&Input::is_cuda) == 1 || stem_of(model.text) == stem_of(source.text));
  }

  std::string output_or(const std::string& name) const {
    if (!options_.output.empty()) return options_.output;
    return options_.output_folder.empty() || name == "-" ? name
                                                         : options_.output_folder + "/" + name;
  }

  std::string linked_output() const {
    return output_or(goal_ == Goal::device_link ? "a_dlink.o"
                     : goal_ == Goal::library   ? "a.a"
                                                : "a.out");
  }

  std::string final_output(const Input& source) const {
    if (goal_ > Goal::compile) return linked_output();
    return output_or(goal_ <= Goal::preprocess ? "-" : stem_of(source.text) + extension_of(goal_));
  }

  void deliver(const std::string& from, const std::string& to) {
    for (const Input& input : llvm::make_filter_range(options_.inputs, is_file))
      if (llvm::sys::fs::equivalent(input.text, to) && llvm::sys::fs::is_regular_file(to))
        throw Failure("the output '" + to + "' would overwrite an input");
    const auto same =
        llvm::find_if(deliveries_, [&](const Delivery& other) { return other.to == to; });
    if (same == deliveries_.end() || to == "-") return deliveries_.push_back({from, to});
    if (!from.ends_with(".d") && goal_ != Goal::preprocess)
      throw Failure("two sources would both be written to '" + to + "'");

    const Words parts{same->from, from};
    same->from = plan_.scratch.new_file("joined", ".txt");
    plan_.add({"join", parts, {same->from}, {}, [parts, joined = same->from] {
                 write_file(joined, read_file(parts[0]) + read_file(parts[1]));
               }});
  }

  /// Returns the last file that is made from the source.
  std::string plan_source(const Input& source) {
    std::string result;
    if (goal_ > Goal::dependencies) {
      result = source.is_cuda() ? plan_cuda(source) : plan_plain_source(source);
      if (goal_ <= Goal::compile) deliver(result, final_output(source));
    }
    if (goal_ == Goal::dependencies || options_.dependencies.beside_output)
      plan_dependencies(source);
    return result;
  }

  std::string plan_cuda(const Input& input) {
    const CudaSource source = describe(input);
    const std::size_t first = plan_.steps.size();
    std::string result = plan_cuda_source(plan_, source, goal_);
    if (goal_ >= Goal::ptx && input.kind == Kind::cuda && !source.model)
      allow_nvcc_fallback(plan_, first, input.text, {nvcc_flag_for(goal_)});
    return result;
  }

  CudaSource describe(const Input& input) const {
    // The same source may be compiled to several objects.
    const Words identity = Words{std::filesystem::absolute(input.text),
                                 std::filesystem::absolute(final_output(input))} +
                           options_.preprocessor_flags;
    CudaSource source{.input = input,
                      .id = llvm::utohexstr(llvm::xxh3_64bits(shell_line(identity)))};
    for (const Input& model : options_.inputs)
      if (is_model_of(model, input)) source.model = model.text;
    return source;
  }

  std::string plan_plain_source(const Input& source) {
    const bool only_preprocess = goal_ == Goal::preprocess;
    const std::string output =
        plan_.scratch.new_file(stem_of(source.text), only_preprocess ? ".ii" : ".o");
    return plan_.add({"host",
                      {source.text},
                      {output},
                      plan_.toolchain.plain_compiler(source.kind) +
                          Words{only_preprocess ? "-E" : "-c", source.text, "-o", output}});
  }

  void plan_dependencies(const Input& source) {
    DependencyOptions rule = options_.dependencies;
    const bool alone = goal_ == Goal::dependencies;
    const std::string output = final_output(source);
    const std::string object =
        (options_.output_folder.empty() ? "" : options_.output_folder + "/") +
        stem_of(source.text) + ".o";
    if (rule.target.empty()) rule.target = alone ? object : output;
    std::string destination = rule.file;
    if (destination.empty())
      destination = alone ? output : std::filesystem::path(output).replace_extension(".d").string();

    rule.file = plan_.scratch.new_file(stem_of(source.text), ".d");
    if (source.is_cuda()) {
      plan_cuda_dependencies(plan_, source.text, rule);
      Words action{rule.system_headers ? "-M" : "-MM", "-MT", rule.target};
      if (rule.phony_targets) action.emplace_back("-MP");
      allow_nvcc_fallback(plan_, plan_.steps.size() - 1, source.text, action);
    } else {
      Words command = plan_.toolchain.plain_compiler(source.kind);
      command += {rule.system_headers ? "-M" : "-MM",
                  "-w",
                  source.text,
                  "-MQ",
                  rule.target,
                  "-MF",
                  rule.file};
      if (rule.phony_targets) command.emplace_back("-MP");
      plan_.add({"dependencies", {source.text}, {rule.file}, command});
    }
    deliver(rule.file, destination);
  }

  /// Relocatable device code can come from any file but a source that this run compiles whole.
  bool may_need_device_link() const {
    return options_.link_device_code &&
           (options_.device.relocatable || llvm::any_of(options_.inputs, [&](const Input& input) {
              return input.kind == Kind::object ||
                     (input.kind == Kind::library && plan_.toolchain.find_library(input.text));
            }));
  }

  std::string plan_device_link(const std::vector<Input>& inputs) {
    Words files;
    for (const Input& input : inputs) {
      if (input.kind == Kind::object) files.push_back(input.text);
      if (input.kind != Kind::library) continue;
      if (const auto library = plan_.toolchain.find_library(input.text)) files.push_back(*library);
    }
    const std::string object = plan_.scratch.new_file("device_link", ".o");
    return plan_.add({"device link", files, {object}, {}, [=, options = options_] {
                        link_device_code(options, files, object);
                      }});
  }

  std::string plan_linking(std::vector<Input> inputs) {
    if (goal_ == Goal::device_link) return plan_device_link(inputs);
    if (goal_ != Goal::library && may_need_device_link())
      inputs.push_back({Kind::object, plan_device_link(inputs)});
    Words objects;
    for (const Input& input : inputs)
      if (input.kind == Kind::object) objects.push_back(input.text);

    const std::string output = plan_.scratch.new_file("linked", goal_ == Goal::library ? ".a" : "");
    if (goal_ != Goal::library)
      return plan_.add({"link", objects, {output}, plan_.toolchain.linker(inputs, output)});
    std::filesystem::remove(output); // A kept one from an earlier run would be added to.
    return plan_.add(
        {"archive", objects, {output}, plan_.toolchain.archiver() + Words{output} + objects});
  }

  Plan plan_;
  const Options& options_;
  Goal goal_;
  std::vector<Delivery> deliveries_;
};

} // namespace

Build plan_build(const Toolchain& toolchain, ScratchFolder& scratch) {
  return BuildPlanner(toolchain, scratch).plan();
}

} // namespace mekc
