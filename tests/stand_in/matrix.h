// Operands of the stand-ins for cuBLAS, cuBLASLt and cuSPARSE. Whatever their type, they are
// computed with as complex doubles.
#pragma once

#include "../programs/libraries/numbers.h"
#include "library.h"

namespace stand_in {

using numbers::Number;

/// A copy of a column-major matrix on the device, as it is after any transposition.
class Matrix {
public:
  enum Operation { plain, transposed, adjoint };

  Matrix(const Binding& binding, numbers::Pointer device, long rows, long columns, long pitch,
         int operation = plain, bool is_read = true)
      : binding_(binding), device_(device), operation_(operation),
        rows_(operation ? columns : rows), columns_(operation ? rows : columns), pitch_(pitch),
        values_(rows_ * columns_) {
    if (is_read) copy(false);
  }

  Number& operator()(long row, long column) {
    return values_[operation_ ? column + row * rows_ : row + column * rows_];
  }
  void store() { copy(true); }

private:
  void copy(bool uploads) {
    const std::size_t bytes = numbers::bytes_of(device_.type);
    std::vector<char> packed(values_.size() * bytes);
    for (std::size_t i = 0; uploads && i < values_.size(); ++i)
      numbers::store(device_.type, &packed[i * bytes], values_[i]);
    binding_.copy(device_.address, packed.data(), rows_ * bytes, columns_, pitch_ * bytes, uploads);
    for (std::size_t i = 0; !uploads && i < values_.size(); ++i) {
      values_[i] = numbers::load(device_.type, &packed[i * bytes]);
      if (operation_ == adjoint) values_[i] = std::conj(values_[i]);
    }
  }

  const Binding& binding_;
  numbers::Pointer device_;
  int operation_;
  std::size_t rows_, columns_, pitch_;
  std::vector<Number> values_;
};

struct Vector : Matrix {
  Vector(const Binding& binding, numbers::Pointer device, long count, long step = 1,
         bool is_read = true)
      : Matrix(binding, device, 1, count, std::abs(step), plain, is_read),
        last(step < 0 ? count - 1 : -1) {}
  Number& operator[](long i) { return (*this)(0, last < 0 ? i : last - i); }

  long last;
};

inline Number scalar(const Binding& binding, numbers::Pointer given, bool is_on_device) {
  return is_on_device ? Vector(binding, given, 1)[0] : numbers::load(given.type, given.address);
}

/// A factor of zero ignores even a NaN.
inline Number times(Number factor, Number value) { return factor == 0.0 ? 0 : factor * value; }

} // namespace stand_in
