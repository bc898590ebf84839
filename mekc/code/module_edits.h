// What mekc changes in the IR that Clang makes from a rewritten source.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace mekc {

/// Sections that the host pass leaves empty for `fill_section`, so that it need not wait for the
/// device code. One is for an ImageBundle, the other for relocatable modules.
inline constexpr const char* bundle_section = ".mekong.images";
inline constexpr const char* relocatable_section = ".llvm.offloading";
/// A copy of the bundle's fatbin goes where cuobjdump and debuggers look for GPU code.
inline constexpr const char* fatbin_section = ".nv_fatbin";

/// A relocatable module registers itself by calling this followed by its id. The device link
/// defines the function.
inline constexpr const char* linked_registration_prefix = "__mekcRegisterDeviceLinked_";

/// `relocatable_id` is empty unless the device code is relocatable.
void prepare_host_module(llvm::Module& module, const std::string& relocatable_id);
void prepare_device_module(llvm::Module& module, const std::string& relocatable_id);

void strip_line_tables(llvm::Module& module);

/// An error, in the user's names, for each symbol that device code uses and nothing defines.
void report_undefined_symbols(llvm::Module& module);

/// PTX has only ASCII names. Functions get others; a kernel or a variable, which the host finds by
/// its name, is an error.
void require_ascii_names(llvm::Module& module);

} // namespace mekc
