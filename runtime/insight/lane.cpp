#include "runtime/insight/lane.h"

#include <algorithm>

namespace mekong::insight {

void Activity::lengthen_periods_to(std::int64_t at_least) {
  kernels.resize(periods);
  copies.resize(periods);
  for (; period < at_least; period *= 2)
    for (std::vector<std::int64_t>* times : {&kernels, &copies})
      for (std::size_t i = 0; i < periods; ++i)
        (*times)[i] = 2 * i < periods ? (*times)[2 * i] + (*times)[2 * i + 1] : 0;
}

void Activity::add(std::int64_t begin, std::int64_t end, bool is_kernel, unsigned weight) {
  lengthen_periods_to(end / static_cast<std::int64_t>(periods) + 1);
  for (std::int64_t i = begin / period; i * period < end; ++i)
    (is_kernel ? kernels : copies)[i] +=
        weight * (std::min(end, (i + 1) * period) - std::max(begin, i * period));
}

void Activity::add(Activity other) {
  lengthen_periods_to(other.period);
  other.lengthen_periods_to(period);
  for (std::size_t i = 0; i < periods; ++i) {
    kernels[i] += other.kernels[i];
    copies[i] += other.copies[i];
  }
}

void Lane::begin(Instant time, Sample sample) {
  began_ = time;
  sample_ = sample;
}

void Lane::end(Instant time, Work& work) {
  const std::lock_guard lock(mutex_);
  // The clocks of GPUs and of other ranks are only estimated, and slices must not overlap.
  const std::int64_t begin =
      std::max(std::chrono::nanoseconds(began_ - origin_).count(), record_.end);
  const std::int64_t end = std::max(std::chrono::nanoseconds(time - origin_).count(), begin);
  record_.end = end;
  record_.activity.add(begin, end, work.step == Step::kernel, sample_.weight);
  if (sample_.is_traced) record_.slices.push_back({&work, begin, end, sample_.amount});
  work.nanoseconds += sample_.weight * (end - begin);
  work.timed += sample_.weight;
}

Lane::Record Lane::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

} // namespace mekong::insight
