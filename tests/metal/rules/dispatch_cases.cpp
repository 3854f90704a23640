// The rules about a dispatch's arguments and its grid.
#include <array>
#include <cstdint>

#include "cases.h"
#include "harness.h"

namespace anymetal::metal_emulator::rules {
namespace {

constexpr std::array<std::byte, 4097> zeros{};

/// Runs one thread of the kernel, with what `bind` sets.
void run_kernel(const char* kernel, const std::function<void(Compute*)>& bind) {
  run_compute([&](Compute* encoder) {
    encoder->setComputePipelineState(make_pipeline(kernel));
    bind(encoder);
    dispatch_one_thread(encoder);
  });
}

void read_padded(std::size_t length, std::size_t offset) {
  run_kernel("read_padded", [&](Compute* encoder) {
    encoder->setBuffer(make_buffer(length), offset, 0);
    encoder->setBuffer(make_buffer(4), 0, 1);
  });
}

/// `lengths` are for the first slots. The kernel has 1024 bytes of its own, and a parameter in slot 0 only.
void use_threadgroup_memory(const std::vector<std::size_t>& lengths) {
  run_kernel("use_threadgroup_memory", [&](Compute* encoder) {
    encoder->setBuffer(make_buffer(4), 0, 0);
    for (std::size_t slot = 0; slot < lengths.size(); ++slot) encoder->setThreadgroupMemoryLength(lengths[slot], slot);
  });
}

void store_through_link(Compute* encoder, MTL::Buffer* target, std::size_t offset) {
  const std::uint64_t address = target->gpuAddress() + offset;
  encoder->setComputePipelineState(make_pipeline("store_through_link"));
  encoder->setBytes(&address, sizeof(address), 0);
  dispatch_one_thread(encoder);
}

void run_with_pipeline(const std::function<void(Compute*)>& dispatch) {
  run_compute([&](Compute* encoder) {
    encoder->setComputePipelineState(make_pipeline("do_nothing"));
    dispatch(encoder);
  });
}

void run_groups(MTL::Size groups, MTL::Size group) {
  run_with_pipeline([&](Compute* encoder) { encoder->dispatchThreadgroups(groups, group); });
}

void run_threads(MTL::Size threads, MTL::Size group) {
  run_with_pipeline([&](Compute* encoder) { encoder->dispatchThreads(threads, group); });
}

/// The counts are zero, which only an indirect dispatch may have.
void run_indirect(std::size_t offset, MTL::Size group) {
  run_with_pipeline([&](Compute* encoder) { encoder->dispatchThreadgroups(make_buffer(16), offset, group); });
}

}  // namespace

std::vector<Case> binding_cases() {
  return {
      {Rule::slot_out_of_range, "Buffer",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setBuffer(make_buffer(4), 0, broken ? 31 : 30); });
       }},
      {Rule::slot_out_of_range, "Bytes",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setBytes(zeros.data(), 4, broken ? 31 : 30); });
       }},
      {Rule::slot_out_of_range, "ThreadgroupMemory",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setThreadgroupMemoryLength(16, broken ? 31 : 30); });
       }},

      {Rule::inline_bytes_too_long, "SetBytes",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setBytes(zeros.data(), broken ? 4097 : 4096, 0); });
       }},
      {Rule::invalid_argument, "NullBytes",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setBytes(broken ? nullptr : zeros.data(), 4, 0); });
       }},
      {Rule::out_of_bounds, "BindingOffset",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setBuffer(make_buffer(16), broken ? 16 : 15, 0); });
       }},

      {Rule::misaligned_argument, "Struct", [](bool broken) { read_padded(64, broken ? 8 : 16); }},
      {Rule::misaligned_argument, "ConstantOnADiscreteMac",
       [](bool broken) {
         change(&Settings::pose, Pose::discrete_mac);
         read_padded(512, broken ? 128 : 256);
       }},

      {Rule::argument_too_short, "TailPadding", [](bool broken) { read_padded(broken ? 31 : 32, 0); }},
      {Rule::argument_too_short, "AfterTheOffset", [](bool broken) { read_padded(48, broken ? 32 : 16); }},
      {Rule::argument_too_short, "InlineBytes",
       [](bool broken) {
         run_kernel("read_padded", [&](Compute* encoder) {
           encoder->setBytes(zeros.data(), broken ? 31 : 32, 0);
           encoder->setBuffer(make_buffer(4), 0, 1);
         });
       }},

      {Rule::unbound_argument, "OnlyIfAlwaysUsed",
       [](bool broken) {
         run_kernel(broken ? "copy_word" : "clear_if",
                    [](Compute* encoder) { encoder->setBuffer(make_buffer(4), 0, 0); });
       }},
      {Rule::unbound_argument, "AnyUnderValidation",
       [](bool broken) {
         change(&Settings::validates, broken);
         run_kernel("clear_if", [](Compute* encoder) { encoder->setBuffer(make_buffer(4), 0, 0); });
       }},
      {Rule::unbound_argument, "ClearedByNil",
       [](bool broken) {
         run_kernel("copy_word", [&](Compute* encoder) {
           encoder->setBuffer(make_buffer(4), 0, 0);
           encoder->setBuffer(make_buffer(4), 0, 1);
           encoder->setBuffer(nullptr, 0, broken ? 1 : 2);
         });
       }},
      {Rule::unbound_argument, "ThreadgroupMemory", [](bool broken) { use_threadgroup_memory({broken ? 0U : 16U}); }},

      {Rule::undeclared_resource, "LastWord",
       [](bool broken) {
         MTL::Buffer* target = make_buffer(16);
         run_compute([&](Compute* encoder) {
           encoder->useResource(broken ? make_buffer(16) : target, MTL::ResourceUsageWrite);
           store_through_link(encoder, target, 12);
         });
       }},
      {Rule::undeclared_resource, "InAnIntegerButNotInPadding",
       [](bool broken) {
         std::array<std::uint64_t, 2> words{};
         words.at(broken ? 0 : 1) = make_buffer(16)->gpuAddress();
         run_kernel("ignore_numbers", [&](Compute* encoder) { encoder->setBytes(words.data(), sizeof(words), 0); });
       }},
      {Rule::undeclared_resource, "DeclaredInAnotherEncoder",
       [](bool broken) {
         MTL::Buffer* target = make_buffer(4);
         MTL::CommandBuffer* commands = make_commands();
         encode_compute(commands, [&](Compute* encoder) { encoder->useResource(target, MTL::ResourceUsageWrite); });
         encode_compute(commands, [&](Compute* encoder) {
           if (!broken) encoder->useResource(target, MTL::ResourceUsageWrite);
           store_through_link(encoder, target, 0);
         });
         run(commands);
       }},

      {Rule::unaligned_threadgroup_memory, "Length",
       [](bool broken) {
         run_compute([&](Compute* encoder) { encoder->setThreadgroupMemoryLength(broken ? 8 : 16, 0); });
       }},
      {Rule::too_much_threadgroup_memory, "StaticAndDynamic",
       [](bool broken) {
         use_threadgroup_memory({device()->maxThreadgroupMemoryLength() - 1024 + (broken ? 16 : 0)});
       }},
      {Rule::too_much_threadgroup_memory, "UnusedSlot",
       [](bool broken) { use_threadgroup_memory({device()->maxThreadgroupMemoryLength() - 1024, broken ? 16U : 0U}); }},
  };
}

