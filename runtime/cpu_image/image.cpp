// Loads a CPU image from memory, as a shared object of its own.
#include "runtime/cpu_image/compiled_kernel.h"
#include "runtime/cpu_image/services.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <unordered_map>

namespace mekong::cpu {
namespace {

[[noreturn]] void refuse(const std::string& cause) {
  throw std::runtime_error("cannot load the CPU image: " + cause);
}

unsigned host_isa_level() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt")) return 1;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return 2;
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq"))
    return 3;
  return 4;
}

/// The dynamic loader crashes on a file that ends early. Section headers come last.
void require_whole_elf_file(std::span<const std::byte> bytes) {
  Elf64_Ehdr header{};
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) refuse("it is not a shared object");
  if (header.e_shoff > bytes.size() ||
      bytes.size() - header.e_shoff < header.e_shnum * sizeof(Elf64_Shdr))
    refuse("it is truncated");
}

/// Stays open while the image is loaded, or `dlopen` would take the next image for this one.
class MemoryFile {
public:
  MemoryFile() : descriptor_(memfd_create("mekong-cpu-image", MFD_CLOEXEC)) {
    if (descriptor_ < 0) refuse("memfd_create: " + std::generic_category().message(errno));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) refuse("write: " + std::generic_category().message(errno));
      if (written > 0) bytes = bytes.subspan(written);
    }
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

private:
  int descriptor_;
};

/// The bytes that a loaded library occupies.
std::span<std::byte> mapping_of(void* library) {
  const link_map* loaded = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) refuse(dlerror());
  auto* const start = reinterpret_cast<std::byte*>(loaded->l_addr);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(start);
  std::size_t size = 0;
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(start + header.e_phoff), header.e_phnum))
    if (segment.p_type == PT_LOAD) size = std::max(size, segment.p_vaddr + segment.p_memsz);
  return {start, size};
}

class LoadedImage final : public Image {
public:
  explicit LoadedImage(std::span<const std::byte> bytes) {
    require_whole_elf_file(bytes);
    file_.append(bytes);
    library_.reset(dlopen(file_.path().c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) refuse(dlerror());

    const format::Table& table = checked_table();
    for (const format::ServiceEntry& service : std::span(table.services, table.service_count)) {
      *service.slot = find_service(service.name);
      if (!*service.slot) refuse(std::string("this runtime has no service ") + service.name);
    }
    memory_ = {mapping_of(library_.get()), {table.variables, table.variable_count}};
    for (const format::KernelEntry& kernel : std::span(table.kernels, table.kernel_count))
      kernels_.try_emplace(kernel.name, kernel, memory_);
    for (const format::VariableEntry& variable : memory_.variables)
      variables_.try_emplace(variable.name, variable.address, variable.size);
  }

  const Kernel* find_kernel(std::string_view name) const override {
    const auto found = kernels_.find(name);
    return found == kernels_.end() ? nullptr : &found->second;
  }

  std::span<std::byte> find_variable(std::string_view name) const override {
    const auto found = variables_.find(name);
    return found == variables_.end() ? std::span<std::byte>{} : found->second;
  }

private:
  const format::Table& checked_table() const {
    const auto* table = static_cast<format::Table*>(dlsym(library_.get(), format::table_symbol));
    if (!table) refuse("it was not made by mekc");
    if (table->version != format::version)
      refuse("it has format version " + std::to_string(table->version) +
             ", and this runtime reads " + std::to_string(format::version) +
             "; compile the program again");
    if (table->isa_level > host_isa_level())
      refuse("it was built for x86-64-v" + std::to_string(table->isa_level) +
             ", and this processor is x86-64-v" + std::to_string(host_isa_level()) +
             "; compile the program on this machine");
    return *table;
  }

  MemoryFile file_;
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
  ImageMemory memory_;
  std::unordered_map<std::string_view, CompiledKernel> kernels_;
  std::unordered_map<std::string_view, std::span<std::byte>> variables_;
};

} // namespace

std::unique_ptr<Image> Image::load(std::span<const std::byte> bytes) {
  return std::make_unique<LoadedImage>(bytes);
}

} // namespace mekong::cpu
