// The twin of a kernel that a macro defines. It is written from the tokens that the parser saw, and
// stands after the use of that macro.
#pragma once

#include "rewriter/twin.h"

namespace mekc::rewriter {

/// `attributes` go before its first specifier.
std::optional<std::vector<Edit>> write_expanded_twin(const UserFiles& files,
                                                     const TwinRequest& request,
                                                     const std::string& attributes);

} // namespace mekc::rewriter
