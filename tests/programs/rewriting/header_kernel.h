#ifndef HEADER_KERNEL_H
#define HEADER_KERNEL_H
#include "check.h"

static __global__ void from_header(unsigned* out) { out[SLOT] = PLACE; }
#endif
