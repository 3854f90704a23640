#include "conformance/random_program.h"

#include "conformance/forwarding_backend.h"

namespace anymetal::testing {
namespace {

using backend::Command;

ANYMETAL_CONFORMANCE_SUITE(RandomPrograms);

TEST_P(RandomPrograms, GiveTheBytesOfASerialRun) {
  const unsigned seeds = settings::number<unsigned>("ANYMETAL_TEST_SEEDS", 1).value_or(20);
  for (unsigned seed = 0; seed < seeds; ++seed)
    ASSERT_TRUE(RandomProgram(device(), seed, seed % 4 != 0).run()) << "seed " << seed;
}

enum class Edge : std::uint8_t { None, ReadAfterWrite, WriteAfterRead, WriteAfterWrite, Barrier, BetweenStreams };

/// Whether `kind` is the only reason why `later` follows `earlier`.
bool is_only(Edge kind, const Command& earlier, const Command& later) {
  bool found = false;
  for (const backend::Binding& first : earlier.bindings) {
    for (const backend::Binding& second : later.bindings) {
      const bool overlap = first.memory != nullptr && first.memory == second.memory &&
                           first.offset < second.offset + second.size && second.offset < first.offset + first.size;
      if (!overlap || (!first.writes && !second.writes)) continue;
      const Edge conflict = !second.writes ? Edge::ReadAfterWrite
                            : first.writes ? Edge::WriteAfterWrite
                                           : Edge::WriteAfterRead;
      if (conflict != kind) return false;
      found = true;
    }
  }
  return found;
}

std::vector<Command> without(Edge kind, std::span<const Command> commands) {
  std::vector<Command> kept(commands.begin(), commands.end());
  for (Command& later : kept) {
    std::erase_if(later.after, [&](std::uint32_t earlier) {
      return kind == Edge::Barrier || is_only(kind, commands[earlier], later);
    });
  }
  return kept;
}

/// A backend that ignores one kind of edge.
class Careless final : public ForwardingBackend {
 public:
  Careless(std::unique_ptr<backend::Backend> real, Edge ignored)
      : ForwardingBackend(std::move(real)), ignored_(ignored) {}

  std::unique_ptr<backend::Queue> create_queue() override {
    return std::make_unique<Queue>(ForwardingBackend::create_queue(), ignored_);
  }
  std::shared_ptr<backend::Executable> prepare(std::span<const Command> commands) override {
    return ForwardingBackend::prepare(without(ignored_, commands));
  }

 private:
  class Queue final : public backend::Queue {
   public:
    Queue(std::unique_ptr<backend::Queue> real, Edge ignored) : real_(std::move(real)), ignored_(ignored) {}

    void submit(std::span<Command> commands) override {
      std::vector<Command> kept = without(ignored_, commands);
      real_->submit(kept);
    }
    void wait_on_device(backend::Queue& other, std::uint64_t value, backend::Inherit inherit) override {
      if (ignored_ != Edge::BetweenStreams) real_->wait_on_device(*static_cast<Queue&>(other).real_, value, inherit);
    }

    bool is_immediate() const override { return real_->is_immediate(); }
    void submit(const std::shared_ptr<const backend::Executable>& executable) override { real_->submit(executable); }
    void submit_timed(Command command, backend::OnTimed on_timed) override {
      real_->submit_timed(std::move(command), std::move(on_timed));
    }
    void fail(backend::FailurePtr failure) override { real_->fail(std::move(failure)); }
    void signal(std::uint64_t value) override { real_->signal(value); }
    std::uint64_t completed() override { return real_->completed(); }
    bool wait(std::uint64_t value, const Deadline& deadline) override { return real_->wait(value, deadline); }
    const backend::FailureLog& failures() const override { return real_->failures(); }

   private:
    std::unique_ptr<backend::Queue> real_;
    Edge ignored_;
  };

  Edge ignored_;
};

bool all_match_without(Edge ignored, Hazards hazards, unsigned seeds) {
  const Device device = open_wrapped("cpu",
                                     {.storage = Storage::Private,
                                      .dispatch = DispatchMode::Concurrent,
                                      .hazards = hazards,
                                      .shuffle = 1,
                                      .threads = 1},
                                     [&](auto real) { return std::make_unique<Careless>(std::move(real), ignored); });
  for (unsigned seed = 0; seed < seeds; ++seed) {
    if (!RandomProgram(device, seed, false).run()) return false;
  }
  return true;
}

TEST(RandomProgramsOnAShuffledCpu, GoWrongWhenAnyOneKindOfEdgeIsIgnored) {
  EXPECT_TRUE(all_match_without(Edge::None, Hazards::Ranges, 20));
  EXPECT_TRUE(all_match_without(Edge::None, Hazards::Manual, 20));
  EXPECT_FALSE(all_match_without(Edge::ReadAfterWrite, Hazards::Ranges, 20));
  EXPECT_FALSE(all_match_without(Edge::WriteAfterRead, Hazards::Ranges, 20));
  EXPECT_FALSE(all_match_without(Edge::WriteAfterWrite, Hazards::Ranges, 20));
  EXPECT_FALSE(all_match_without(Edge::Barrier, Hazards::Manual, 20));
  // This one needs the host to run ahead of the device, which a busy machine can prevent for a while.
  EXPECT_FALSE(all_match_without(Edge::BetweenStreams, Hazards::Ranges, 500));
}

}  // namespace
}  // namespace anymetal::testing
