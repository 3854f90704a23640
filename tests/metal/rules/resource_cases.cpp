// The rules about objects, buffers and blits.
#include <cstdint>
#include <optional>
#include <thread>

#include "cases.h"
#include "harness.h"

namespace anymetal::metal_emulator::rules {
namespace {

/// The Mac with two GPUs has one that is not the default.
MTL::Device* other_device() {
  return MTL::CopyAllDevices()->autorelease()->object<MTL::Device>(0);
}

void run_copy(MTL::Buffer* source, std::size_t from, MTL::Buffer* target, std::size_t to, std::size_t size) {
  run_blit([&](Blit* blit) { blit->copyFromBuffer(source, from, target, to, size); });
}

void run_copy(std::size_t from, std::size_t to, std::size_t size) {
  run_copy(make_buffer(16), from, make_buffer(16), to, size);
}

void run_fill(NS::Range range) {
  run_blit([&](Blit* blit) { blit->fillBuffer(make_buffer(16), range, 1); });
}

MTL::Buffer* managed_buffer_written_by_cpu(bool announced) {
  MTL::Buffer* buffer = make_buffer(12, managed);
  words(buffer)[0] = 1;
  if (announced) buffer->didModifyRange({0, 4});
  return buffer;
}

}  // namespace

std::vector<Case> object_cases() {
  return {
      {Rule::unknown_selector, "NotEmulated",
       [](bool broken) { broken ? void(make_buffer(4)->heap()) : void(make_buffer(4)->device()); }},
      {Rule::unknown_selector, "NewerThanTheSystem",
       [](bool broken) {
         change(&Settings::pose, broken ? Pose::discrete_mac : Pose::apple_silicon);
         make<MTL::CompileOptions>()->setMathMode(MTL::MathModeSafe);
       }},
      {Rule::unknown_selector, "OnlyOnMacOS",
       [](bool broken) {
         change(&Settings::pose, broken ? Pose::ios : Pose::apple_silicon);
         device()->isLowPower();
       }},

      {Rule::invalid_argument, "Nil",
       [](bool broken) { run_blit([&](Blit* blit) { blit->updateFence(broken ? nullptr : make_fence()); }); }},
      {Rule::invalid_argument, "WrongClass",
       [](bool broken) {
         auto* fence = broken ? reinterpret_cast<MTL::Fence*>(make_event()) : make_fence();
         run_blit([&](Blit* blit) { blit->updateFence(fence); });
       }},
      {Rule::invalid_argument, "BufferOfAnotherDevice",
       [](bool broken) {
         change(&Settings::pose, Pose::discrete_mac);
         fill_on_gpu((broken ? other_device() : device())->newBuffer(4, shared)->autorelease(), 1);
       }},
      {Rule::invalid_argument, "UnsharedEventOfAnotherDevice",
       [](bool broken) {
         change(&Settings::pose, Pose::discrete_mac);
         MTL::Event* event = broken ? other_device()->newEvent() : other_device()->newSharedEvent();
         make_commands()->encodeSignalEvent(event->autorelease(), 1);
       }},
      {Rule::invalid_argument, "TrackedAndUntracked",
       [](bool broken) { make_buffer(4, MTL::ResourceHazardTrackingModeTracked | (broken ? untracked : 0)); }},
      {Rule::invalid_argument, "QueueWithNoRoom",
       [](bool broken) { device()->newCommandQueue(broken ? 0 : 1)->release(); }},

      {Rule::dead_object, "Receiver",
       [](bool broken) {
         MTL::Buffer* buffer = device()->newBuffer(4, shared);
         broken ? buffer->release() : void(buffer->autorelease());
         buffer->length();
       }},
      {Rule::dead_object, "Argument",
       [](bool broken) {
         MTL::Fence* fence = device()->newFence();
         broken ? fence->release() : void(fence->autorelease());
         run_blit([&](Blit* blit) { blit->updateFence(fence); });
       }},
      {Rule::dead_object, "OutlivesItsPool",
       [](bool broken) {
         std::optional<Pool> pool(std::in_place);
         MTL::CommandBuffer* commands = make_commands();
         if (broken) pool.reset();
         commands->status();
       }},

      {Rule::over_release, "Twice",
       [](bool broken) {
         MTL::Buffer* buffer = device()->newBuffer(4, shared);
         if (!broken) buffer->retain();
         buffer->release();
         buffer->release();
       }},
      {Rule::over_release, "Autoreleased",
       [](bool broken) {
         MTL::CommandBuffer* commands = make_commands();
         if (!broken) commands->retain();
         commands->release();
       }},
      {Rule::over_release, "DispatchData",
       [](bool broken) {
         dispatch_data_t data = dispatch_data_create("x", 1, nullptr, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
         dispatch_release(data);
         if (broken) dispatch_release(data);
       }},

      {Rule::no_autorelease_pool, "NewThread",
       [](bool broken) {
         std::thread([broken] {
           std::optional<Pool> pool;
           if (!broken) pool.emplace();
           device();  // Any other object would now be leaked.
         }).join();
       }},
  };
}

std::vector<Case> memory_cases() {
  return {
      {Rule::empty_buffer, "Allocated", [](bool broken) { make_buffer(broken ? 0 : 1); }},
      {Rule::empty_buffer, "NoCopy", [](bool broken) { wrap_memory(host_pages(), broken ? 0 : page_size()); }},

      {Rule::no_copy_not_page_sized, "Start",
       [](bool broken) { wrap_memory(host_pages() + page_size() / (broken ? 2 : 1), page_size()); }},
      {Rule::no_copy_not_page_sized, "Length",
       [](bool broken) { wrap_memory(host_pages(), page_size() / (broken ? 2 : 1)); }},

      {Rule::private_contents, "Contents",
       [](bool broken) { make_buffer(4, broken ? gpu_private : shared)->contents(); }},
      {Rule::private_contents, "NoCopy",
       [](bool broken) { wrap_memory(host_pages(), page_size(), broken ? gpu_private : shared); }},

      {Rule::managed_on_ios, "Allocated",
       [](bool broken) {
         change(&Settings::pose, broken ? Pose::ios : Pose::apple_silicon);
         make_buffer(4, managed);
       }},

      {Rule::not_managed, "DidModifyRange",
       [](bool broken) { make_buffer(4, broken ? shared : managed)->didModifyRange({0, 4}); }},
      {Rule::not_managed, "Synchronize", [](bool broken) { synchronize(make_buffer(4, broken ? shared : managed)); }},

      {Rule::missing_did_modify, "Copy",
       [](bool broken) { run_copy(managed_buffer_written_by_cpu(!broken), 0, make_buffer(4), 0, 4); }},
      {Rule::missing_did_modify, "OnlyTheBytesThatAreRead",
       [](bool broken) { run_copy(managed_buffer_written_by_cpu(false), broken ? 0 : 4, make_buffer(4), 0, 4); }},
      {Rule::missing_did_modify, "KernelArgument",
       [](bool broken) {
         run_compute([&](Compute* encoder) {
           encoder->setComputePipelineState(make_pipeline("copy_word"));
           encoder->setBuffer(managed_buffer_written_by_cpu(!broken), 0, 0);
           encoder->setBuffer(make_buffer(4), 0, 1);
           dispatch_one_thread(encoder);
         });
       }},
      {Rule::missing_did_modify, "IndirectCounts",
       [](bool broken) {
         run_compute([&](Compute* encoder) {
           encoder->setComputePipelineState(make_pipeline("do_nothing"));
           encoder->dispatchThreadgroups(managed_buffer_written_by_cpu(!broken), 0, one);
         });
       }},
      {Rule::missing_did_modify, "AnnouncedAfterCommit",
       [](bool broken) {
         const Pause pause;
         MTL::Buffer* source = managed_buffer_written_by_cpu(false);
         MTL::CommandBuffer* commands = make_commands();
         encode_blit(commands, [&](Blit* blit) { blit->copyFromBuffer(source, 0, make_buffer(4), 0, 4); });
         if (broken) commands->commit();
         source->didModifyRange({0, 4});
         if (!broken) commands->commit();
       }},

      {Rule::unsynchronized_writes, "UploadOverGpuWrites",
       [](bool broken) {
         MTL::Buffer* buffer = make_buffer(8, managed);
         run_blit([&](Blit* blit) { blit->fillBuffer(buffer, {0, 4}, 1); });
         if (!broken) synchronize(buffer);
         words(buffer)[1] = 2;
         buffer->didModifyRange({4, 4});
       }},
      {Rule::unsynchronized_writes, "UploadOfLessThanAll",
       [](bool broken) {
         MTL::Buffer* buffer = make_buffer(8, managed);
         fill_on_gpu(buffer, 1);
         buffer->didModifyRange({0, broken ? 7U : 8U});
       }},
      {Rule::unsynchronized_writes, "SynchronizeOverCpuWrites",
       [](bool broken) {
         MTL::Buffer* buffer = managed_buffer_written_by_cpu(!broken);
         run_blit([&](Blit* blit) { blit->fillBuffer(buffer, {4, 4}, 1); });
         synchronize(buffer);
       }},

      {Rule::out_of_bounds, "DidModifyRange",
       [](bool broken) { make_buffer(8, managed)->didModifyRange({4, broken ? 5U : 4U}); }},
      {Rule::out_of_bounds, "ArrayIndex",
       [](bool broken) { MTL::CopyAllDevices()->autorelease()->object(broken ? 1 : 0); }},
  };
}

std::vector<Case> blit_cases() {
  return {
      {Rule::out_of_bounds, "CopySource", [](bool broken) { run_copy(broken ? 12 : 8, 0, 8); }},
      {Rule::out_of_bounds, "CopyTarget", [](bool broken) { run_copy(0, broken ? 12 : 8, 8); }},
      {Rule::out_of_bounds, "Fill", [](bool broken) { run_fill({8, broken ? 12U : 8U}); }},
      {Rule::out_of_bounds, "EndWrapsAround", [](bool broken) { run_fill({8, broken ? SIZE_MAX - 3 : 8}); }},

      {Rule::unaligned_blit, "CopySource", [](bool broken) { run_copy(broken ? 2 : 4, 0, 4); }},
      {Rule::unaligned_blit, "CopyTarget", [](bool broken) { run_copy(0, broken ? 2 : 4, 4); }},
      {Rule::unaligned_blit, "CopySize", [](bool broken) { run_copy(0, 0, broken ? 2 : 4); }},
      {Rule::unaligned_blit, "FillStart", [](bool broken) { run_fill({broken ? 2U : 4U, 4}); }},
      {Rule::unaligned_blit, "FillSize", [](bool broken) { run_fill({0, broken ? 2U : 4U}); }},
      {Rule::unaligned_blit, "OnlyOnMacOS",
       [](bool broken) {
         change(&Settings::pose, broken ? Pose::discrete_mac : Pose::ios);
         run_copy(1, 2, 3);
       }},

      {Rule::empty_blit, "Copy", [](bool broken) { run_copy(0, 0, broken ? 0 : 4); }},
      {Rule::empty_blit, "Fill", [](bool broken) { run_fill({0, broken ? 0U : 4U}); }},

      {Rule::overlapping_copy, "Upward",
       [](bool broken) {
         MTL::Buffer* buffer = make_buffer(16);
         run_copy(buffer, 0, buffer, broken ? 4 : 8, 8);
       }},
      {Rule::overlapping_copy, "Downward",
       [](bool broken) {
         MTL::Buffer* buffer = make_buffer(16);
         run_copy(buffer, broken ? 4 : 8, buffer, 0, 8);
       }},
      {Rule::overlapping_copy, "TwoBuffersOnOnePage",
       [](bool broken) {
         MTL::Buffer* target = wrap_memory(host_pages() + (broken ? 0 : page_size()), page_size());
         run_copy(wrap_memory(host_pages(), page_size()), 0, target, 0, 4);
       }},
  };
}

}  // namespace anymetal::metal_emulator::rules
