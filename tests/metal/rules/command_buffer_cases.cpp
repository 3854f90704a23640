// The rules about the states of command buffers and encoders.
#include "cases.h"
#include "harness.h"

namespace anymetal::metal_emulator::rules {
namespace {

using Action = std::function<void(MTL::CommandBuffer*)>;

void act_around_commit(bool after, const Action& action) {
  MTL::CommandBuffer* commands = make_commands();
  if (!after) action(commands);
  commands->commit();
  if (after) action(commands);
}

void act_around_end_encoding(bool before, const Action& action) {
  MTL::CommandBuffer* commands = make_commands();
  Compute* encoder = commands->computeCommandEncoder();
  if (before) action(commands);
  encoder->endEncoding();
  if (!before) action(commands);
}

template <class Encoder, class Use>
void use_around_end_encoding(bool after, Encoder* encoder, const Use& use) {
  if (!after) use(encoder);
  encoder->endEncoding();
  if (after) use(encoder);
}

/// The objects that `encode` makes lose their last owner before the commands run, or else after.
void run_unretained(bool release_early, const Action& encode) {
  MTL::CommandBuffer* commands = make_queue()->commandBufferWithUnretainedReferences();
  {
    const Pool pool;
    encode(commands);
    if (!release_early) run(commands);
  }
  if (release_early) run(commands);
}

void add_compute_encoder(MTL::CommandBuffer* commands) {
  commands->computeCommandEncoder()->endEncoding();
}

void add_blit_encoder(MTL::CommandBuffer* commands) {
  commands->blitCommandEncoder()->endEncoding();
}

void add_signal(MTL::CommandBuffer* commands) {
  commands->encodeSignalEvent(make_event(), 1);
}

void add_wait(MTL::CommandBuffer* commands) {
  commands->encodeWait(make_event(), 0);
}

void add_handler(MTL::CommandBuffer* commands) {
  commands->addCompletedHandler(^(MTL::CommandBuffer*){
  });
}

}  // namespace

std::vector<Case> command_buffer_cases() {
  return {
      {Rule::changed_after_commit, "Commit",
       [](bool broken) {
         MTL::CommandBuffer* commands = make_commands();
         commands->commit();
         if (broken) commands->commit();
       }},
      {Rule::changed_after_commit, "Compute", [](bool broken) { act_around_commit(broken, add_compute_encoder); }},
      {Rule::changed_after_commit, "Blit", [](bool broken) { act_around_commit(broken, add_blit_encoder); }},
      {Rule::changed_after_commit, "Signal", [](bool broken) { act_around_commit(broken, add_signal); }},
      {Rule::changed_after_commit, "Wait", [](bool broken) { act_around_commit(broken, add_wait); }},
      {Rule::changed_after_commit, "Handler", [](bool broken) { act_around_commit(broken, add_handler); }},

      {Rule::encoder_still_open, "Commit",
       [](bool broken) { act_around_end_encoding(broken, &MTL::CommandBuffer::commit); }},
      {Rule::encoder_still_open, "Compute", [](bool broken) { act_around_end_encoding(broken, add_compute_encoder); }},
      {Rule::encoder_still_open, "Blit", [](bool broken) { act_around_end_encoding(broken, add_blit_encoder); }},
      {Rule::encoder_still_open, "Signal", [](bool broken) { act_around_end_encoding(broken, add_signal); }},
      {Rule::encoder_still_open, "Wait", [](bool broken) { act_around_end_encoding(broken, add_wait); }},

      {Rule::encoder_never_ended, "Compute",
       [](bool broken) {
         Compute* encoder = make_commands()->computeCommandEncoder();
         if (!broken) encoder->endEncoding();
       }},
      {Rule::encoder_never_ended, "Blit",
       [](bool broken) {
         Blit* blit = make_commands()->blitCommandEncoder();
         if (!broken) blit->endEncoding();
       }},

      {Rule::encoder_already_ended, "EndEncoding",
       [](bool broken) {
         Blit* blit = make_commands()->blitCommandEncoder();
         blit->endEncoding();
         if (broken) blit->endEncoding();
       }},
      {Rule::encoder_already_ended, "Fill",
       [](bool broken) {
         use_around_end_encoding(broken, make_commands()->blitCommandEncoder(),
                                 [](Blit* blit) { blit->fillBuffer(make_buffer(4), {0, 4}, 1); });
       }},
      {Rule::encoder_already_ended, "SetBuffer",
       [](bool broken) {
         use_around_end_encoding(broken, make_commands()->computeCommandEncoder(),
                                 [](Compute* encoder) { encoder->setBuffer(make_buffer(4), 0, 0); });
       }},
      {Rule::encoder_already_ended, "Barrier",
       [](bool broken) {
         use_around_end_encoding(broken, make_commands()->computeCommandEncoder(),
                                 [](Compute* encoder) { encoder->memoryBarrier(MTL::BarrierScopeBuffers); });
       }},
      {Rule::encoder_already_ended, "Dispatch",
       [](bool broken) {
         Compute* encoder = make_commands()->computeCommandEncoder();
         encoder->setComputePipelineState(make_pipeline("do_nothing"));
         use_around_end_encoding(broken, encoder, dispatch_one_thread);
       }},

      {Rule::wait_before_commit, "WaitUntilCompleted",
       [](bool broken) { act_around_commit(!broken, &MTL::CommandBuffer::waitUntilCompleted); }},

      {Rule::fence_wait_after_update, "OnlyInThatOrder",
       [](bool broken) {
         MTL::Fence* fence = make_fence();
         run_compute([&](Compute* encoder) {
           if (!broken) encoder->waitForFence(fence);
           encoder->updateFence(fence);
           if (broken) encoder->waitForFence(fence);
         });
       }},
      {Rule::fence_wait_after_update, "OnlyTheSameFence",
       [](bool broken) {
         MTL::Fence* fence = make_fence();
         run_blit([&](Blit* blit) {
           blit->updateFence(fence);
           blit->waitForFence(broken ? fence : make_fence());
         });
       }},

      {Rule::unretained_object_died, "Buffer",
       [](bool broken) {
         run_unretained(broken, [](MTL::CommandBuffer* commands) { encode_fill(commands, make_buffer(4), 1); });
       }},
      {Rule::unretained_object_died, "Pipeline",
       [](bool broken) {
         MTL::Buffer* log = make_buffer(4);
         run_unretained(broken, [&](MTL::CommandBuffer* commands) {
           encode_compute(commands, [&](Compute* encoder) { append_digit(encoder, log, 1); });
         });
       }},
      {Rule::unretained_object_died, "Fence",
       [](bool broken) {
         run_unretained(broken, [](MTL::CommandBuffer* commands) {
           encode_blit(commands, [](Blit* blit) { blit->updateFence(make_fence()); });
         });
       }},
      {Rule::unretained_object_died, "SignalledEvent", [](bool broken) { run_unretained(broken, add_signal); }},
      {Rule::unretained_object_died, "AwaitedEvent", [](bool broken) { run_unretained(broken, add_wait); }},
  };
}

}  // namespace anymetal::metal_emulator::rules
