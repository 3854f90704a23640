#include <unistd.h>

#include "buffer.h"
#include "command_queue.h"
#include "event.h"
#include "fence.h"
#include "foundation.h"
#include "library.h"
#include "method.h"
#include "pipeline.h"
#include "system.h"

namespace anymetal::metal_emulator {
namespace {

class Device final : public Gpu {
 public:
  Device(Model device_model, std::uint64_t registry_id) : Gpu(type(), device_model), registry_id_(registry_id) {}

 private:
  std::string name() const {
    const char* kind = model.pose == Pose::apple_silicon ? "Apple silicon"
                       : model.pose == Pose::ios         ? "an iOS device"
                       : model.is_discrete               ? "a Mac's discrete GPU"
                                                         : "a Mac's integrated GPU";
    return std::string("Metal emulator (not a GPU) posing as ") + kind;
  }

  bool is_low_power() const { return model.pose == Pose::discrete_mac && !model.is_discrete; }
  bool has_unified_memory() const { return !model.is_discrete; }

  bool supports_family(long family) const {
    constexpr long apple1 = 1001, apple3 = 1003, apple8 = 1008, mac1 = 2001, mac2 = 2002;
    const bool is_apple = model.pose != Pose::discrete_mac;
    const bool is_mac = model.pose != Pose::ios;
    return (is_apple && family >= apple1 && family <= (model.is_too_old ? apple3 : apple8)) ||
           (is_mac && family >= mac1 && family <= (model.is_too_old ? mac1 : mac2));
  }

  static std::uint64_t working_set_size() { return ::sysconf(_SC_PHYS_PAGES) / 4 * 3 * ::sysconf(_SC_PAGESIZE); }
  static std::size_t max_buffer_length() { return settings().max_buffer_length; }
  static Size max_group_size() { return {max_group_threads, max_group_threads, max_group_threads}; }

  Handle* buffer(std::size_t length, std::size_t options) { return owned(Buffer::create(*this, length, options)); }
  Handle* buffer_without_copy(void* bytes, std::size_t length, std::size_t options, const void* deallocator) {
    return owned(Buffer::wrap(*this, bytes, length, options, deallocator));
  }

  Handle* default_queue() { return queue(64); }
  Handle* queue(std::size_t capacity) {
    if (!check(capacity > 0, Rule::invalid_argument, "the queue has room for nothing")) return nullptr;
    return owned(std::make_shared<CommandQueue>(*this, capacity));
  }
  Handle* fence() { return owned(std::make_shared<Fence>(*this)); }
  Handle* event() { return owned(std::make_shared<Event>(*this, false)); }
  Handle* shared_event() { return owned(std::make_shared<Event>(*this, true)); }

  Handle* library_from_source(const String& source, const CompileOptions* options, Handle** error) {
    return compile_library(*this, source.text, options, error);
  }
  Handle* library_from_data(const DispatchData& data, Handle** error) { return load_library(*this, data.bytes, error); }

  Handle* pipeline(const Function& function, Handle** error) { return reflected_pipeline(function, 0, nullptr, error); }
  Handle* reflected_pipeline(const Function& function, std::size_t options, Handle** reflection, Handle** error) {
    return function.check_belongs_to(*this) ? new_pipeline(function, options, reflection, error) : nullptr;
  }

  static const Class& type() {
    static const Class& type = define_class(
        "MTLDevice", Lifetime::singleton,
        {method<&Device::name>("name"),
         method<&Device::registry_id_>("registryID"),
         method<&Device::is_low_power>("isLowPower", is_macos),
         method<&Device::has_unified_memory>("hasUnifiedMemory"),
         method<&Device::supports_family>("supportsFamily:"),
         method<&working_set_size>("recommendedMaxWorkingSetSize"),
         method<&max_buffer_length>("maxBufferLength"),
         method<&max_group_size>("maxThreadsPerThreadgroup"),
         method<&constant<max_threadgroup_memory>>("maxThreadgroupMemoryLength"),
         method<&Device::buffer>("newBufferWithLength:options:"),
         method<&Device::buffer_without_copy>("newBufferWithBytesNoCopy:length:options:deallocator:"),
         method<&Device::default_queue>("newCommandQueue"),
         method<&Device::queue>("newCommandQueueWithMaxCommandBufferCount:"),
         method<&Device::fence>("newFence"),
         method<&Device::event>("newEvent"),
         method<&Device::shared_event>("newSharedEvent"),
         method<&Device::library_from_source>("newLibraryWithSource:options:error:"),
         method<&Device::library_from_data>("newLibraryWithData:error:"),
         method<&Device::pipeline>("newComputePipelineStateWithFunction:error:"),
         method<&Device::reflected_pipeline>("newComputePipelineStateWithFunction:options:reflection:error:")});
    return type;
  }

  std::uint64_t registry_id_;
};

/// The last is the default one.
std::vector<std::shared_ptr<Object>> present_devices() {
  const Settings current = settings();
  const auto device = [&](bool is_discrete) {
    auto& made = immortal<std::map<Gpu::Model, std::shared_ptr<Device>>>();
    const Gpu::Model model{current.pose, is_discrete, current.gpu_too_old};
    std::shared_ptr<Device>& entry = made[model];
    if (!entry) entry = std::make_shared<Device>(model, 0x1'0000'0000 + made.size());
    return entry;
  };
  if (current.no_devices) return {};
  if (current.pose == Pose::discrete_mac) return {device(false), device(true)};
  return {device(false)};
}

}  // namespace

bool GpuObject::check_belongs_to(const Gpu& user) const {
  return check(&gpu == &user, Rule::invalid_argument, "the {} belongs to another device", class_name());
}

extern "C" Handle* MTLCreateSystemDefaultDevice() {
  const Lock lock;
  const auto devices = present_devices();
  return devices.empty() ? nullptr : owned(devices.back());
}

extern "C" Handle* MTLCopyAllDevices() {
  if (!is_macos()) return nullptr;
  const Lock lock;
  const auto devices = std::make_shared<Array>();
  devices->elements = present_devices();
  return owned(devices);
}

// metal-cpp refers to these two whether or not they are called.
extern "C" Handle* MTLCopyAllDevicesWithObserver(Handle** /*observer*/, const void* /*handler*/) {
  report(Rule::unknown_selector, "MTLCopyAllDevicesWithObserver is not emulated");
  return nullptr;
}

extern "C" void MTLRemoveDeviceObserver(Handle* /*observer*/) {
  report(Rule::unknown_selector, "MTLRemoveDeviceObserver is not emulated");
}

}  // namespace anymetal::metal_emulator
