/* The toolkit's header, and then what has been removed from it. */
#include <driver_types.h>

#include_next <cuda_runtime_api.h>

#include <mekc/removed_calls.h>
