#include <random>

#include "anymetal/module.h"
#include "bundle/container.h"
#include "bundle/index.h"
#include "support/each_device.h"
#include "support/files.h"
#include "support/scratch_folder.h"

namespace anymetal::testing {
namespace {

/// An index of format 1. Released files look like this, so the test must keep passing as it is.
constexpr std::string_view frozen_index =
    R"({"entries":[{"abi":1,"binaries":{"library":{"offset":0,"size":4}},"compiler":"cc 1.0",)"
    R"("constants":[{"bytes":[254,255],"index":7}],"features":["avx2"],"kernel":"k","platform":"x86_64-linux",)"
    R"("target":"cpu:x86-64-v3"}],"fast_math":true,"function_constants":[{"file":"k.metal","index":7,"line":1,)"
    R"("name":"n","type":{"alignment":2,"count":1,"fields":[],"kind":"scalar","name":"short","scalar":"int16",)"
    R"("size":2}}],"kernels":[{"buffers":[{"always_accessed":true,"index":3,"is_reference":true,)"
    R"("may_be_indexed":false,"name":"p","space":"constant","type":{"alignment":8,"count":1,"fields":[{"name":"v",)"
    R"("offset":8,"type":{"alignment":8,"count":2,"fields":[],"kind":"vector","name":"float2","scalar":"float32",)"
    R"("size":8}}],"kind":"struct","name":"P","scalar":"uint8","size":16},"writable":false}],"file":"k.metal",)"
    R"("line":2,"name":"k","threadgroup":[]}]})";

std::string frozen_file() {
  return bundle::pack({frozen_index, "CODE"});
}

Module load(std::string_view file) {
  return Module::from_bundle(std::as_bytes(std::span(file)), "k.amlib");
}

auto loading(std::string file) {
  return [file = std::move(file)] { load(file); };
}

TEST(BundleFormat, VersionOneReadsAndWritesAsDocumented) {
  const Module module = load(frozen_file());
  const ParameterInfo& parameter = module.kernel("k").buffers.at(0);
  EXPECT_EQ(parameter.index, 3);
  EXPECT_EQ(parameter.space, AddressSpace::Constant);
  EXPECT_TRUE(parameter.always_accessed && parameter.is_reference && !parameter.writable && !parameter.may_be_indexed);
  EXPECT_EQ(parameter.type.fields.at(0).offset, 8);
  EXPECT_EQ(parameter.type.fields.at(0).type.scalar, DType::Float32);
  const BundleEntry& entry = module.bundle_entries()[0];
  EXPECT_EQ(std::get<std::int64_t>(entry.constants.at(0).value.data()), -2);
  EXPECT_TRUE(entry.fast_math);
  EXPECT_EQ(entry.code_bytes, 4);
  EXPECT_EQ(bundle::serialize(bundle::parse(frozen_file(), "")), frozen_file());
}

TEST(BundleFormat, TheHeaderIsAsDocumented) {
  using namespace std::string_literals;
  const std::string file = bundle::pack({"{}", "abc"});
  EXPECT_EQ(file.substr(0, 8), "\211AMLIB\r\n");
  EXPECT_EQ(file.substr(8, 16), "\xd0\x7c\x25\x2e\xb0\x9a\x47\xc1\xc6\x7c\x38\x40\xbe\xcb\x08\xe3"s);
  EXPECT_EQ(file.substr(24), "\61\0\0\0\0\0\0\0\1\0\0\0\2\0\0\0\0\0\0\0{}abc"s);
}

TEST(BundleFormat, EveryTruncationIsNamed) {
  const std::string file = frozen_file();
  for (std::size_t size = 0; size < file.size(); ++size) {
    ASSERT_THAT(loading(file.substr(0, size)), fails_with<FormatError>("k.amlib is truncated", std::to_string(size)));
  }
  EXPECT_THAT(loading(file + "x"), fails_with<FormatError>("damaged", std::to_string(file.size())));
}

TEST(BundleFormat, EveryFlippedBitIsFoundAndNeverTakenForAnotherVersion) {
  const std::string file = frozen_file();
  for (std::size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string damaged = file;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    ASSERT_THAT(loading(damaged), ::testing::ThrowsMessage<FormatError>(
                                      ::testing::ContainsRegex("damaged|truncated|not an AnyMetal bundle")))
        << "bit " << bit;
  }
}

TEST(BundleFormat, OtherFormatsAndVersionsAreDeclined) {
  EXPECT_THAT(loading(bundle::pack({frozen_index, "CODE"}, 2)), fails_with<FormatError>("format 2", "reads format 1"));
  EXPECT_THAT(loading("kernel void k() {}"), fails_with<FormatError>("not an AnyMetal bundle"));

  const ScratchFolder folder;
  const auto reading = [&](const std::string& name, const std::string& contents) {
    write_file(folder.path() / name, contents);
    return [path = folder.path() / name] { Module::from_file(path); };
  };
  EXPECT_THAT(reading("k.amlib", ""), fails_with<FormatError>("truncated"));
  EXPECT_THAT(reading("k.bin", frozen_file().substr(0, 5)), fails_with<FormatError>("truncated"));
  EXPECT_THAT(reading("k.bin", frozen_file().replace(0, 1, "x")), fails_with<FormatError>("not an AnyMetal bundle"));
}

TEST(BundleFormat, AFaultyIndexUnderAGoodChecksumIsMalformed) {
  const auto with = [](std::string_view from, std::string_view to) {
    std::string index(frozen_index);
    return loading(bundle::pack({index.replace(index.find(from), from.size(), to), "CODE"}));
  };
  EXPECT_THAT(with(R"("size":4)", R"("size":5)"), fails_with<FormatError>("malformed", "outside the file"));
  EXPECT_THAT(with(R"("offset":0)", R"("offset":-1)"), fails_with<FormatError>("out of range"));
  EXPECT_THAT(with(R"("offset":8)", R"("offset":9)"), fails_with<FormatError>("impossible layout"));
  EXPECT_THAT(with(R"("alignment":2)", R"("alignment":0)"), fails_with<FormatError>("impossible layout"));
  EXPECT_THAT(with("[254,255]", "[254]"), fails_with<FormatError>("wrong size"));
  EXPECT_THAT(with(R"("kernel":"k")", R"("kernel":"j")"), fails_with<FormatError>("unknown kernel"));
  EXPECT_THAT(with("int16", "int17"), fails_with<FormatError>("int17"));
  EXPECT_THAT(with(R"("abi":1,)", ""), fails_with<FormatError>("abi"));
}

TEST(BundleFormat, SeededEditsOfTheIndexLoadOrAreFormatErrors) {
  constexpr std::string_view alphabet = "0123456789-\"{}[],:ektn";
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string index(frozen_index);
    const std::size_t place = random() % index.size();
    const std::size_t removed = random() % 3;
    index.replace(place, removed, 1, alphabet[random() % alphabet.size()]);
    try {
      load(bundle::pack({index, "CODE"}));
    } catch (const FormatError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1500);
}

}  // namespace
}  // namespace anymetal::testing
