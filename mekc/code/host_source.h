// The output of -cuda: a C++ file from which any host compiler makes the source's object.
#pragma once

#include <string>

namespace mekc {

/// Wraps the host side's assembly code, with the images in the place of their placeholders.
std::string as_host_source(const std::string& assembly, const std::string& bundle,
                           const std::string& fatbin);

} // namespace mekc
