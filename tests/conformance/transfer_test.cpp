#include "conformance/byte_patterns.h"

namespace anymetal::testing {
namespace {

struct Span {
  std::size_t offset;
  std::size_t size;
};

/// Each has a cell of a buffer to itself, so that one submission tries them all and a stray byte shows.
constexpr std::size_t cell = 96;

std::vector<Span> awkward_spans() {
  std::vector<Span> spans;
  const auto add = [&](std::size_t offset, std::size_t size) { spans.push_back({cell * spans.size() + offset, size}); };
  for (std::size_t offset = 0; offset <= 8; ++offset) {
    for (std::size_t size = 0; size <= 9; ++size) add(offset, size);
  }
  for (const std::size_t offset : {0, 1, 4, 8, 16}) {
    for (const std::size_t size : {16, 31, 32, 33, 64, 67}) add(offset, size);
  }
  return spans;
}

void fill_on_host(std::span<std::uint8_t> bytes, const Bytes& pattern) {
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = pattern[i % pattern.size()];
}

ANYMETAL_CONFORMANCE_SUITE(Transfers);

TEST_P(Transfers, FillsAreExactAtAnyOffsetAndLength) {
  const std::vector<Span> spans = awkward_spans();
  const std::vector<std::pair<FillPattern, Bytes>> patterns{
      {std::uint8_t{0xfb}, {0xfb}}, {std::uint16_t{0xfcfd}, {0xfd, 0xfc}}, {0xfcfdfeffU, {0xff, 0xfe, 0xfd, 0xfc}}};
  for (const auto& [pattern, bytes] : patterns) {
    const Bytes before = numbered_bytes(cell * spans.size());
    Bytes expected = before;
    for (const auto& [offset, size] : spans) fill_on_host(std::span(expected).subspan(offset, size), bytes);
    for (const Route route : all_routes) {
      const Buffer buffer = device().upload(before);
      submit_by(route, {buffer}, [&](const Encoder& encoder, const auto& b) {
        for (const auto& [offset, size] : spans) encoder.fill(b[0].range(offset, size), pattern);
      });
      EXPECT_EQ(download<std::uint8_t>(buffer), expected) << route << ", " << bytes.size() << "-byte pattern";
    }
  }
}

TEST_P(Transfers, ThoseThatSeveralThreadsCopyAreExact) {
  const Bytes data = numbered_bytes((std::size_t{36} << 20) + 13);
  const Device unchecked = open_another({.check = false});  // Watching a kernel copy each byte would take a minute.
  const Buffer buffer = unchecked.allocate(data.size() + 1).range(1, data.size());
  unchecked.stream().fill(buffer.range(0, 16), std::uint8_t{0});  // A pending write sends the upload through staging.
  unchecked.stream().upload(data, buffer);
  EXPECT_TRUE(download<std::uint8_t>(buffer) == data);
}

TEST_P(Transfers, CopiesAreExactAtAnyOffsetAndLength) {
  const std::vector<Span> spans = awkward_spans();
  const Bytes data = numbered_bytes(cell * spans.size(), 100);
  const Buffer source = device().upload(data);
  for (const std::size_t shift : {0, 3}) {
    const Bytes before = numbered_bytes(data.size());
    Bytes expected = before;
    for (const auto& [offset, size] : spans) std::copy_n(&data[offset + shift], size, &expected[offset]);
    for (const Route route : all_routes) {
      const Buffer target = device().upload(before);
      submit_by(route, {source, target}, [&](const Encoder& encoder, const auto& b) {
        for (const auto& [offset, size] : spans)
          encoder.copy(b[0].range(offset + shift, size), b[1].range(offset, size));
      });
      EXPECT_EQ(download<std::uint8_t>(target), expected) << route << ", shifted by " << shift;
    }
  }
}

TEST_P(Transfers, UpdatesAreExactAndTakeTheirDataAtTheCall) {
  std::vector<Span> spans = awkward_spans();
  spans.push_back({cell * spans.size() + 1, 100'001});
  const Bytes before = numbered_bytes(spans.back().offset + spans.back().size + 8);
  for (const Route route : all_routes) {
    Bytes expected = before;
    const Buffer buffer = device().upload(before);
    submit_by(route, {buffer}, [&](const Encoder& encoder, const auto& b) {
      for (const auto& [offset, size] : spans) {
        Bytes data = numbered_bytes(size, offset + 100);
        encoder.update(data, b[0].range(offset, size));
        std::ranges::copy(data, &expected[offset]);
        std::fill(data.begin(), data.end(), 0);
      }
    });
    EXPECT_TRUE(download<std::uint8_t>(buffer) == expected) << route;
  }
}

TEST_P(Transfers, AHeldUpdateHasTheDataOfItsCall) {
  const Buffer buffer = device().upload(Words{0, 0});
  const Event gate;
  Words data{1};
  Queue(device()).update(data, buffer.range(4, 4), {.wait = {gate.at(1)}});
  data[0] = 2;
  gate.signal(1);
  EXPECT_EQ(download(buffer), (Words{0, 1}));
}

TEST_P(Transfers, ChainsCrossEveryPairOfStorageModes) {
  using enum Storage;
  for (const Route route : all_routes) {
    std::vector<Buffer> links;
    for (const Storage storage :
         {Private, Private, Shared, Shared, Managed, Managed, Private, Managed, Shared, Private})
      links.push_back(device().allocate(33, storage));
    const Bytes data = numbered_bytes(33, 40 * static_cast<std::size_t>(route));
    submit_by(route, links, [&](const Encoder& encoder, const auto& b) {
      encoder.update(data, b[0]);
      for (std::size_t i = 1; i < b.size(); ++i) {
        order(encoder);
        encoder.copy(b[i - 1], b[i]);
        order(encoder);
        encoder.fill(b[i - 1], 0);
      }
    });
    EXPECT_EQ(download<std::uint8_t>(links.back()), data) << route;
  }
}

TEST_P(Transfers, LongListsAndBurstsKeepTheirOrder) {
  constexpr std::size_t steps = 300;
  for (const Route route : all_routes) {
    const Buffer line = device().upload(Words(2 * steps + 1));
    device().stream().upload(Words{7}, line.range(0, 4));
    const auto pass_on = [&](const Encoder& encoder, const Buffer& words, std::size_t i) {
      order(encoder);
      encoder.copy(words.range(4 * i, 4), words.range(4 * i + 4, 4));
    };
    submit_by(route, {line}, [&](const Encoder& encoder, const auto& b) {
      for (std::size_t i = 0; i < steps; ++i) pass_on(encoder, b[0], i);
    });
    constexpr std::size_t burst = 80;
    for (std::size_t i = steps; i < steps + burst; ++i) {
      submit_by(route, {line}, [&](const Encoder& encoder, const auto& b) { pass_on(encoder, b[0], i); });
    }
    EXPECT_EQ(download(line.range(4 * (steps + burst), 8)), (Words{7, 0})) << route;
  }
}

TEST_P(Transfers, LargeOnesKeepThePatternsPhase) {
  constexpr std::size_t size = (1 << 20) + 7;
  const Buffer buffer = device().allocate(2 * size + 2);
  const Stream stream = device().stream();
  stream.fill(buffer.range(0, 1), 0);
  stream.fill(buffer.range(1, size), 0x04030201U);
  stream.fill(buffer.range(2 * size + 1, 1), 0);
  order(stream);
  stream.copy(buffer.range(1, size), buffer.range(size + 1, size));
  const Words repeats(size / 4 + 1, 0x04030201U);
  Bytes expected(buffer.size());
  for (const std::size_t offset : {std::size_t{1}, size + 1}) std::memcpy(&expected[offset], repeats.data(), size);
  EXPECT_TRUE(download<std::uint8_t>(buffer) == expected);
}

TEST_P(Transfers, BadOnesAreRefusedAndAddNothing) {
  const Buffer buffer = device().upload(Words{1, 2, 3, 4});
  for (const Route route : all_routes) {
    submit_by(route, {buffer}, [](const Encoder& encoder, const auto& b) {
      EXPECT_THAT([&] { encoder.copy(b[0].range(0, 8), b[0].range(7, 8)); }, fails_with<ArgumentError>("overlaps"));
      EXPECT_THAT([&] { encoder.copy(b[0].range(0, 4), b[0].range(8, 8)); }, fails_with<ArgumentError>("equal sizes"));
      EXPECT_THAT([&] { encoder.update(Words(5), b[0]); }, fails_with<ArgumentError>("20 bytes", "16"));
    });
  }
  EXPECT_THAT([&] { device().stream().download(buffer, Words(3)); }, fails_with<ArgumentError>("12 bytes", "16"));
  EXPECT_EQ(download(buffer), (Words{1, 2, 3, 4}));
}

constexpr std::size_t two_gib = std::size_t{1} << 31;
constexpr std::size_t four_gib = std::size_t{1} << 32;

class HugeBuffers : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (modes().storage != Storage::Private || modes().hazards == Hazards::Manual) {
      GTEST_SKIP() << "other modes add no offset arithmetic, and would pin gigabytes of host memory";
    }
    if (device().info().memory_bytes < 3 * four_gib) GTEST_SKIP() << "the device has less than 12 GiB";
  }
  void TearDown() override {
    Conformance::TearDown();
    if (!IsSkipped() && !HasFatalFailure()) device().trim();
  }
};
INSTANTIATE_TEST_SUITE_P(On, HugeBuffers, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(HugeBuffers, AFarBindingReadsItsOwnMarker) {
  const Buffer huge = device().allocate(four_gib + 260);
  device().stream().upload(Words{1}, huge.range(256, 4));
  device().stream().upload(Words{2}, huge.range(four_gib + 256, 4));
  const Pipeline mix = test_kernel(device(), "mix_into");
  for (const Route route : all_routes) {
    const Buffer result = device().upload(Words{0, 0});
    submit_by(route, {huge, huge.range(four_gib + 256, 4), result}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(mix, {b[0].range(four_gib + 256, 4), b[2].range(0, 4), 0}, {.threads = {1}});
      encoder.dispatch(mix, {b[1], b[2].range(4, 4), 0}, {.threads = {1}});
    });
    EXPECT_EQ(download(result), (Words{2, 2})) << route;
  }
}

TEST_P(HugeBuffers, TransfersCrossThe32BitBoundaries) {
  const Buffer huge = device().allocate(four_gib + 64);
  const Bytes before = numbered_bytes(64);
  for (const Route route : all_routes) {
    for (const std::size_t start : {std::size_t{0}, two_gib - 32, four_gib - 32}) {
      device().stream().upload(before, huge.range(start, 64));
    }
    submit_by(route, {huge}, [&](const Encoder& encoder, const auto& b) {
      encoder.fill(b[0].range(two_gib - 3, 7), std::uint16_t{0xfdfe});
      encoder.copy(b[0].range(two_gib - 16, 32), b[0].range(four_gib - 16, 32));
    });
    Bytes expected = before;
    fill_on_host(std::span(expected).subspan(29, 7), {0xfe, 0xfd});
    EXPECT_EQ(download<std::uint8_t>(huge.range(0, 64)), before) << route;
    EXPECT_EQ(download<std::uint8_t>(huge.range(two_gib - 32, 64)), expected) << route;
    EXPECT_EQ(download<std::uint8_t>(huge.range(four_gib - 32, 64)), expected) << route;
  }
}

TEST_P(HugeBuffers, OneTransferMayBeLongerThanFourGiB) {
  if (is_cpu() || is_emulated()) GTEST_SKIP() << "it would touch 8 GiB of the host's memory";
  const Buffer source = device().allocate(four_gib + 128);
  const Buffer target = device().allocate(source.size());
  std::uint8_t value = 0;
  for (const Route route : {Route::Stream, Route::Reusable}) {
    for (const std::size_t size : {four_gib + 64, four_gib + 61}) {
      device().stream().fill(target.range(four_gib, 128), 0);
      ++value;
      submit_by(route, {source, target}, [&](const Encoder& encoder, const auto& b) {
        encoder.fill(b[0].range(0, size), value);
        encoder.copy(b[0].range(0, size), b[1].range(0, size));
      });
      for (const std::size_t start : {std::size_t{0}, two_gib - 1, four_gib - 1}) {
        EXPECT_EQ(download<std::uint8_t>(target.range(start, 2)), Bytes(2, value)) << route << " at " << start;
      }
      EXPECT_EQ(download<std::uint8_t>(target.range(size - 1, 2)), (Bytes{value, 0})) << route;
    }
  }
}

}  // namespace
}  // namespace anymetal::testing
