#include "runtime/devices/gpu/loaded_objects.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

namespace mekong::gpu {
namespace {

using Segment = ElfW(Phdr);
using DynamicEntry = ElfW(Dyn);
using Symbol = ElfW(Sym);
using Relocation = ElfW(Rela);

class DynamicSection {
public:
  explicit DynamicSection(const dl_phdr_info& object) : base_(object.dlpi_addr) {
    for (const Segment& segment : std::span(object.dlpi_phdr, object.dlpi_phnum))
      if (segment.p_type == PT_DYNAMIC)
        for (const auto* entry = at<DynamicEntry>(base_ + segment.p_vaddr); entry->d_tag; ++entry)
          entries_.emplace(entry->d_tag, entry->d_un.d_val);
  }

  std::string_view names() const { return {table<char>(DT_STRTAB), value(DT_STRSZ)}; }

  std::vector<std::string> needed_libraries() const {
    std::vector<std::string> libraries;
    for (auto [entry, end] = entries_.equal_range(DT_NEEDED); entry != end; ++entry)
      libraries.emplace_back(&names()[entry->second]);
    return libraries;
  }

  /// Calls `visit` with the name of each import, and a relocation that uses it.
  template <class Visit>
  void for_each_import(Visit visit) const {
    const auto* const symbols = table<Symbol>(DT_SYMTAB);
    for (const auto& [start, size] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}})
      for (const Relocation& use :
           std::span(table<Relocation>(start), value(size) / sizeof(Relocation)))
        if (const auto index = ELF64_R_SYM(use.r_info); index && !symbols[index].st_shndx)
          visit(&names()[symbols[index].st_name], use);
  }

  /// Only a hash table tells where the symbols end.
  std::span<const Symbol> symbols() const {
    if (value(DT_HASH)) return {table<Symbol>(DT_SYMTAB), table<std::uint32_t>(DT_HASH)[1]};
    struct Header {
      std::uint32_t buckets, first_symbol, filter_words, filter_shift;
    };
    const auto* const header = table<Header>(DT_GNU_HASH);
    const auto* const buckets = reinterpret_cast<const std::uint32_t*>(
        reinterpret_cast<const ElfW(Addr)*>(header + 1) + header->filter_words);
    const std::uint32_t* const chains = buckets + header->buckets;
    std::uint32_t last = *std::max_element(buckets, chains);
    if (last < header->first_symbol) return {};
    // The lowest bit of a hash marks the end of its chain.
    while (!(chains[last - header->first_symbol] & 1)) ++last;
    return {table<Symbol>(DT_SYMTAB), last + 1};
  }

private:
  template <class Item>
  static const Item* at(std::uintptr_t address) {
    return reinterpret_cast<const Item*>(address);
  }
  std::uintptr_t value(std::int64_t tag) const {
    const auto found = entries_.find(tag);
    return found == entries_.end() ? 0 : found->second;
  }
  /// The loader turns these offsets into addresses only where the section is writable.
  template <class Item>
  const Item* table(std::int64_t tag) const {
    return at<Item>(value(tag) < base_ ? base_ + value(tag) : value(tag));
  }

  std::uintptr_t base_;
  std::multimap<std::int64_t, std::uintptr_t> entries_;
};

/// AddressSanitizer would take a `memmem` across the gaps between constants for an overflow.
bool holds(const char* begin, const char* end, std::string_view word) {
  return std::search(begin, end, std::boyer_moore_horspool_searcher(word.begin(), word.end())) !=
         end;
}

/// The names of its imports and of the libraries that it needs do not count.
bool mentions(const dl_phdr_info& object, std::string_view names, std::string_view word) {
  const std::span segments(object.dlpi_phdr, object.dlpi_phnum);
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) return false;
    const auto* const begin = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    const char* const end = begin + segment.p_filesz;
    return holds(begin, std::clamp(names.data(), begin, end), word) ||
           holds(std::clamp(names.data() + names.size(), begin, end), end, word);
  });
}

