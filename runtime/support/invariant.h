// States what the runtime's own code must keep true, where a slip would give a wrong answer.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

namespace mekong {

/// The program's call then fails with `cudaErrorUnknown`, and a line says "internal error".
inline void invariant(bool holds, const char* statement,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    throw std::logic_error(std::string(where.function_name()) + " expects that " + statement);
}

} // namespace mekong
