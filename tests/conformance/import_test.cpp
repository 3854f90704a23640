#include <unistd.h>

#include <atomic>
#include <fstream>

#include "conformance/byte_patterns.h"

namespace anymetal::testing {
namespace {

class Imports : public Conformance {
 protected:
  /// The memory belongs to the fixture, so that it outlasts the releases.
  Buffer import_words(std::size_t first, std::size_t count, const ImportOptions& options = {}) {
    return device().import_host(&host[first], 4 * count, [this] { ++releases; }, options);
  }
  int releases_so_far() const {
    device().synchronize(patience);
    return releases;
  }

  Words host{0, 1, 2, 3, 4, 5, 6, 7};
  Bytes host_bytes = numbered_bytes(256);
  std::atomic<int> releases = 0;
};
INSTANTIATE_TEST_SUITE_P(On, Imports, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(Imports, CommandsWorkOnTheHostsOwnBytes) {
  const Buffer buffer = import_words(1, 2, {.label = "borrowed"});
  EXPECT_EQ(buffer.storage(), Storage::Shared);
  EXPECT_EQ(buffer.label(), "borrowed");
  device().stream().dispatch(test_kernel(device(), "set"), {buffer, 9}, {.threads = {2}});
  const Mapping mapping = buffer.map(MapAccess::Read);
  EXPECT_EQ(mapping.as<const std::uint32_t>().data(), &host[1]);
  EXPECT_EQ(host, (Words{0, 9, 9, 3, 4, 5, 6, 7}));
  EXPECT_EQ(counter("active_bytes") + counter("host_to_device_bytes") + counter("device_to_host_bytes"), 0);
}

TEST_P(Imports, MayStartAndEndAnywhere) {
  Bytes expected = host_bytes;
  std::size_t start = 1;
  for (const Route route : all_routes) {
    const Buffer buffer = device().import_host(&host_bytes[start], 13);
    submit_by(route, {buffer}, [&](const Encoder& encoder, const auto& b) {
      encoder.copy(b[0].range(0, 5), b[0].range(8, 5));
      order(encoder);
      encoder.fill(b[0].range(0, 3), std::uint16_t{0xfdfe});
    });
    std::copy_n(&expected[start], 5, &expected[start + 8]);
    std::ranges::copy(Bytes{0xfe, 0xfd, 0xfe}, &expected[start]);
    EXPECT_THAT([&] { device().stream().dispatch(test_kernel(device(), "set"), {buffer, 0}, {.threads = {1}}); },
                fails_with<ArgumentError>("multiple of 4"));
    start += 30;
  }
  device().synchronize(patience);
  EXPECT_EQ(host_bytes, expected);
}

TEST_P(Imports, OverlappingOnesShareHazards) {
  const Buffer low = import_words(0, 4);
  const Buffer high = import_words(2, 4);
  const Buffer result = device().allocate(16);
  std::uint32_t value = 10;
  for (const Route route : all_routes) {
    ++value;
    submit_by(route, {low, high, result}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "set"), {b[0], value}, {.threads = {4}});
      order(encoder);
      encoder.copy(b[1], b[2]);
      order(encoder);
      encoder.fill(b[0], 0);
    });
    EXPECT_EQ(download(high), (Words{0, 0, 4, 5})) << route;
    EXPECT_EQ(download(result), (Words{value, value, 4, 5})) << route;
  }
  EXPECT_THAT([&] { device().stream().copy(low, high); }, fails_with<ArgumentError>("overlaps"));
  const Mapping mapping = low.map(MapAccess::Read);
  EXPECT_THAT([&] { device().stream().fill(high, 0); }, fails_with<ArgumentError>("scoped mapping"));
}

TEST_P(Imports, OneOutlivesAnotherThatItOverlaps) {
  std::optional<Buffer> first = import_words(0, 4);
  const Buffer second = import_words(2, 4);
  first.reset();
  EXPECT_EQ(releases_so_far(), 1);
  device().stream().fill(second, 9U);
  EXPECT_EQ(download(second), Words(4, 9));
}

TEST_P(Imports, AFailedWriteIsRememberedForAsLongAsItsBytesAreImported) {
  const Buffer kept = import_words(2, 2);
  encode_failure(device().stream(), import_words(0, 6));
  EXPECT_THAT([&] { device().synchronize(patience); }, fails_with<DeviceError>("planted"));
  EXPECT_EQ(releases_so_far(), 1);
  EXPECT_THAT([&] { download(kept); }, fails_with<DeviceError>("planted"));
  EXPECT_EQ(download(import_words(0, 2)), (Words{0, 1}));
  EXPECT_EQ(download(import_words(4, 2)), (Words{4, 5}));
}

TEST_P(Imports, TheReleaseComesOnceAndTheMemoryCanBeImportedAgain) {
  for (int round = 0; round < 3; ++round) {
    std::optional<Buffer> part = import_words(0, 4).range(4, 4);
    device().stream().fill(*part, static_cast<std::uint32_t>(20 + round));
    EXPECT_EQ(releases_so_far(), round);
    part.reset();
    EXPECT_EQ(releases_so_far(), round + 1);
    EXPECT_EQ(host[1], 20 + round);
  }
  import_words(0, 0);
  EXPECT_EQ(releases_so_far(), 4);
}

