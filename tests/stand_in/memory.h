// Every range of addresses that the driver knows.
#pragma once

#include "tests/stand_in/stand_in.h"

#include <memory>

namespace stand_in {

struct Block {
  enum class Kind { mapping, plain, variable, pinned, managed };

  Kind kind;
  Gpu* gpu;
  Address begin, end;
  std::set<const Gpu*> grants; ///< Of a mapping.
  bool is_portable = false;    ///< Of pinned memory.
  bool is_live = true;
  bool is_on_host = false; ///< Of a mapping.

  bool is_shared_with_host() const { return kind == Kind::pinned || kind == Kind::managed; }
  bool is_reachable_from(const Gpu& user) const;
};

/// Null for pageable and unmapped addresses.
std::shared_ptr<Block> block_at(Address address);
/// Whether it lies in a reserved range, mapped or not.
bool is_reserved(Address address);
void add_block(Block block);
void remove_block(Address begin, Block::Kind kind);
/// Makes the managed pages, if any, that an access to `address` faults on come to `gpu`.
void resolve_page_fault(Address address, const Gpu& gpu, bool writes);
/// Returns false unless managed memory begins there.
bool free_managed(Address begin);
void check_no_memory_is_lost();

} // namespace stand_in
