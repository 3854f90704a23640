#include "conformance/suite.h"

namespace anymetal::testing {
namespace {

using ::testing::Each;

TEST(Drivers, EveryListedDeviceOpensAndWorks) {
  std::vector<std::string> names;
  for (const BackendInfo& backend : list_backends()) {
    EXPECT_NE(backend.devices.empty(), backend.unavailable_reason.empty()) << backend.name;
    if (backend.devices.empty()) {
      EXPECT_THROW(Device::open(backend.name), DeviceError);
      continue;
    }
    EXPECT_EQ(Device::open(backend.name), Device::open(backend.devices[0].name));
    for (const DeviceInfo& listed : backend.devices) {
      const Device device = Device::open(listed.name);
      EXPECT_EQ(device.info().architecture, listed.architecture);
      Words seen(2);
      device.stream().download(device.upload(Words{3, 4}), seen);
      EXPECT_EQ(seen, (Words{3, 4}));
      names.push_back(device.info().name);
    }
  }
  EXPECT_THAT(names, ::testing::Contains("cpu"));
}

ANYMETAL_CONFORMANCE_SUITE(Buffers);

TEST_P(Buffers, TakeTheDevicesStorageUnlessTheyNameOne) {
  EXPECT_EQ(device().options().storage, modes().storage);
  EXPECT_EQ(device().allocate(4).storage(), modes().storage);
  EXPECT_EQ(device().upload(Words{1}).storage(), modes().storage);
  for (const Storage storage : {Storage::Private, Storage::Shared, Storage::Managed}) {
    const Buffer buffer = device().allocate(8, storage);
    EXPECT_EQ(buffer.storage(), storage == Storage::Managed && !has_managed() ? Storage::Shared : storage);
    EXPECT_EQ(buffer.device(), device());
    device().stream().upload(Words{1, 2}, buffer);
    device().stream().dispatch(test_kernel(device(), "set"), {buffer, 9}, {.threads = {1}});
    EXPECT_EQ(download(buffer), (Words{9, 2}));
  }
}

TEST_P(Buffers, PropertiesFollowTheStorageAndTheWaivers) {
  const auto properties = [&](const BufferOptions& options) { return device().allocate(4, options).properties(); };
  EXPECT_EQ(properties({.storage = Storage::Private}), (MemoryProperties{.device_local = true}));
  // Macs differ in whether their GPU has memory of its own.
  const bool is_unified = is_metal() ? properties({.storage = Storage::Shared}).device_local : is_cpu();
  EXPECT_EQ(properties({.storage = Storage::Shared}), (MemoryProperties{is_unified, true, true, true}));
  EXPECT_EQ(properties({.storage = Storage::Managed}), (MemoryProperties{true, true, true, true}));
  EXPECT_TRUE(properties({.storage = Storage::Shared, .coherent = false}).coherent);
  EXPECT_EQ(properties({.storage = Storage::Managed, .coherent = false}).coherent, !has_managed());
  EXPECT_EQ(properties({.storage = Storage::Shared, .cached = false}).cached, is_cpu());
}

TEST_P(Buffers, EveryCombinationOfPropertiesCanBeAllocatedAndUsed) {
  const MemoryProperties by_default = device().allocate(4).properties();
  for (unsigned bits = 0; bits < 16; ++bits) {
    const BufferOptions asked{.device_local = (bits & 1) != 0,
                              .host_visible = (bits & 2) != 0,
                              .coherent = (bits & 4) != 0,
                              .cached = (bits & 8) != 0};
    SCOPED_TRACE(bits);
    const Buffer buffer = device().allocate(8, asked);
    const auto suffices = [&](const MemoryProperties& has) {
      return has.device_local >= asked.device_local && has.host_visible >= asked.host_visible;
    };
    EXPECT_TRUE(suffices(buffer.properties()));
    EXPECT_EQ(buffer.storage() == modes().storage, suffices(by_default));
    device().stream().fill(buffer, bits);
    EXPECT_THAT(download(buffer), Each(bits));
  }
  EXPECT_TRUE(device().allocate(4, {.usage = Usage::Mapping}).properties().host_visible);
}

TEST_P(Buffers, ContradictoryOptionsAreRefused) {
  const auto with = [&](const BufferOptions& options) { return [&, options] { device().allocate(4, options); }; };
  EXPECT_THAT(with({.storage = Storage::Private, .host_visible = true}), fails_with<ArgumentError>("host-visible"));
  EXPECT_THAT(with({.storage = Storage::Private, .usage = Usage::Mapping}), fails_with<ArgumentError>("host-visible"));
  EXPECT_THAT(with({.usage = Usage{}}), fails_with<ArgumentError>("usage"));
}

TEST_P(Buffers, RangesNestAndKeepTheirBuffersTraits) {
  const Buffer whole = device().allocate(32, {.usage = Usage::Transfer, .label = "arena"});
  const Buffer inner = whole.range(8, 16).range(4, 8);
  EXPECT_EQ(inner.offset(), 12);
  EXPECT_EQ(inner.size(), 8);
  EXPECT_EQ(inner.label(), "arena");
  EXPECT_EQ(inner.usage(), Usage::Transfer);
  device().stream().upload(Words(8), whole);
  device().stream().upload(Words{5, 6}, inner);
  EXPECT_EQ(download(whole), (Words{0, 0, 0, 5, 6, 0, 0, 0}));
  EXPECT_EQ(inner.range(8, 0).size(), 0);
  EXPECT_THAT([&] { inner.range(4, 5); }, fails_with<ArgumentError>("5 bytes from offset 4", "8 bytes"));
  EXPECT_THAT([&] { inner.range(9, 0); }, fails_with<ArgumentError>("do not fit"));
  EXPECT_THAT([&] { inner.range(4, SIZE_MAX); }, fails_with<ArgumentError>("do not fit"));
}

TEST_P(Buffers, EmptyOnesCanBeUsedInEveryWay) {
  const Buffer kept = device().upload(Words{7});
  for (const Buffer& empty : {device().allocate(0), device().upload(Words{}), kept.range(4, 0), kept.range(0, 0),
                              device().import_host(nullptr, 0)}) {
    for (const Route route : all_routes) {
      submit_by(route, {empty, kept}, [&](const Encoder& encoder, const auto& buffers) {
        encoder.fill(buffers[0], 1U);
        encoder.update(Words{}, buffers[0]);
        encoder.copy(buffers[0], buffers[1].range(0, 0));
        encoder.dispatch(test_kernel(device(), "mix_into"), {buffers[0], buffers[1], 1}, {.threads = {0}});
      });
    }
    EXPECT_TRUE(download(empty).empty());
    EXPECT_EQ(device().import_native(empty.export_native(), 0).size(), 0);
    if (!empty.properties().host_visible) continue;
    for (const MapAccess access : {MapAccess::Read, MapAccess::Discard}) {
      const Mapping mapping = empty.map(access);
      EXPECT_TRUE(mapping.bytes().empty());
    }
  }
  EXPECT_EQ(download(kept), Words{7});
}

}  // namespace
}  // namespace anymetal::testing
