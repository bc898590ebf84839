#include "runtime/devices/library_kernel.h"

#include <dlfcn.h>

namespace mekong {

LibraryFunction::LibraryFunction(std::string_view full_name)
    : is_twin(full_name.ends_with(library_twin_suffix)) {
  name = full_name.substr(0, full_name.size() - (is_twin ? library_twin_suffix.size() : 0));
  if (void* const library = dlopen("libmekong_libraries.so", RTLD_LAZY | RTLD_NOLOAD))
    kernel = static_cast<const LibraryKernel*>(dlsym(library, ("mekong_kernel_" + name).c_str()));
  if (!kernel)
    throw Error(cudaErrorInvalidDeviceFunction, "this process has not loaded libmekong_libraries");
  if (is_twin) parameter_sizes.push_back(sizeof(Partition));
  parameter_sizes.push_back(kernel->call_bytes);
  parameter_sizes.push_back(LibraryKernel::scalar_bytes);
}

} // namespace mekong
