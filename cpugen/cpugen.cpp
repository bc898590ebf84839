#include "cpugen/cpugen.h"

namespace mekc::cpugen {

llvm::Error write_cpu_image(std::unique_ptr<llvm::Module>, const Options&, const std::string&) {
  return llvm::createStringError("CPU images cannot be generated yet");
}

} // namespace mekc::cpugen
