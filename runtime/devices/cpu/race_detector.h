// Finds out whether any thread of a grid reads a byte that another one writes.
#pragma once

#include "runtime/devices/queue.h"

#include <bitset>
#include <unordered_map>
#include <vector>

namespace mekong::cpu {

class RaceDetector {
public:
  /// An access by a thread of the running block. False if the block has made too many to check.
  bool note(unsigned thread, Address address, std::size_t size, bool writes);
  /// Whether the blocks up to this one are free of races.
  bool end_block();

private:
  static constexpr std::size_t page_bytes = 4096;

  struct Access {
    Address address;
    std::size_t size;
    unsigned thread;
    bool writes;
  };
  /// What the threads that have been checked did.
  struct Page {
    std::bitset<page_bytes> read, written;
  };

  template <class Visit>
  void for_each_byte(const Access& access, Visit visit);

  std::vector<Access> accesses_;
  std::unordered_map<Address, Page> pages_;
};

} // namespace mekong::cpu
