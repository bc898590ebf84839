// How ranks on one machine divide it.
#pragma once

namespace mekong {

/// One of `count` equal parts.
struct Portion {
  unsigned index = 0, count = 1;
};

/// A process that is alone has all of everything.
struct Tenancy {
  Portion memory, cores, gpus;
  bool is_first_rank = true; ///< It alone says what all of them would.
};

} // namespace mekong
