#pragma once

#include "runtime/regions/box.h"

#include <random>

namespace mekong::test {

class Random {
public:
  explicit Random(unsigned seed) : generator_(seed) {}
  /// Inclusive.
  Offset between(Offset lowest, Offset highest) {
    return lowest + static_cast<Offset>(generator_() % (highest - lowest + 1));
  }
  bool one_in(Offset cases) { return between(1, cases) == 1; }

private:
  std::mt19937_64 generator_;
};

} // namespace mekong::test
