// Two libraries of image filters. Images are square, and lie in device memory.
#pragma once

/// From libblur.a: the mean of each pixel and its four neighbours.
void blur(const float* in, float* out, int side);

/// From libsharpen.so: pushes `image` away from its blurred copy.
void sharpen(float* image, const float* blurred, float amount, int side);
