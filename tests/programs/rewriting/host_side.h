#pragma once
#include "check.h"

inline unsigned host_side_stamp() { return 9; }