TEST_P(Imports, TheReleaseWaitsForTheLastCommand) {
  const Buffer result = device().allocate(8);
  for (const Route route : all_routes) {
    host[0] = host[1] = 7;
    const auto spoil = [this] { host[0] = host[1] = 0; };
    submit_by(route, {device().import_host(host.data(), 8, spoil), result}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "slow_copy"), {b[0], b[1], slow_rounds / 4}, {.threads = {1}});
    });
    device().synchronize(patience);
    EXPECT_EQ(download(result)[0], 7) << route;
    EXPECT_EQ(host[0], 0) << route;
  }
}

TEST_P(Imports, HeldWorkAndRecordingsDelayTheRelease) {
  const Event gate;
  Queue(device()).fill(import_words(0, 1), 9U, {.wait = {gate.at(1)}});
  std::optional<CommandBuffer> recording(device());
  recording->fill(import_words(4, 1), 9U);
  EXPECT_THROW(device().synchronize(moment), TimeoutError);
  EXPECT_EQ(releases, 0);
  gate.signal(1);
  device().stream().submit(*recording);
  EXPECT_EQ(releases_so_far(), 1);
  recording.reset();
  EXPECT_EQ(releases_so_far(), 2);
  EXPECT_EQ(host, (Words{9, 1, 2, 3, 9, 5, 6, 7}));
}

TEST_P(Imports, ARefusedOneIsNeverReleased) {
  const auto count = [this] { ++releases; };
  EXPECT_THAT([&] { device().import_host(nullptr, 4, count); }, fails_with<ArgumentError>("null"));
  EXPECT_THAT([&] { device().import_host(host.data(), SIZE_MAX, count); }, fails_with<ArgumentError>("end of memory"));
  EXPECT_THAT([&] { import_words(0, 1, {.usage = Usage{}}); }, fails_with<ArgumentError>("usage"));
  const Buffer own = device().allocate(512);
  NativeHandle handle = own.export_native();
  EXPECT_THROW(device().import_native(handle, 513, count), ArgumentError);
  handle.kind = is_cpu() ? NativeHandle::Kind::CudaPointer : NativeHandle::Kind::HostPointer;
  EXPECT_THAT([&] { device().import_native(handle, 4, count); }, fails_with<ArgumentError>("pointers"));
  EXPECT_EQ(releases_so_far(), 0);
}

TEST_P(Imports, ExportedMemoryComesBackAsTheSameBytes) {
  const Buffer own = device().upload(Words{1, 2, 3, 4});
  NativeHandle handle = own.range(4, 12).export_native();
  using enum NativeHandle::Kind;
  EXPECT_EQ(handle.kind, is_cpu() ? HostPointer : is_metal() ? MetalBuffer : CudaPointer);
  EXPECT_EQ(handle.value + handle.offset, own.export_native().value + 4);
  handle.offset += 4;
  std::optional<Buffer> alias = device().import_native(handle, 8, [this] { ++releases; });
  EXPECT_EQ(alias->storage(), Storage::Private);
  EXPECT_EQ(download(*alias), (Words{3, 4}));
  std::uint32_t value = 10;
  for (const Route route : all_routes) {
    ++value;
    submit_by(route, {own, *alias}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "set"), {b[1], value}, {.threads = {2}});
      order(encoder);
      encoder.copy(b[0].range(8, 4), b[0].range(0, 4));
    });
    EXPECT_EQ(download(own), (Words{value, 2, value, value})) << route;
  }
  alias.reset();
  EXPECT_EQ(releases_so_far(), 1);
}

TEST_P(Imports, ExportingWaitsForPendingWork) {
  const Buffer target = import_words(0, 2);
  device().stream().dispatch(test_kernel(device(), "slow_copy"), {device().upload(Words{9, 9}), target, slow_rounds},
                             {.threads = {1}});
  const NativeHandle handle = target.export_native();
  if (!is_metal()) {
    EXPECT_EQ(handle.value, reinterpret_cast<std::uintptr_t>(host.data()));
  }
  EXPECT_EQ(host[0], 9);
}

TEST_P(Imports, AFileIsAReadOnlyBuffer) {
  const std::string path = ::testing::TempDir() + "anymetal_import_" + std::to_string(::getpid());
  const auto import_file_of = [&](const Words& words) {
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(words.data()), 4 * std::ssize(words));
    Buffer buffer = device().import_file(path);
    std::filesystem::remove(path);
    return buffer;
  };
  EXPECT_EQ(import_file_of({}).size(), 0);
  const Buffer file = import_file_of({5, 6, 7});
  EXPECT_EQ(file.allowed_access(), AllowedAccess::Read);
  for (const Route route : all_routes) {
    const Buffer result = device().upload(Words(4));
    submit_by(route, {file, result}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "mix_into"), {b[0], b[1].range(0, 12), 1}, {.threads = {3}});
      encoder.copy(b[0].range(8, 4), b[1].range(12, 4));
    });
    EXPECT_EQ(download(result), (Words{6, 7, 8, 7})) << route;
  }
  EXPECT_THAT([&] { device().stream().fill(file, 0); }, fails_with<ArgumentError>("read-only", path));
  EXPECT_THAT([&] { device().import_file(path); }, fails_with<ArgumentError>("cannot read", path));
}

}  // namespace
}  // namespace anymetal::testing
