// Libraries, function constants and pipelines.
#include <set>

#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using ::testing::HasSubstr;

class Compiler : public EmulatorTest {
 protected:
  bool compiles(const std::string& source, const MTL::CompileOptions* options = nullptr) {
    return make_library(source, options, &error_) != nullptr;
  }

  /// Of the last call that failed.
  std::string message() const { return error_ != nullptr ? error_->localizedDescription()->utf8String() : ""; }

  NS::Error* error_ = nullptr;
};

TEST_F(Compiler, RefusesBadSourceWithAnError) {
  EXPECT_FALSE(compiles("kernel void k() {"));
  EXPECT_EQ(error_->code(), MTL::LibraryErrorCompileFailure);
  EXPECT_THAT(message(), HasSubstr("program_source:1"));
}

TEST_F(Compiler, FindsAMistakeInAKernelsBodyOnlyAtItsPipeline) {
  MTL::Library* library = make_library("kernel void k() { undeclared = 1; }", nullptr, nullptr);
  ASSERT_NE(library, nullptr);
  EXPECT_EQ(device()->newComputePipelineState(library->newFunction(string_of("k"))->autorelease(), &error_), nullptr);
  EXPECT_THAT(message(), HasSubstr("undeclared"));
}

TEST_F(Compiler, RefusesABufferIndexAbove30) {
  EXPECT_TRUE(compiles("kernel void k(device int& x [[buffer(30)]]) { x = 1; }"));
  EXPECT_FALSE(compiles("kernel void k(device int& x [[buffer(31)]]) { x = 1; }"));
}

TEST_F(Compiler, FindsNoHeadersOnDisk) {
  EXPECT_FALSE(compiles("#include \"/dev/null\""));
  EXPECT_THAT(message(), HasSubstr("no include folders"));
}

TEST_F(Compiler, GivesNilForAnAbsentFunction) {
  MTL::Library* library = make_library("kernel void present() {}", nullptr, nullptr);
  EXPECT_NE(library->newFunction(string_of("present"))->autorelease(), nullptr);
  EXPECT_EQ(library->newFunction(string_of("absent")), nullptr);
  EXPECT_EQ(library->newFunction(string_of("absent"), make<MTL::FunctionConstantValues>(), &error_), nullptr);
  EXPECT_EQ(error_->code(), MTL::LibraryErrorFunctionNotFound);
}

TEST_F(Compiler, HasFastMathUnlessAllOfItIsTurnedOff) {
  const auto is_fast = [&](const MTL::CompileOptions* options) {
    return compiles("#ifndef __FAST_MATH__\n#error precise\n#endif\n", options);
  };
  EXPECT_TRUE(is_fast(nullptr));
  auto* options = make<MTL::CompileOptions>();
  EXPECT_TRUE(is_fast(options));
  options->setMathMode(MTL::MathModeSafe);
  EXPECT_TRUE(is_fast(options));
  options->setMathFloatingPointFunctions(MTL::MathFloatingPointFunctionsPrecise);
  EXPECT_FALSE(is_fast(options));

  auto* older_options = make<MTL::CompileOptions>();
  older_options->setFastMathEnabled(false);
  EXPECT_FALSE(is_fast(older_options));
}

TEST_F(Compiler, HasOnlyTheLanguageVersionsOfItsSystem) {
  const auto has = [&](Pose pose, MTL::LanguageVersion version) {
    change(&Settings::pose, pose);
    auto* options = make<MTL::CompileOptions>();
    options->setLanguageVersion(version);
    return compiles("kernel void k() {}", options);
  };
  EXPECT_TRUE(has(Pose::apple_silicon, MTL::LanguageVersion4_0));
  for (const Pose older : {Pose::discrete_mac, Pose::ios}) {
    EXPECT_TRUE(has(older, MTL::LanguageVersion3_1));
    EXPECT_FALSE(has(older, MTL::LanguageVersion3_2));
  }
}

TEST_F(Compiler, RefusesAPipelineWithTooMuchStaticThreadgroupMemory) {
  const auto pipeline_with = [&](std::size_t bytes) {
    MTL::Library* library = make_library(
        "kernel void k(device char& x, uint i [[thread_index_in_threadgroup]]) {"
        "  threadgroup char own[" +
            std::to_string(bytes) +
            "];"
            "  own[i] = x;"
            "  x = own[0];"
            "}",
        nullptr, nullptr);
    return device()
        ->newComputePipelineState(library->newFunction(string_of("k"))->autorelease(), &error_)
        ->autorelease();
  };
  const std::size_t most = device()->maxThreadgroupMemoryLength();
  EXPECT_EQ(pipeline_with(most)->staticThreadgroupMemoryLength(), most);
  EXPECT_EQ(pipeline_with(most + 1), nullptr);
  EXPECT_THAT(message(), HasSubstr("exceeds the maximum"));
}

