// A rewritten source that an earlier run of mekc stored.
#pragma once

#include <string>

namespace mekc {

/// The program in a `.cua` file, without its models. Those may rest on system headers that have
/// changed since, so they are derived again. Throws Failure for a file of another format.
std::string program_in_rewritten_source(const std::string& path);

} // namespace mekc
