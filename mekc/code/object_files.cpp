#include "mekc/code/object_files.h"

#include "mekc/support/files.h"
#include "mekc/support/messages.h"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ELF.h>
#include <llvm/Object/ObjectFile.h>

namespace mekc {

using llvm::object::ObjectFile;

// llvm-objcopy's --update-section leaves the section's own symbol dangling.
void fill_section(const std::string& object, const std::string& section,
                  const std::string& contents, const std::string& output) {
  const std::string original = read_file(object);
  const auto file = check(llvm::object::ELF64LEFile::create(original));
  std::string edited = original;
  for (const auto& header : check(file.sections())) {
    if (check(file.getSectionName(header)) != section) continue;
    auto moved = header;
    moved.sh_offset = llvm::alignTo(edited.size(), header.sh_addralign);
    moved.sh_size = contents.size();
    std::memcpy(&edited[reinterpret_cast<const char*>(&header) - original.data()], &moved,
                sizeof moved);
    edited.resize(moved.sh_offset);
    edited += contents;
  }
  write_file(output, edited);
}

void for_each_object(const std::string& path,
                     llvm::function_ref<void(const ObjectFile&, bool)> visit) {
  const auto visit_if_object = [&](const llvm::object::Binary* binary, bool in_archive) {
    const auto* object = llvm::dyn_cast<ObjectFile>(binary);
    if (object && object->isRelocatableObject()) visit(*object, in_archive);
  };
  const auto file = llvm::expectedToOptional(llvm::object::createBinary(path));
  if (!file) return;
  visit_if_object(file->getBinary(), false);
  if (const auto* archive = llvm::dyn_cast<llvm::object::Archive>(file->getBinary())) {
    llvm::Error damage = llvm::Error::success();
    for (const auto& child : archive->children(damage))
      if (const auto member = llvm::expectedToOptional(child.getAsBinary()))
        visit_if_object(member->get(), true);
    check(std::move(damage), path + ": ");
  }
}

} // namespace mekc
