#include "runtime/cluster/remote_device.h"

#include "runtime/cluster/remote_queue.h"

namespace mekong::cluster {
namespace {

class RemoteFunction final : public Function {
public:
  RemoteFunction(Hub& hub, Target device, Frame found)
      : hub_(hub), device_(device), address_(found.read<Address>()), traits_(read_traits(found)) {}

  Address address() const { return address_; }
  const Traits& traits() const override { return traits_; }

  void set_attribute(cudaFuncAttribute attribute, int value) const override {
    hub_.try_ask(device_, DeviceCommand::set_attribute, encoded(attribute, address_, value));
  }

  std::optional<unsigned> resident_blocks(unsigned threads, std::size_t bytes) const override {
    auto found =
        hub_.try_ask(device_, DeviceCommand::resident_blocks, encoded(threads, address_, bytes));
    return found ? found->read<std::optional<unsigned>>() : std::nullopt;
  }

private:
  Hub& hub_;
  Target device_;
  Address address_;
  Traits traits_;
};

class RemoteModule final : public Module {
public:
  RemoteModule(Hub& hub, Target device, const CodeImage& image, Isolation* isolation)
      : hub_(hub), device_(device), isolation_(isolation),
        handle_(hub.ask(device, DeviceCommand::load, encoded(image.fatbin, image.cpu_image))
                    .read<Address>()) {}
  ~RemoteModule() override { hub_.tell(device_, DeviceCommand::unload, encoded(handle_)); }

  const Function& function(const std::string& name) override {
    if (const auto known = functions_.find(name); known != functions_.end()) return known->second;
    Frame found = hub_.ask(device_, DeviceCommand::function, encoded(handle_, name));
    return functions_.try_emplace(name, hub_, device_, std::move(found)).first->second;
  }

  Address variable(const std::string& name) override {
    auto found = hub_.try_ask(device_, DeviceCommand::variable, encoded(handle_, name));
    const Address address = found ? found->read<Address>() : 0;
    if (isolation_ && address) isolation_->exclude(address, 1);
    return address;
  }

private:
  Hub& hub_;
  Target device_;
  Isolation* isolation_;
  Address handle_;
  std::map<std::string, RemoteFunction> functions_;
};

class RemoteTexture final : public Texture {
public:
  RemoteTexture(Hub& hub, Target device, RemoteQueue& queue, const TextureDescription& description)
      : hub_(hub), device_(device), queue_(queue),
        handle_(hub.ask(device, DeviceCommand::create_texture, encoded(description))
                    .read<cudaTextureObject_t>()) {}
  ~RemoteTexture() override {
    hub_.tell(device_, DeviceCommand::destroy_texture, encoded(handle_));
  }

  cudaTextureObject_t handle() const override { return handle_; }
  void refresh() override {
    queue_.submit(device_, DeviceCommand::refresh_texture, encoded(handle_));
  }

private:
  Hub& hub_;
  Target device_;
  RemoteQueue& queue_;
  cudaTextureObject_t handle_;
};

class RemoteDevice final : public Device {
public:
  RemoteDevice(Hub& hub, Communicator& communicator, Target target, DeviceDescription description,
               Isolation* isolation)
      : hub_(hub), communicator_(communicator), target_(target),
        description_(std::move(description)), isolation_(isolation),
        compute_(hub, {target.rank, queue_number(target.number, false)}, description_.can_merge),
        copies_(hub, {target.rank, queue_number(target.number, true)}, false) {
    if (description_.speed) description_.speed->to_other_rank = hub.network().speed(0, target.rank);
  }

  unsigned number() const { return target_.number; }
  const DeviceTraits& traits() const override { return description_.traits; }
  std::optional<DeviceSpeed> described_speed() const override { return description_.speed; }
  ArenaTerms arena_terms() const override { return description_.terms; }
  Communicator* communicator() override { return &communicator_; }
  bool is_lost() const override { return hub_.is_lost(target_); }

  Address reserve(Offset bytes) override {
    const auto base = hub_.ask(target_, DeviceCommand::reserve, encoded(bytes)).read<Address>();
    if (isolation_) isolation_->exclude(base, bytes);
    return base;
  }

  // Only a GPU can refuse, so a CPU device's answer is not worth waiting for.
  void back(ByteRange pages) override {
    if (is_gpu())
      hub_.try_ask(target_, DeviceCommand::back, encoded(pages));
    else
      hub_.tell(target_, DeviceCommand::back, encoded(pages));
  }

  std::vector<ByteRange> releasable(ByteRange pages) const override {
    if (!is_gpu()) return {pages};
    auto found = hub_.try_ask(target_, DeviceCommand::releasable, encoded(pages));
    return found ? found->read_vector<ByteRange>() : std::vector{pages};
  }

  void release(ByteRange pages) override {
    hub_.tell(target_, DeviceCommand::release, encoded(pages));
  }

  /// The memory is its rank's, and rank 0 must not touch it unless this is the home device.
  void* allocate_host(Offset bytes) override {
    if (isolation_) return isolation_->allocate_shared(bytes);
    return reinterpret_cast<void*>(
        hub_.ask(target_, DeviceCommand::allocate_host, encoded(bytes)).read<Address>());
  }

  void free_host(void* memory) override {
    if (isolation_) return isolation_->free_shared(memory);
    hub_.tell(target_, DeviceCommand::free_host, encoded(reinterpret_cast<Address>(memory)));
  }

  std::unique_ptr<Module> load(const CodeImage& image) override {
    return std::make_unique<RemoteModule>(hub_, target_, image, isolation_);
  }

  std::unique_ptr<Texture> create_texture(const TextureDescription& description) override {
    return std::make_unique<RemoteTexture>(hub_, target_, compute_, description);
  }

  Queue& compute_queue() override { return compute_; }
  Queue& copy_queue() override { return description_.has_copy_queue ? copies_ : compute_; }

  void set_limit(cudaLimit limit, std::size_t value) override {
    hub_.try_ask(target_, DeviceCommand::set_limit, encoded(limit, value));
  }

  void forget_fault() override {
    hub_.try_ask(target_, DeviceCommand::forget_fault, {});
    hub_.read_notices();
  }

private:
  bool is_gpu() const { return traits().kind == DeviceKind::gpu; }

  Hub& hub_;
  Communicator& communicator_;
  Target target_;
  DeviceDescription description_;
  Isolation* isolation_;
  RemoteQueue compute_, copies_;
};

} // namespace

std::unique_ptr<Device> make_remote_device(Hub& hub, Communicator& communicator, Target target,
                                           DeviceDescription description, Isolation* isolation) {
  return std::make_unique<RemoteDevice>(hub, communicator, target, std::move(description),
                                        isolation);
}

Address remote_address(const Function& function) {
  return static_cast<const RemoteFunction&>(function).address();
}

std::string encode_endpoint(Endpoint end) {
  return encoded(static_cast<const RemoteDevice*>(end.device)->number(), end.base);
}

} // namespace mekong::cluster
