// First on the path of a program that has a cuda.h of its own, since Clang's headers need the
// toolkit's under that name.
#ifdef MEKC_IN_CLANG_HEADERS
#include <crt/../cuda.h> // Only the toolkit has that folder.
#else
#include_next "cuda.h"
#endif