/// That of the page at this offset. The loader has made the whole pages of an object's
/// `PT_GNU_RELRO` segment read-only.
int protection_at(const dl_phdr_info& object, std::uintptr_t offset) {
  const auto page_of = [&](std::uintptr_t at) { return (object.dlpi_addr + at) / getpagesize(); };
  int protection = PROT_READ;
  for (const Segment& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const std::uintptr_t begin = segment.p_vaddr, end = begin + segment.p_memsz;
    if (segment.p_type == PT_GNU_RELRO && page_of(begin) <= page_of(offset) &&
        page_of(offset) < page_of(end))
      return PROT_READ;
    if (segment.p_type == PT_LOAD && begin <= offset && offset < end)
      protection |=
          (segment.p_flags & PF_W ? PROT_WRITE : 0) | (segment.p_flags & PF_X ? PROT_EXEC : 0);
  }
  return protection;
}

/// False if the system does not allow it.
bool overwrite(const dl_phdr_info& object, std::uintptr_t slot, std::uintptr_t value) {
  const std::uintptr_t page_bytes = getpagesize(), address = object.dlpi_addr + slot;
  const int protection = protection_at(object, slot);
  const bool is_sealed = !(protection & PROT_WRITE);
  void* const page = reinterpret_cast<void*>(address - address % page_bytes);
  if (is_sealed && mprotect(page, page_bytes, protection | PROT_WRITE) != 0) return false;
  std::atomic_ref(*reinterpret_cast<std::uintptr_t*>(address)) = value;
  if (is_sealed) mprotect(page, page_bytes, protection);
  return true;
}

template <class Visit>
void for_each_object(Visit visit) {
  dl_iterate_phdr([](dl_phdr_info* object, std::size_t,
                     void* state) -> int { return !(*static_cast<Visit*>(state))(*object); },
                  &visit);
}

} // namespace

std::string_view LoadedObject::file_name() const {
  return std::string_view(path).substr(path.rfind('/') + 1);
}

std::uint64_t count_of_loads() {
  std::uint64_t loads = 0;
  for_each_object([&](const dl_phdr_info& object) {
    loads = object.dlpi_adds;
    return false;
  });
  return loads;
}

std::vector<LoadedObject> read_objects(const std::function<bool(const LoadedObject&)>& is_wanted,
                                       std::span<const std::string_view> words) {
  std::vector<LoadedObject> objects;
  for_each_object([&](const dl_phdr_info& loaded) {
    LoadedObject object{loaded.dlpi_name, loaded.dlpi_addr};
    if (!is_wanted(object)) return true;
    const DynamicSection dynamic(loaded);
    object.needed_libraries = dynamic.needed_libraries();
    dynamic.for_each_import(
        [&](const char* name, const Relocation&) { object.imports.emplace_back(name); });
    if (std::ranges::any_of(object.imports,
                            [](auto& name) { return name == "dlsym" || name == "dlvsym"; }))
      for (const std::string_view word : words)
        if (object.mentioned.empty() && mentions(loaded, dynamic.names(), word))
          object.mentioned = word;
    objects.push_back(std::move(object));
    return true;
  });
  return objects;
}

bool LoadedObject::has_import(std::string_view prefix) const {
  return std::ranges::any_of(imports,
                             [&](const std::string& name) { return name.starts_with(prefix); });
}

std::vector<LoadedObject> read_programs_objects() {
  return read_objects(
      [](const LoadedObject& object) { return !object.file_name().starts_with("libmekong"); });
}

void redirect_imports(std::string_view symbol, const void* function, std::uintptr_t base) {
  for_each_object([&](const dl_phdr_info& object) {
    if (object.dlpi_addr != base) return true;
    DynamicSection(object).for_each_import([&](const char* name, const Relocation& use) {
      const auto type = ELF64_R_TYPE(use.r_info);
      if (name == symbol && (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT))
        overwrite(object, use.r_offset, reinterpret_cast<std::uintptr_t>(function));
    });
    return false;
  });
}

