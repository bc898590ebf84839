// Decides for one launch whether threads of a warp may touch the same bytes without synchronising.
#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/cpu_image/exchange_format.h"

#include <deque>
#include <mutex>
#include <vector>

namespace mekong::cpu {

class ExchangeTest {
public:
  explicit ExchangeTest(const format::ExchangeTest& test) : test_(test) {}

  /// `block` leaves out the rows that do not run. Many threads may ask at once.
  bool may_exchange(const Launch& launch, std::array<unsigned, 3> block,
                    std::span<const std::int64_t> constants) const;

private:
  const format::ExchangeTest& test_;
  mutable std::mutex mutex_;
  /// The latest answers, each with all that it depends on.
  mutable std::deque<std::pair<std::vector<std::int64_t>, bool>> answers_;
};

} // namespace mekong::cpu
