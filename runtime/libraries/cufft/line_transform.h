// The discrete Fourier transform of one line, on the host.
#pragma once

#include <kissfft/kissfft.hh>

#include <complex>
#include <vector>

namespace mekong::libraries {

using Complex = std::complex<double>;

/// KISS FFT takes quadratic time for a large prime factor. Such a length becomes a convolution of
/// a power of two's, by Bluestein's identity.
class LineTransform {
public:
  LineTransform(std::size_t length, bool is_inverse);

  /// In place.
  void apply(Complex* line, std::size_t stride);

private:
  std::size_t length_, padded_;
  kissfft<double> plan_;
  std::vector<Complex> chirp_, chirp_spectrum_; ///< Empty if the length is transformed as it is.
  std::vector<Complex> input_, output_;
};

} // namespace mekong::libraries
