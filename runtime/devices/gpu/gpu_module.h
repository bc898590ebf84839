#pragma once

#include "runtime/devices/gpu/handles.h"

#include <map>

namespace mekong::gpu {

/// What a GPU's queue can launch: a kernel, or a library's function that stands for one.
class Launchable : public Function {
public:
  /// Throws if a cooperative launch has more blocks than the GPU holds at once.
  virtual void check_residency(const GridLaunch&) const {}
  /// The stream's context is current.
  virtual void launch(const GridLaunch& launch, CUstream stream) const = 0;
};

class GpuFunction final : public Launchable {
public:
  /// The GPU's context is current.
  GpuFunction(const Gpu& gpu, CUfunction handle);

  const Traits& traits() const override { return traits_; }
  void set_attribute(cudaFuncAttribute attribute, int value) const override;
  std::optional<unsigned> resident_blocks(unsigned threads,
                                          std::size_t dynamic_shared_bytes) const override;
  void check_residency(const GridLaunch& launch) const override;
  void launch(const GridLaunch& launch, CUstream stream) const override;

private:
  int attribute(CUfunction_attribute attribute) const;
  void allow_dynamic_shared_bytes(std::size_t bytes) const;

  const Gpu& gpu_;
  CUfunction handle_;
  Traits traits_;
  mutable std::mutex raising_;
  mutable std::atomic<std::size_t> allowed_dynamic_shared_bytes_;
};

class GpuModule final : public Module {
public:
  /// `image` is a fatbin, or PTX that ends with a zero.
  GpuModule(const Gpu& gpu, const void* image);

  const GpuFunction& function(const std::string& name) override;
  Address variable(const std::string& name) override;
  void initialise(Address variable, Address value) override;

private:
  Owned<CUmodule, &Driver::cuModuleUnload> module_;
  std::map<std::string, GpuFunction> functions_;
};

} // namespace mekong::gpu
