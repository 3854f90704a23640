#include "conformance/suite.h"

namespace anymetal::testing {
namespace {

/// One way to use a buffer of three words, and what it needs.
struct Way {
  std::string name;
  Usage usage;
  bool reads;
  bool writes;
  std::function<void(const Buffer&)> use;
};

class Permissions : public Conformance {
 protected:
  std::vector<Way> host_ways() const {
    const auto map = [](MapAccess access) { return [access](const Buffer& b) { b.map(access).unmap(); }; };
    return {
        {"upload", Usage::Transfer, false, true, [this](const Buffer& b) { device().stream().upload(Words(3), b); }},
        {"download", Usage::Transfer, true, false, [this](const Buffer& b) { download(b); }},
        {"map to read", Usage::Mapping, true, false, map(MapAccess::Read)},
        {"map to write", Usage::Mapping, false, true, map(MapAccess::Write)},
        {"map for both", Usage::Mapping, true, true, map(MapAccess::ReadWrite)},
        {"map to discard", Usage::Mapping, false, true, map(MapAccess::Discard)}};
  }

  std::vector<Way> command_ways(Route route) const {
    const Buffer other = device().upload(Words(3));
    const Pipeline set = test_kernel(device(), "set");
    const Pipeline mix = test_kernel(device(), "mix_into");
    std::vector<Way> ways;
    using Command = std::function<void(const Encoder&, const Buffer&)>;
    const auto add = [&](const std::string& name, Usage usage, bool writes, const Command& command) {
      ways.push_back({name + " by " + ::testing::PrintToString(route), usage, !writes, writes,
                      [this, route, command](const Buffer& buffer) {
                        submit_by(route, {buffer}, [&](const Encoder& e, const auto& b) { command(e, b[0]); });
                      }});
    };
    add("fill", Usage::Transfer, true, [](auto& e, auto& b) { e.fill(b, 0); });
    add("update", Usage::Transfer, true, [](auto& e, auto& b) { e.update(Words(3), b); });
    add("copy to", Usage::Transfer, true, [=](auto& e, auto& b) { e.copy(other, b); });
    add("copy from", Usage::Transfer, false, [=](auto& e, auto& b) { e.copy(b, other); });
    add("output", Usage::Dispatch, true, [=](auto& e, auto& b) { e.dispatch(set, {b, 0}, {.threads = {3}}); });
    add("input", Usage::Dispatch, false, [=](auto& e, auto& b) { e.dispatch(mix, {b, other, 0}, {.threads = {3}}); });
    add("indirect", Usage::Indirect, false,
        [=](auto& e, auto& b) { e.dispatch(set, {other, 0}, {.indirect = b, .group_size = {1}}); });
    add("uses", Usage::Dispatch, true,
        [=](auto& e, auto& b) { e.dispatch(set, {other, 0}, {.threads = {1}, .uses = {{b}}}); });
    add("uses to read", Usage::Dispatch, false,
        [=](auto& e, auto& b) { e.dispatch(set, {other, 0}, {.threads = {1}, .uses = {{b, Access::Read}}}); });
    return ways;
  }

  std::vector<Way> all_ways() const {
    std::vector<Way> ways = host_ways();
    for (const Route route : all_routes) std::ranges::move(command_ways(route), std::back_inserter(ways));
    return ways;
  }

  /// An import starts with known contents, whatever it allows. Zeros are a harmless indirect grid.
  Buffer zeros(Usage usage, AllowedAccess access) const {
    const auto words = std::make_shared<Words>(3);
    return device().import_host(words->data(), 12, [words] {}, {usage, access, "limited"});
  }
};
INSTANTIATE_TEST_SUITE_P(On, Permissions, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(Permissions, EachWayNeedsItsUsageAndNoOther) {
  const std::vector<Way> ways = all_ways();
  for (const Usage usage : {Usage::Transfer, Usage::Dispatch, Usage::Indirect, Usage::Mapping}) {
    const Buffer buffer = zeros(usage, AllowedAccess::ReadWrite);
    for (const Way& way : ways) {
      if (way.usage == usage) {
        EXPECT_NO_THROW(way.use(buffer)) << way.name;
      } else {
        EXPECT_THAT([&] { way.use(buffer); }, fails_with<ArgumentError>("usage", "'limited'")) << way.name;
      }
    }
  }
}

TEST_P(Permissions, EachWayNeedsItsAccessAndNoOther) {
  const std::vector<Way> ways = all_ways();
  for (const AllowedAccess access : {AllowedAccess::Read, AllowedAccess::Write}) {
    const bool only_reads = access == AllowedAccess::Read;
    const Buffer buffer = zeros(Usage::All, access);
    EXPECT_EQ(buffer.allowed_access(), access);
    for (const Way& way : ways) {
      if (only_reads ? way.writes : way.reads) {
        EXPECT_THAT([&] { way.use(buffer); },
                    fails_with<ArgumentError>(only_reads ? "read-only" : "write-only", "'limited'"))
            << way.name;
      } else {
        EXPECT_NO_THROW(way.use(buffer)) << way.name;
      }
    }
  }
}

TEST_P(Permissions, AFrozenBufferCanOnlyBeRead) {
  const Buffer frozen = device().allocate(12, {.host_visible = true, .label = "weights"});
  const CommandBuffer recorded_earlier(device());
  recorded_earlier.fill(frozen, 0);
  device().stream().submit(recorded_earlier);
  if (const Mapping open = frozen.map(MapAccess::Write); true) {
    EXPECT_THAT([&] { frozen.freeze(); }, fails_with<ArgumentError>("mapped for writing"));
  }
  frozen.range(0, 2).freeze();
  EXPECT_TRUE(frozen.frozen());
  const auto is_refused = fails_with<ArgumentError>("frozen", "'weights'");
  EXPECT_THAT([&] { device().stream().submit(recorded_earlier); }, is_refused);
  for (const Way& way : all_ways()) {
    if (way.writes) {
      EXPECT_THAT([&] { way.use(frozen); }, is_refused) << way.name;
    } else {
      EXPECT_NO_THROW(way.use(frozen)) << way.name;
    }
  }
}

TEST_P(Permissions, AnotherDevicesBufferIsRefused) {
  const Buffer foreign = Device::open("cpu", {.threads = 1}).upload(Words(3));
  for (const Route route : all_routes) {
    for (const Way& way : command_ways(route)) {
      EXPECT_THAT([&] { way.use(foreign); }, fails_with<ArgumentError>("belongs to device cpu")) << way.name;
    }
  }
}

}  // namespace
}  // namespace anymetal::testing
