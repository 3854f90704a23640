#include <atomic>
#include <future>

#include "anymetal/llm.h"
#include "conformance/faulty_backend.h"
#include "support/each_device.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace anymetal::testing {
namespace {

using Tokens = std::vector<llm::Token>;

class Serving : public EachDevice {
 protected:
  Serving() { write_tiny_model(folder_.path()); }

  llm::Model load(const Device& on) const { return llm::Model::load(folder_.path(), on); }

 private:
  ScratchFolder folder_;
};
ANYMETAL_ON_EACH_DEVICE(Serving);

/// Two turns that use every kind of pass. The first error is thrown only at the end: a server might carry on with the
/// context, so each call that does return must be right all the same.
void converse(const llm::Context& context, const llm::Model& healthy) {
  const llm::Context twin(healthy, {.capacity = 32});
  std::exception_ptr first_error;
  const auto attempt = [&](const auto& call) {
    const std::int64_t length = context.length();
    try {
      call();
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
      EXPECT_EQ(context.length(), length);
    }
  };
  const auto append = [&](const Tokens& tokens) {
    attempt([&] {
      context.append(tokens);
      twin.append(tokens);
    });
  };
  const auto next = [&] {
    const llm::Token token = context.next();
    EXPECT_EQ(token, twin.next());
  };
  for (const Tokens& turn : {Tokens{1, 2, 3, 4, 5}, Tokens{6, 7}}) {
    append(turn);
    append({8, 9});
    append({10});
    for (int i = 0; i < 3; ++i) attempt(next);
    attempt([&] {
      const std::vector<float> logits = context.logits();
      EXPECT_THAT(logits, ::testing::Pointwise(::testing::FloatNear(1e-2F), twin.logits()));
    });
  }
  context.reset();
  twin.reset();
  attempt([&] { context.model().device().synchronize(); });
  append({3});
  if (context.length() > 0) attempt(next);
  if (first_error) std::rethrow_exception(first_error);
}

TEST_P(Serving, AFaultAnywhereGivesAnErrorAndNeverAWrongToken) {
  const llm::Model healthy = load(device());
  for (const bool run_ahead : {false, true}) {
    for (const Fault fault : all_faults) {
      const int places = sweep(fault, GetParam(), device().options(), [&](const Device& faulty) {
        converse(llm::Context(load(faulty), {.capacity = 32, .prefill_chunk = 3, .run_ahead = run_ahead}), healthy);
      });
      if (HasFailure()) return;
      // Llama needs no compiler on the CPU.
      if (fault != Fault::Compile || GetParam() != "cpu") {
        EXPECT_GT(places, 0) << fault;
      }
      RecordProperty(fmt::format("{}_{}", ::testing::PrintToString(fault), run_ahead), places);
    }
  }
}

TEST_P(Serving, AFaultThatAnotherThreadReportsGivesNoWrongToken) {
  const llm::Model healthy = load(device());
  const int places = sweep(Fault::Submission, GetParam(), device().options(), [&](const Device& faulty) {
    const llm::Context context(load(faulty), {.capacity = 32, .prefill_chunk = 1});
    std::atomic<bool> is_done = false;
    std::future<void> bystander = std::async(std::launch::async, [&] {
      while (!is_done) faulty.synchronize();
    });
    std::future<void> conversation = std::async(std::launch::async, [&] { converse(context, healthy); });
    conversation.wait();
    is_done = true;
    bystander.get();
    conversation.get();
  });
  EXPECT_GT(places, 0);
}

TEST_P(Serving, EveryPromptLengthStaysWithinTheCachesBounds) {
  // The emulator would take hours over the long ones.
  const std::size_t longest = device().info().description.starts_with("Metal emulator") ? 70 : 2000;
  constexpr std::size_t spare = 1 << 20;
  const Device bounded = Device::open(GetParam(), {.spare_memory = spare});
  const auto counter = [&](const char* name) { return bounded.counters().at(name); };
  {
    const llm::Context context(load(bounded), {.capacity = 2048});
    for (std::size_t length = 1; length <= longest; ++length) {
      context.reset();
      context.append(Tokens(length, static_cast<llm::Token>(length % 64)));
      context.next();
      ASSERT_LE(counter("active_bytes") + counter("cached_bytes"), counter("peak_bytes") + 2 * spare) << length;
    }
    EXPECT_LE(counter("peak_bytes"), 4 << 20);
    EXPECT_LE(counter("compiles") + counter("disk_cache_hits"), 64);
  }
  bounded.synchronize();
  bounded.trim();
  EXPECT_EQ(counter("active_bytes") + counter("cached_bytes") + counter("staging_bytes"), 0);
}

}  // namespace
}  // namespace anymetal::testing
