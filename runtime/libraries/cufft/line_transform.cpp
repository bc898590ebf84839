#include "runtime/libraries/cufft/line_transform.h"

#include <bit>
#include <numbers>

namespace mekong::libraries {
namespace {

bool has_only_small_factors(std::size_t length) {
  constexpr std::size_t largest_small_factor = 13;
  for (std::size_t factor = 2; factor <= largest_small_factor; ++factor)
    while (length % factor == 0) length /= factor;
  return length == 1;
}

} // namespace

LineTransform::LineTransform(std::size_t length, bool is_inverse)
    : length_(length),
      padded_(has_only_small_factors(length) ? length : std::bit_ceil(2 * length - 1)),
      plan_(padded_, is_inverse && padded_ == length), input_(padded_), output_(padded_) {
  if (padded_ == length) return;
  for (std::size_t i = 0; i < length; ++i) {
    const double turn = static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
    chirp_.push_back(std::polar(1.0, (is_inverse ? 1 : -1) * std::numbers::pi * turn));
    input_[i] = input_[(padded_ - i) % padded_] = std::conj(chirp_[i]);
  }
  chirp_spectrum_.resize(padded_);
  plan_.transform(input_.data(), chirp_spectrum_.data());
}

void LineTransform::apply(Complex* line, std::size_t stride) {
  if (chirp_.empty()) {
    plan_.transform(line, output_.data(), 0, 1, stride);
    for (std::size_t i = 0; i < length_; ++i) line[i * stride] = output_[i];
    return;
  }
  for (std::size_t i = 0; i < padded_; ++i)
    input_[i] = i < length_ ? line[i * stride] * chirp_[i] : 0;
  plan_.transform(input_.data(), output_.data());
  // Conjugating before and after turns the forward transform into the inverse.
  for (std::size_t i = 0; i < padded_; ++i) input_[i] = std::conj(output_[i] * chirp_spectrum_[i]);
  plan_.transform(input_.data(), output_.data());
  for (std::size_t i = 0; i < length_; ++i)
    line[i * stride] = std::conj(output_[i]) * chirp_[i] / static_cast<double>(padded_);
}

} // namespace mekong::libraries