class FunctionConstants : public Compiler {
 protected:
  MTL::Function* specialize() { return library_->newFunction(string_of("store"), values_, &error_)->autorelease(); }

  void set(std::size_t index, std::uint32_t value, MTL::DataType type = MTL::DataTypeUInt) {
    values_->setConstantValue(&value, type, index);
  }

  MTL::Library* library_ = make_library(R"(
    constant uint needed [[function_constant(0)]];
    constant uint extra [[function_constant(1)]];
    constant uint extra_or_zero = is_function_constant_defined(extra) ? extra : 0;
    kernel void store(device uint& target) { target = needed + extra_or_zero; })",
                                        nullptr, nullptr);
  MTL::FunctionConstantValues* values_ = make<MTL::FunctionConstantValues>();
};

TEST_F(FunctionConstants, NeedOnlyTheRequiredOnesSet) {
  set(1, 2);
  EXPECT_EQ(specialize(), nullptr);
  EXPECT_THAT(message(), HasSubstr("needed"));

  values_ = make<MTL::FunctionConstantValues>();
  set(0, 5);
  MTL::Buffer* target = make_buffer(4);
  MTL::ComputePipelineState* pipeline = make_pipeline(specialize());
  run_compute([&](Compute* encoder) {
    encoder->setComputePipelineState(pipeline);
    encoder->setBuffer(target, 0, 0);
    dispatch_one_thread(encoder);
  });
  EXPECT_EQ(words(target)[0], 5U);
}

TEST_F(FunctionConstants, NeedTheirDeclaredType) {
  set(0, 5, MTL::DataTypeInt);
  EXPECT_EQ(specialize(), nullptr);
  EXPECT_THAT(message(), HasSubstr("another type"));
}

TEST_F(FunctionConstants, SayWhichAreRequired) {
  NS::Dictionary* constants = library_->newFunction(string_of("store"))->autorelease()->functionConstantsDictionary();
  ASSERT_EQ(constants->count(), 2U);
  EXPECT_TRUE(constants->object<MTL::FunctionConstant>(string_of("needed"))->required());
  EXPECT_FALSE(constants->object<MTL::FunctionConstant>(string_of("extra"))->required());
}

TEST_F(FunctionConstants, KeepAnUnspecializedFunctionFromAPipeline) {
  MTL::Function* function = library_->newFunction(string_of("store"))->autorelease();
  EXPECT_EQ(device()->newComputePipelineState(function, &error_), nullptr);
  EXPECT_THAT(message(), HasSubstr("must be made with constant values"));
}

using ThreadLimit = EmulatorTest;

TEST_F(ThreadLimit, VariesWithTheSeedInWholeSimdGroupsUpToTheDevices) {
  std::set<std::size_t> limits;
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    change(&Settings::seed, seed);
    MTL::ComputePipelineState* pipeline = make_pipeline("do_nothing");
    EXPECT_EQ(pipeline->maxTotalThreadsPerThreadgroup() % pipeline->threadExecutionWidth(), 0U);
    limits.insert(pipeline->maxTotalThreadsPerThreadgroup());
  }
  EXPECT_GT(limits.size(), 1U);
  EXPECT_THAT(limits, ::testing::Each(::testing::Le(device()->maxThreadsPerThreadgroup().width)));
}

TEST_F(ThreadLimit, VariesWithTheKernel) {
  std::set<std::size_t> limits;
  for (const char* kernel : {"do_nothing", "append_digit", "copy_word", "copy_words", "read_padded"}) {
    limits.insert(make_pipeline(kernel)->maxTotalThreadsPerThreadgroup());
  }
  EXPECT_GT(limits.size(), 1U);
}

TEST_F(ThreadLimit, CanBeSetForNewPipelines) {
  change(&Settings::thread_limit, 96);
  MTL::ComputePipelineState* earlier = make_pipeline("do_nothing");
  change(&Settings::thread_limit, 64);
  EXPECT_EQ(make_pipeline("do_nothing")->maxTotalThreadsPerThreadgroup(), 64U);
  EXPECT_EQ(earlier->maxTotalThreadsPerThreadgroup(), 96U);
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
