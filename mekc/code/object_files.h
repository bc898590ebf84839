// Reading and editing ELF objects. Everything here throws Failure.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>

namespace llvm::object {
class ObjectFile;
}

namespace mekc {

/// Copies an object, giving `section` new contents if it has that section.
void fill_section(const std::string& object, const std::string& section,
                  const std::string& contents, const std::string& output);

/// Visits the file, or each member if it is an archive. Whatever is not a relocatable object is
/// left for the linker to judge.
void for_each_object(
    const std::string& path,
    llvm::function_ref<void(const llvm::object::ObjectFile&, bool in_archive)> visit);

} // namespace mekc
