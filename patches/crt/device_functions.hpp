// Clang reads this header for the device alone, and before `min` and `max` have their unsigned
// overloads, so that `__vimax3_u32` would compare signed values. It is read afterwards instead.
#ifndef MEKC_IN_CLANG_HEADERS
#include_next <crt/device_functions.hpp>
#endif
