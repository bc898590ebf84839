#include "runtime/policy/upload_placement.h"

#include "runtime/policy/tuning.h"

namespace mekong {
namespace {

/// Along the outermost dimension that it has: how many steps, and the target's bytes for each.
std::pair<Offset, Offset> outermost(const BoxCopy& box) {
  if (box.shape.slices > 1) return {box.shape.slices, box.to.slice_pitch};
  if (box.shape.rows > 1) return {box.shape.rows, box.to.row_pitch};
  return {box.shape.width, 1};
}

BoxCopy steps_of(BoxCopy box, Offset first, Offset end) {
  Shape& shape = box.shape;
  for (Layout* layout : {&box.from, &box.to})
    layout->offset += first * (shape.slices > 1 ? layout->slice_pitch
                               : shape.rows > 1 ? layout->row_pitch
                                                : 1);
  (shape.slices > 1 ? shape.slices : shape.rows > 1 ? shape.rows : shape.width) = end - first;
  for (Layout* layout : {&box.from, &box.to}) {
    if (shape.slices == 1) layout->slice_pitch = 0;
    if (shape.rows == 1) layout->row_pitch = 0;
  }
  return box;
}

std::vector<UploadPiece> in_bands(const BoxCopy& upload, ByteRange payload, unsigned devices,
                                  std::span<const double> borders) {
  const auto [steps, step_bytes] = outermost(upload);
  std::vector<UploadPiece> pieces;
  for (Offset device = 0, first = 0; first < steps; ++device) {
    Offset end = steps;
    if (device + 1 < devices) {
      const double share =
          borders.size() + 1 == devices ? borders[device] : (device + 1.0) / devices;
      const Offset border = payload.begin + static_cast<Offset>(share * payload.size());
      end = std::clamp((border - upload.to.offset) / step_bytes, first, steps);
    }
    if (end > first) pieces.push_back({steps_of(upload, first, end), device_place(device)});
    first = end;
  }
  return pieces;
}

} // namespace

std::vector<UploadPiece> place_upload(const MachineModel& machine, const BoxCopy& upload,
                                      ByteRange payload, const Usage& usage) {
  unsigned devices = usage.devices;
  if (devices == 0) devices = payload.size() < tuning.min_spread_bytes ? 1 : machine.size();
  if (devices == 1) return {{upload, usage.first_device}};
  // Waiting on the host takes a second copy, which costs more than mending a wrong guess does among
  // devices that share the host's memory, or among equal GPUs of one machine that have room.
  const DeviceProfile &first = machine[Place::home],
                      &last = machine[device_place(machine.size() - 1)];
  const bool mends_cheaply = first.uses_host_cores
                                 ? last.uses_host_cores
                                 : first.is_gpu && last.rank == 0 && machine.kind_count() == 1 &&
                                       2 * payload.size() / devices <= first.capacity;
  if (!mends_cheaply) return {{upload, Place::host}};
  return in_bands(upload, payload, devices, usage.borders);
}

} // namespace mekong
