// The policy for uploads under MESPLIT=auto: where data should go before any launch asks for it.
#pragma once

#include "runtime/policy/machine_model.h"
#include "runtime/policy/usage.h"

namespace mekong {

struct UploadPiece {
  BoxCopy piece;
  Place place; ///< On the host, it waits until a launch needs it.
};

/// The pieces cover `upload`, whose target lies within `payload`.
std::vector<UploadPiece> place_upload(const MachineModel& machine, const BoxCopy& upload,
                                      ByteRange payload, const Usage& usage);

} // namespace mekong
