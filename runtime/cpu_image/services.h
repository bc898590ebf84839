// The functions that compiled device code calls in the runtime.
// cpugen's `call_service` emits a call by name; the table in services.cpp gives the name a body.
#pragma once

#include <string_view>

namespace mekong::cpu {

/// Null if there is none.
void* find_service(std::string_view name);

} // namespace mekong::cpu
