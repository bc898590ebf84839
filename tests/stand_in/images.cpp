#include "tests/stand_in/images.h"

#include "tests/stand_in/stand_in.h"

#include <mekong/image_bundle.h>

#include <dlfcn.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace stand_in {
namespace {

using mekong::ImageBundle;
using mekong::cpu::Image;

struct FatbinHeader {
  static constexpr std::uint32_t expected_magic = 0xBA55ED50;
  std::uint32_t magic;
  std::uint16_t version, header_size;
  std::uint64_t payload_size;
};

struct FatbinEntry {
  static constexpr std::uint16_t ptx = 1;
  std::uint16_t kind, version;
  std::uint32_t header_size;
  std::uint64_t payload_size;
  std::uint32_t unused[3];
  std::int32_t architecture;
};

template <class Header>
Header read(const char* bytes) {
  Header header;
  std::memcpy(&header, bytes, sizeof header);
  return header;
}

bool is_bundle(const char* bytes) {
  return read<std::uint64_t>(bytes) == ImageBundle::expected_magic &&
         read<std::uint32_t>(bytes + sizeof(ImageBundle)) == FatbinHeader::expected_magic;
}

std::unique_ptr<Image> load(const char* bundle) {
  const auto header = read<ImageBundle>(bundle);
  return Image::load(
      std::as_bytes(std::span(bundle + header.cpu_image_offset, header.cpu_image_size)));
}

std::string beside_this_library(const char* name) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&is_bundle), &own);
  return std::filesystem::path(own.dli_fname).replace_filename(name);
}

} // namespace

bool has_code_for(const void* fatbin, int architecture) {
  const auto header = read<FatbinHeader>(static_cast<const char*>(fatbin));
  if (header.magic != FatbinHeader::expected_magic) refuse(CUDA_ERROR_INVALID_IMAGE);
  const char* at = static_cast<const char*>(fatbin) + header.header_size;
  for (const char* const end = at + header.payload_size; at < end;) {
    const auto entry = read<FatbinEntry>(at);
    if (entry.architecture <= architecture &&
        (entry.kind == FatbinEntry::ptx || entry.architecture / 10 == architecture / 10))
      return true;
    at += entry.header_size + entry.payload_size;
  }
  return false;
}

std::vector<std::unique_ptr<Image>> load_cpu_images(const void* fatbin) {
  std::vector<std::unique_ptr<Image>> images;
  if (const char* const before = static_cast<const char*>(fatbin) - sizeof(ImageBundle);
      is_bundle(before)) {
    images.push_back(load(before));
    return images;
  }
  for (const std::string& path :
       {beside_this_library("merge_kernels.code"), text_setting("STAND_IN_CODE")}) {
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    for (std::size_t at = 0; at + sizeof(ImageBundle) + sizeof(FatbinHeader) < bytes.size(); ++at)
      if (is_bundle(&bytes[at])) images.push_back(load(&bytes[at]));
  }
  return images;
}

} // namespace stand_in
