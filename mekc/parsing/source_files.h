// The file system as Clang should see it.
#pragma once

#include <llvm/Support/VirtualFileSystem.h>

namespace mekc {

/// nvcc takes `kernel << <grid, block>> >()`, which is how Visual Studio formats a launch. Here
/// each file reads with those brackets closed up, and with the same size and lines.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> source_files();

} // namespace mekc
