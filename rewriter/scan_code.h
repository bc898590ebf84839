// Turns one image into C++ that visits its points, through isl's AST builder.
#pragma once

#include "analysis/indices/isl_context.h"
#include "analysis/model/model.h"

#include <map>
#include <optional>
#include <string>

namespace mekc::rewriter {

struct Scan {
  /// Calls `f.visit`. A rectangular nest of loops is one call, whatever its size.
  std::string statements;
  std::string certain_if; ///< When the points are surely written; "0" for never.
};

class Scanner {
public:
  Scanner();

  /// Nothing once the budget is spent.
  std::optional<Scan> scan(const Image& image, int indent);

private:
  isl::ast_node loops_over(const std::string& map);

  IslContext context_;
  std::map<std::string, isl::ast_node> loops_; ///< The taps of a stencil share one map.
};

} // namespace mekc::rewriter
