#include "tests/cpugen/harness.h"

#include "cpugen/cpugen.h"

#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/SourceMgr.h>

#include <fstream>
#include <stdexcept>

namespace mekc::test {
namespace {

constexpr const char* prelude = R"(
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#line 1 "kernel.cu"
)";

struct TemporaryFile {
  explicit TemporaryFile(const char* suffix) {
    if (const auto error = llvm::sys::fs::createTemporaryFile("cpugen-test", suffix, path))
      throw std::system_error(error);
    remover.setFile(path);
  }
  llvm::SmallString<128> path;
  llvm::FileRemover remover;
};

} // namespace

std::vector<std::byte> compile_image(const std::string& source, const std::string& cpu) {
  TemporaryFile text("cu"), bitcode("bc"), image("so");
  std::ofstream(text.path.c_str()) << prelude << source;
  const llvm::StringRef clang = MEKC_LLVM_TOOLS "/clang++";
  if (llvm::sys::ExecuteAndWait(
          clang, {clang, "--cuda-device-only", "--cuda-gpu-arch=sm_75", "--cuda-feature=+ptx65",
                  "-nocudainc", "-nocudalib", "-w", "-O2", "-gline-tables-only", "-Xclang",
                  "-disable-llvm-passes", "-emit-llvm", "-c", text.path, "-o", bitcode.path}) != 0)
    throw std::runtime_error("Clang refused:\n" + source);

  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  if (llvm::Error error = cpugen::write_cpu_image(
          llvm::parseIRFile(bitcode.path, diagnostic, context),
          {.cpu = cpu, .linker = MEKC_LLVM_TOOLS "/ld.lld"}, image.path.c_str()))
    throw std::runtime_error(llvm::toString(std::move(error)));
  const auto file = llvm::MemoryBuffer::getFile(image.path);
  const auto bytes = std::as_bytes(std::span((*file)->getBufferStart(), (*file)->getBufferSize()));
  return {bytes.begin(), bytes.end()};
}

} // namespace mekc::test
