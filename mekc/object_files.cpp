#include "mekc/object_files.h"

#include "mekc/files.h"
#include "mekc/messages.h"

#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/ObjectFile.h>

namespace mekc {

using llvm::object::ObjectFile;

void fill_section(const std::string& object, const std::string& section,
                  const std::string& contents, const std::string& output) {
  auto file = check(ObjectFile::createObjectFile(object));
  llvm::objcopy::ConfigManager edits;
  if (llvm::any_of(file.getBinary()->sections(),
                   [&](const auto& each) { return check(each.getName()) == section; }))
    edits.Common.UpdateSection.emplace_back(section, llvm::MemoryBuffer::getMemBuffer(contents));
  std::string edited;
  llvm::raw_string_ostream out(edited);
  check(llvm::objcopy::executeObjcopyOnBinary(edits, *file.getBinary(), out));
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
