#pragma once

#include <mekong/kernel_model.h>

namespace mekong {

/// A sink that may be given the rectangle around a triangle or trapezium, as one access that is not
/// certain, in place of each of its rows.
class OutliningSink : public FootprintSink {
public:
  /// If it agrees, the outline follows.
  virtual bool takes_outline(unsigned access) = 0;
  /// Whether a box around any shape will do, if visiting that takes long.
  virtual bool takes_box(unsigned access) = 0;

protected:
  ~OutliningSink() = default;
};

} // namespace mekong
