#include "runtime/engine/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

namespace mekong {
namespace {

/// So much passes through the host's memory at a time.
constexpr Offset chunk_bytes = 64 << 20;

} // namespace

Checkpoint::Checkpoint(const std::string& folder, Copier& copier)
    : folder_(folder), copier_(copier) {
  std::string name = folder + "/mekc-checkpoint-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  check(descriptor >= 0);
  unlink(name.c_str());
  file_.reset(fdopen(descriptor, "w+"));
  check(file_ != nullptr);
}

void Checkpoint::check(bool has_worked) const {
  if (has_worked) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          text("rank 0 cannot keep a checkpoint in '{}'", folder_));
}

Offset Checkpoint::append(std::span<const std::string_view> rows) {
  const Offset start = size_;
  check(fseeko(file_.get(), start, SEEK_SET) == 0);
  for (const std::string_view row : rows) {
    check(std::fwrite(row.data(), 1, row.size(), file_.get()) == row.size());
    size_ += std::ssize(row);
  }
  check(std::fflush(file_.get()) == 0);
  return start;
}

std::string Checkpoint::read(ByteRange bytes) {
  std::string found(bytes.size(), '\0');
  check(fseeko(file_.get(), bytes.begin, SEEK_SET) == 0 &&
        std::fread(found.data(), 1, found.size(), file_.get()) == found.size());
  return found;
}

Located Checkpoint::on_device(const Allocation& allocation, Offset at, Offset bytes) const {
  return copier_.locate({reinterpret_cast<const void*>(allocation.pointer() + at)}, {bytes});
}

Located Checkpoint::on_host(std::string_view bytes) const {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape has the size.
  return copier_.locate({bytes.data()}, {std::ssize(bytes)});
}

void Checkpoint::add(const SharedAllocation& allocation) {
  const Offset start = size_, bytes = allocation->bounds.payload.size();
  std::string room(std::min(bytes, chunk_bytes), '\0');
  for (Offset at = 0; at < bytes; at += chunk_bytes) {
    const Offset size = std::min(chunk_bytes, bytes - at);
    const std::string_view chunk(room.data(), size);
    Frontier copied;
    copier_.copy(on_host(chunk), on_device(*allocation, at, size), {size}, copied);
    copied.wait();
    append({&chunk, 1});
  }
  starts_[allocation] = start;
}

void Checkpoint::restore(std::span<const Place> devices) {
  for (const auto& [allocation, start] : starts_) {
    const Offset bytes = allocation->bounds.payload.size();
    // A device may lack a variable, but the first one never does.
    const Offset bands = allocation->kind == MemoryKind::device ? std::ssize(devices) : 1;
    const Offset band_bytes = round_up((bytes + bands - 1) / bands, allocation->bounds.alignment);
    for (Offset at = 0; at < bytes;) {
      const Offset size = std::min({chunk_bytes, band_bytes - at % band_bytes, bytes - at});
      const std::string chunk = read({start + at, start + at + size});
      Frontier copied;
      copier_.upload(on_device(*allocation, at, size), on_host(chunk), {size},
                     devices[at / band_bytes], copied);
      copied.wait();
      at += size;
    }
  }
}

} // namespace mekong
