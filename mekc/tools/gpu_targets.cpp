#include "mekc/tools/gpu_targets.h"

#include "mekc/support/messages.h"
#include "mekc/support/steps.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace mekc {
namespace {

constexpr const char* default_architecture = "sm_75";

/// The architectures of this machine's GPUs.
Words native_architectures(const Toolkit& toolkit) {
  Words names = split_list(ask({toolkit.tool("__nvcc_device_query")}));
  for (std::string& name : names) name.insert(0, "sm_");
  return names.empty() ? Words{default_architecture} : names;
}

/// The requests, with `native`, `all` and `all-major` spelt out.
std::vector<CodeRequest> expand_shorthands(const DeviceOptions& options, const Toolkit& toolkit) {
  std::vector<CodeRequest> requests;
  for (const CodeRequest& request : options.requests) {
    if (request.architecture == "native") {
      for (const std::string& name : native_architectures(toolkit)) requests.push_back({name});
    } else if (request.architecture == "all" || request.architecture == "all-major") {
      const std::vector<Architecture> all = supported_architectures();
      for (const Architecture& each : all)
        if (request.architecture == "all" || each.number % 10 == 0 || each == all.front())
          requests.push_back({each.virtual_name(), {each.real_name()}});
      requests.back().code.push_back(requests.back().architecture);
    } else {
      requests.push_back(request);
    }
  }
  if (requests.empty()) requests.push_back({default_architecture});
  return requests;
}

} // namespace

Architecture Architecture::parse(const std::string& name) {
  llvm::StringRef rest = name;
  Architecture result;
  const bool prefixed =
      rest.consume_front("sm_") || rest.consume_front("compute_") || rest.consume_front("lto_");
  if (!prefixed || rest.consumeInteger(10, result.number) ||
      !llvm::is_contained({"", "a", "f"}, rest))
    throw Failure("unknown GPU architecture '" + name + "'");
  result.variant = rest;
  return result;
}

std::vector<Architecture> supported_architectures() {
  return {{75}, {80}, {86}, {87}, {88}, {89}, {90}, {100}, {103}, {110}, {120}, {121}};
}

std::vector<GpuTarget> choose_targets(const DeviceOptions& options, const Toolkit& toolkit) {
  const std::vector<Architecture> supported = supported_architectures();
  const Architecture& oldest = supported.front();
  std::set<Architecture> dropped;
  const auto usable = [&](const std::string& name) {
    Architecture architecture = Architecture::parse(name);
    if (architecture < oldest) {
      dropped.insert(architecture);
      return oldest;
    }
    if (!llvm::is_contained(supported, Architecture{architecture.number}))
      throw Failure("CUDA " + toolkit.version() + " has no GPU architecture '" + name + "'");
    return architecture;
  };

  std::map<Architecture, GpuTarget> targets;
  for (CodeRequest request : expand_shorthands(options, toolkit)) {
    const Architecture architecture = usable(request.architecture);
    GpuTarget& target = targets[architecture];
    target.architecture = architecture;
    if (request.code.empty()) request.code = {request.architecture, architecture.virtual_name()};
    // Whoever names a dropped architecture does not know which GPU will run the program.
    if (Architecture::parse(request.architecture) < oldest)
      request.code += {oldest.real_name(), oldest.virtual_name()};
    for (const std::string& name : request.code) {
      const Architecture code = usable(name);
      if (code.number < architecture.number)
        throw Failure("cannot make " + name + " code from " + architecture.virtual_name());
      if (name.starts_with("compute_"))
        target.embed_ptx = true;
      else
        target.cubins.insert(code);
    }
  }

  if (!dropped.empty() && options.note_old_architectures) {
    const auto names =
        llvm::map_range(dropped, [](const Architecture& old) { return old.real_name(); });
    print_message("note", "compiling for " + oldest.real_name() + ", since CUDA " +
                              toolkit.version() + " has dropped " + llvm::join(names, ", "));
  }
  const auto chosen = llvm::make_second_range(targets);
  return {chosen.begin(), chosen.end()};
}

} // namespace mekc
