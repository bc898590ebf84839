// Turns one image into bytecode that visits its points, if need be through isl's AST builder.
#pragma once

#include "analysis/indices/isl_context.h"
#include "analysis/model/model.h"
#include "rewriter/assembler.h"

#include <map>
#include <optional>
#include <string>
#include <variant>

namespace mekc::rewriter {

/// A set whose subscripts have no bearing on each other. Most are such, and need no AST builder.
struct Box {
  std::string condition = "true";
  /// For each subscript, its first and its last value.
  std::vector<std::pair<std::string, std::string>> bounds;
};

struct Loops {
  isl::ast_node exact;
  /// Over each subscript's own range, if that is much cheaper.
  std::optional<isl::ast_node> box;
};

struct Scan {
  std::variant<Box, Loops> loops;
  std::string certain_if; ///< When the points are surely written; "0" for never.
};

class Scanner {
public:
  Scanner();

  /// Each kernel has a budget of its own.
  void renew_budget();
  /// Nothing once the budget is spent.
  std::optional<Scan> scan(const Image& image);

private:
  std::variant<Box, Loops> loops_over(const Image& image);

  IslContext context_, box_context_;
  /// By the map, and whether a box would serve. Kernels share maps, as the taps of a stencil do.
  std::map<std::pair<std::string, bool>, std::variant<Box, Loops>> loops_;
  std::map<std::string, std::string> conditions_;
};

/// Calls `Footprint::visit`. A rectangular nest of loops is one call, whatever its size.
void write_visits(const Scan& scan, const Image& image, Assembler& code);

} // namespace mekc::rewriter
