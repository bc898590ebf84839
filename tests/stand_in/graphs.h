#pragma once

#include "tests/stand_in/streams.h"

namespace stand_in {

bool is_captured(CUstream stream);
/// Takes the place of `submit_waiting` for such a stream.
void add_to_capture(CUstream stream, std::string name, std::function<bool(Accesses&)> advance);

} // namespace stand_in
