#include "runtime/cluster/compressor.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace mekong::cluster {
namespace {

/// A smaller chunk's time on the link is mostly latency.
constexpr std::size_t min_chunk_bytes = 16 << 10;
constexpr int max_pause = 128;
/// Of compressing and expanding together, to that of compressing.
constexpr double time_ratio = 1.5;

/// Loaded at run time, so that neither the build nor any program depends on it.
struct Lz4 {
  using Convert = int (*)(const char* from, char* to, int from_size, int to_capacity);

  Convert find(const char* name) const {
    return library ? reinterpret_cast<Convert>(dlsym(library, name)) : nullptr;
  }

  void* library = dlopen("liblz4.so.1", RTLD_NOW);
  Convert compress = find("LZ4_compress_default"), expand = find("LZ4_decompress_safe");
};

const Lz4& lz4() {
  static const Lz4 loaded;
  return loaded;
}

} // namespace

bool Compressor::is_available() { return lz4().compress && lz4().expand; }

Compressor::Compressor(const std::vector<double>& bytes_per_second)
    : peers_(bytes_per_second.size()) {
  for (std::size_t rank = 0; rank < peers_.size(); ++rank)
    peers_[rank].bytes_per_second = bytes_per_second[rank];
}

std::string_view Compressor::compress(int rank, std::string_view chunk, std::string& room) {
  Peer& peer = peers_[rank];
  if (peer.bytes_per_second == 0 || chunk.size() < min_chunk_bytes) return chunk;
  if (peer.untried > 0) {
    --peer.untried;
    return chunk;
  }
  room.resize(chunk.size() - 1);
  const auto start = std::chrono::steady_clock::now();
  const int size = lz4().compress(chunk.data(), room.data(), chunk.size(), room.size());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (size > 0 && (chunk.size() - size) / peer.bytes_per_second > time_ratio * time.count()) {
    peer.pause = 0;
    return {room.data(), static_cast<std::size_t>(size)};
  }
  peer.untried = peer.pause.exchange(std::clamp(2 * peer.pause, 1, max_pause));
  return chunk;
}

std::string Compressor::expand(std::string_view compressed, std::size_t size) {
  std::string chunk(size, '\0');
  if (!is_available() ||
      lz4().expand(compressed.data(), chunk.data(), compressed.size(), size) != std::ssize(chunk))
    throw std::runtime_error("compressed data from another rank is damaged");
  return chunk;
}

} // namespace mekong::cluster