std::vector<Case> grid_cases() {
  return {
      {Rule::no_pipeline, "SetOnlyInAnEarlierEncoder",
       [](bool broken) {
         MTL::ComputePipelineState* pipeline = make_pipeline("do_nothing");
         MTL::CommandBuffer* commands = make_commands();
         encode_compute(commands, [&](Compute* encoder) { encoder->setComputePipelineState(pipeline); });
         encode_compute(commands, [&](Compute* encoder) {
           if (!broken) encoder->setComputePipelineState(pipeline);
           dispatch_one_thread(encoder);
         });
         run(commands);
       }},

      {Rule::empty_dispatch, "Groups", [](bool broken) { run_groups({broken ? 0U : 1U, 1, 1}, one); }},
      {Rule::empty_dispatch, "Threads", [](bool broken) { run_threads({1, broken ? 0U : 1U, 1}, one); }},
      {Rule::empty_dispatch, "GroupSize", [](bool broken) { run_groups(one, {1, 1, broken ? 0U : 1U}); }},
      {Rule::empty_dispatch, "IndirectGroupSize", [](bool broken) { run_indirect(0, {broken ? 0U : 1U, 1, 1}); }},

      {Rule::too_many_threads, "PipelinesOwnLimit",
       [](bool broken) {
         const std::size_t limit = make_pipeline("do_nothing")->maxTotalThreadsPerThreadgroup();
         run_groups(one, {limit + (broken ? 1 : 0), 1, 1});
       }},
      {Rule::too_many_threads, "ProductOfTheAxes",
       [](bool broken) {
         change(&Settings::thread_limit, broken ? 95 : 96);
         run_threads(one, {8, 4, 3});
       }},
      {Rule::too_many_threads, "Indirect",
       [](bool broken) {
         change(&Settings::thread_limit, 96);
         run_indirect(0, {broken ? 97U : 96U, 1, 1});
       }},
      {Rule::invalid_argument, "GridBeyond32Bits",
       [](bool broken) {
         // It is never committed, since it would take too long.
         encode_compute(make_commands(), [&](Compute* encoder) {
           encoder->setComputePipelineState(make_pipeline("do_nothing"));
           encoder->dispatchThreads({std::size_t{UINT32_MAX} + (broken ? 1 : 0), 1, 1}, one);
         });
       }},

      {Rule::nonuniform_groups, "OnlyOnAnOldGpu",
       [](bool broken) {
         change(&Settings::gpu_too_old, broken);
         run_threads({3, 1, 1}, {2, 1, 1});
       }},
      {Rule::nonuniform_groups, "OnlyDispatchThreads",
       [](bool broken) {
         change(&Settings::gpu_too_old, true);
         broken ? run_threads(one, one) : run_groups(one, one);
       }},

      {Rule::unaligned_indirect_offset, "Counts", [](bool broken) { run_indirect(broken ? 2 : 4, one); }},
      {Rule::out_of_bounds, "IndirectCounts", [](bool broken) { run_indirect(broken ? 8 : 4, one); }},
  };
}

}  // namespace anymetal::metal_emulator::rules
