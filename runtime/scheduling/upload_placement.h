// The policy for uploads under MESPLIT=auto: where data should go before any launch asks for it.
#pragma once

#include "runtime/scheduling/machine_model.h"
#include "runtime/scheduling/usage.h"

namespace mekong {

struct UploadPiece {
  BoxCopy piece;
  Place place; ///< On the host, it waits until a launch needs it.
};

/// Keeps how far an array has spread, if that could guide a later run's uploads.
void note_reach(const Usage& usage, Reaches& reaches);

/// The pieces cover `upload`, whose target lies within `payload`. `past` is from an earlier run.
std::vector<UploadPiece> place_upload(const MachineModel& machine, const BoxCopy& upload,
                                      ByteRange payload, const Usage& usage,
                                      const Reaches& past = {});

} // namespace mekong
