// LZ4 for chunks of data, on links that are slow enough for it to pay.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

namespace mekong::cluster {

/// Any thread may use it.
class Compressor {
public:
  /// Loads liblz4, if this machine has it.
  static bool is_available();

  /// For each rank, the bandwidth of the link to it, or 0 if nothing is compressed for it.
  explicit Compressor(const std::vector<double>& bytes_per_second);

  bool may_compress_for(int rank) const { return peers_[rank].bytes_per_second > 0; }
  /// Either `chunk` itself, or something shorter that lies in `room`.
  std::string_view compress(int rank, std::string_view chunk, std::string& room);
  static std::string expand(std::string_view compressed, std::size_t size);

private:
  struct Peer {
    double bytes_per_second = 0;
    /// Each try that does not pay doubles the number of chunks that go untried.
    std::atomic<int> pause = 0, untried = 0;
  };

  std::vector<Peer> peers_;
};

} // namespace mekong::cluster
