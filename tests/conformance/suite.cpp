#include "conformance/suite.h"

#include <map>
#include <sstream>

#include "conformance/forwarding_backend.h"
#include "runtime/command_sink.h"

namespace anymetal::testing {
namespace {

class AlignedTransfers final : public ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;

  bool can_transfer(const backend::Command& command) const override {
    const auto* fill = std::get_if<backend::Fill>(&command.action);
    const auto is_aligned = [](const backend::Binding& binding) { return (binding.offset | binding.size) % 4 == 0; };
    return (fill == nullptr || fill->period() == 1) && std::ranges::all_of(command.bindings, is_aligned) &&
           ForwardingBackend::can_transfer(command);
  }
};

}  // namespace

const std::vector<Modes>& pairwise_modes() {
  using enum Storage;
  using enum Hazards;
  using enum DispatchMode;
  using enum References;
  static const std::vector<Modes> all{
      {Private, Ranges, Concurrent, Unretained, false, false, false},
      {Private, Buffers, Serial, Retained, true, true, true},
      {Private, Manual, Concurrent, Retained, false, true, false},
      {Shared, Ranges, Serial, Retained, false, false, true},
      {Shared, Buffers, Concurrent, Unretained, true, true, false},
      {Shared, Manual, Concurrent, Unretained, true, false, true},
      {Managed, Ranges, Concurrent, Unretained, true, true, true},
      {Managed, Buffers, Concurrent, Retained, false, false, false},
      {Managed, Manual, Serial, Unretained, true, false, false},
  };
  return all;
}

std::vector<Setup> all_setups() {
  std::vector<Setup> setups;
  for (const std::string& backend : tested_backends()) {
    for (const Modes& modes : pairwise_modes()) setups.push_back({backend, modes});
  }
  return setups;
}

std::ostream& operator<<(std::ostream& out, const Setup& setup) {
  return out << setup.backend << '_' << runtime::name_of(setup.modes.storage) << '_'
             << runtime::hazards_names.at(static_cast<std::size_t>(setup.modes.hazards));
}

std::ostream& operator<<(std::ostream& out, Route route) {
  constexpr std::array names{"stream", "one-shot", "reusable", "slots", "queue", "queue with slots"};
  return out << names.at(static_cast<std::size_t>(route));
}

Device Conformance::open_another(DeviceOptions extra) const {
  extra.storage = modes().storage;
  extra.dispatch = modes().dispatch;
  extra.hazards = modes().hazards;
  extra.references = modes().references;
  extra.check = extra.check.value_or(modes().check);
  extra.shuffle = modes().shuffles ? 1 : 0;
  extra.threads = extra.threads.value_or(2);
  return open_wrapped(GetParam().backend, extra, [&](auto real) -> std::unique_ptr<backend::Backend> {
    if (modes().aligned_transfers) return std::make_unique<AlignedTransfers>(std::move(real));
    return real;
  });
}

void Conformance::SetUp() {
  static std::map<std::string, Device> devices;
  const std::string name = ::testing::PrintToString(GetParam());
  try {
    if (!devices.contains(name)) devices.emplace(name, open_another({}));
  } catch (const DeviceError& error) {
    ASSERT_FALSE(gpu_is_required()) << error.what();
    GTEST_SKIP() << error.what();
  }
  device_ = devices.at(name);
  device().reset_counters();
}

void Conformance::TearDown() {
  if (!device_) return;
  device().synchronize(patience);
  EXPECT_EQ(counter("active_bytes"), 0);
}

bool Conformance::has_managed() const {
  return device().state().backend().memory_traits().has_managed;
}

void Conformance::order(const Encoder& encoder) const {
  if (modes().hazards == Hazards::Manual) encoder.barrier();
}

void Conformance::submit_by(Route route, const std::vector<Buffer>& buffers, const Encode& encode) const {
  const Stream stream = device().stream();
  if (route == Route::Stream) {
    order(stream);
    encode(stream, buffers);
    return order(stream);
  }
  const bool is_one_shot = route == Route::OneShot || route == Route::Queue;
  const CommandBuffer commands(device(), is_one_shot ? CommandBuffer::Mode::OneShot : CommandBuffer::Mode::Reusable);
  const BindingTable table = route == Route::Slots || route == Route::QueueSlots ? buffers : BindingTable{};
  std::vector<Buffer> recorded = buffers;
  for (std::size_t i = 0; i < table.size(); ++i) recorded[i] = commands.slot(table[i].size());
  encode(commands, recorded);
  if (route == Route::Queue || route == Route::QueueSlots) return Queue(device()).submit(commands, {}, table);
  stream.submit(commands, table);
}

void encode_failure(const Encoder& encoder, const Buffer& target) {
  const std::array<runtime::NativeOperand, 1> operands{{{target, Access::ReadWrite}}};
  runtime::encode_native(encoder, operands, {[](const auto& /*context*/) { throw DeviceError("planted"); }});
}

}  // namespace anymetal::testing

#ifdef __SANITIZE_ADDRESS__
// GCC 12 guesses the bounds of a loaded kernel's thread-local block from its address, and its leak check crashes where
// the guess is wrong. The blocks come from malloc, and are checked all the same.
extern "C" const char* __asan_default_options() {
  return "intercept_tls_get_addr=0";
}
#endif
