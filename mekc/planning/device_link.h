// Separate compilation. A relocatable object carries device IR instead of images. The device link
// joins that IR, makes one GPU image and one CPU image from it, and puts them in a new object.
#pragma once

#include "mekc/planning/device_images.h"

namespace mekc {

/// The contents of `relocatable_section` for one source.
std::string pack_relocatable_code(const std::string& id, const std::vector<DeviceModule>& modules);

/// Writes the object that serves every relocatable module in `files` (objects and archives) that
/// no other object there serves yet. Throws Failure.
void link_device_code(const Options& options, const Words& files, const std::string& output);

} // namespace mekc