void redirect_export(const void* original, const void* replacement) {
  for_each_object([&](const dl_phdr_info& object) {
    DynamicSection(object).for_each_import([&](const char*, const Relocation& use) {
      const auto type = ELF64_R_TYPE(use.r_info);
      const auto* const slot = reinterpret_cast<const void*>(object.dlpi_addr + use.r_offset);
      if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64) &&
          std::memcmp(slot, static_cast<const void*>(&original), sizeof original) == 0)
        overwrite(object, use.r_offset, reinterpret_cast<std::uintptr_t>(replacement));
    });
    return true;
  });
  // Each version of a function has an entry of its own in the table of symbols.
  for (bool has_changed = true; has_changed;) {
    Dl_info found{};
    void* entry = nullptr;
    if (!dladdr1(original, &found, &entry, RTLD_DL_SYMENT) || found.dli_saddr != original) return;
    const ElfW(Addr) & offset = static_cast<const Symbol*>(entry)->st_value;
    const std::uintptr_t base = reinterpret_cast<std::uintptr_t>(original) - offset;
    has_changed = false;
    for_each_object([&](const dl_phdr_info& object) {
      if (object.dlpi_addr != base) return true;
      has_changed = overwrite(object, reinterpret_cast<std::uintptr_t>(&offset) - base,
                              reinterpret_cast<std::uintptr_t>(replacement) - base);
      return false;
    });
  }
}

bool replace_exports(void* library,
                     const std::function<const void*(const char*, const void*)>& replace) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return false;
  bool has_replaced_all = true;
  for_each_object([&](const dl_phdr_info& object) {
    const std::uintptr_t base = object.dlpi_addr;
    if (base != map->l_addr) return true;
    const DynamicSection dynamic(object);
    for (const Symbol& symbol : dynamic.symbols()) {
      if (!symbol.st_shndx || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      const auto* const original = reinterpret_cast<const void*>(base + symbol.st_value);
      const void* const replacement = replace(&dynamic.names()[symbol.st_name], original);
      if (replacement != original)
        has_replaced_all &=
            overwrite(object, reinterpret_cast<std::uintptr_t>(&symbol.st_value) - base,
                      reinterpret_cast<std::uintptr_t>(replacement) - base);
    }
    return false;
  });
  return has_replaced_all;
}

LoadedObject object_at(const void* address) {
  LoadedObject holder{"generated code"};
  for_each_object([&](const dl_phdr_info& object) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - object.dlpi_addr;
    const bool is_holder = std::ranges::any_of(
        std::span(object.dlpi_phdr, object.dlpi_phnum), [&](const Segment& segment) {
          return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
        });
    if (is_holder) holder = {object.dlpi_name, object.dlpi_addr};
    return !is_holder;
  });
  return holder;
}

std::vector<std::string> search_path_of(const void* code) {
  Dl_info unused{};
  void* object = nullptr;
  Dl_serinfo size{};
  if (!dladdr1(code, &unused, &object, RTLD_DL_LINKMAP) ||
      dlinfo(object, RTLD_DI_SERINFOSIZE, &size) != 0)
    return {};
  std::vector<Dl_serinfo> room(size.dls_size / sizeof size + 1, size);
  dlinfo(object, RTLD_DI_SERINFO, room.data());
  std::vector<std::string> folders;
  for (const Dl_serpath& folder : std::span(&room.front().dls_serpath[0], size.dls_cnt))
    folders.emplace_back(folder.dls_name);
  return folders;
}

std::string provider_of(const char* symbol) {
  Dl_info found{};
  const void* const address = dlsym(RTLD_DEFAULT, symbol);
  return address && dladdr(address, &found) ? found.dli_fname : "";
}

} // namespace mekong::gpu
