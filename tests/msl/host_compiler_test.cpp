#include <cstdlib>
#include <filesystem>

#include "backend/cpu/compiled_kernel.h"
#include "backend/cpu/host_compiler.h"
#include "msl/kernel_test.h"
#include "support/files.h"
#include "support/temporary_folder.h"

namespace anymetal::testing {
namespace {

/// Sets an environment variable until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name), old_(settings::text(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? ::setenv(name_, old_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

class HostCompiler : public ::testing::Test {
 protected:
  cpu::CompiledKernel compile(const std::string& source) {
    const msl::Module module(prelude + source, {});
    return cpu::CompiledKernel(cpu::compile_shared_library(module, module.kernels().at(0), {}, cache_));
  }

  std::string script(const std::string& commands) const {
    const std::filesystem::path path = folder_.path() / "compiler";
    write_file(path, "#!/bin/sh\n" + commands);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  TemporaryFolder folder_;
  DiskCache cache_{folder_.path() / "cache"};
};

TEST_F(HostCompiler, OnlyKernelsThatWaitUseFibers) {
  EXPECT_FALSE(compile("kernel void k() {} int unused() { return simd_sum(1); }").uses_fibers());
  EXPECT_TRUE(compile("void f() { threadgroup_barrier(mem_flags::mem_none); } kernel void k() { f(); }").uses_fibers());
}

TEST_F(HostCompiler, TheCacheIsKeyedOnTheCode) {
  for (const char* value : {"1", "2", "1"})
    compile("kernel void k(device int* p) { *p = " + std::string(value) + "; }");
  EXPECT_EQ(cache_.builds(), 2);
  EXPECT_EQ(cache_.hits(), 1);
}

TEST_F(HostCompiler, AMissingOrBrokenCompilerIsACompileError) {
  const auto attempt = [&] { compile("kernel void k() {}"); };
  {
    const ScopedVariable compiler("ANYMETAL_CXX", "");
    const ScopedVariable path("PATH", folder_.path());
    EXPECT_THAT(attempt, fails_with<CompileError>("no clang++ or g++"));
  }
  const ScopedVariable compiler("ANYMETAL_CXX", folder_.path() / "compiler");
  EXPECT_THAT(attempt, fails_with<CompileError>("ANYMETAL_CXX"));
  script("kill -9 $$");
  EXPECT_THAT(attempt, fails_with<CompileError>("killed by signal 9"));
  script("exit 0");
  EXPECT_THAT(attempt, fails_with<CompileError>("no output"));
}

using CpuLimits = KernelTest;

TEST_P(CpuLimits, AFrameTooLargeForAFiberIsRefused) {
  const Module module("kernel void k(device int* p) { volatile int big[100000]; big[p[0]] = 1; p[1] = big[p[2]]; }");
  EXPECT_THAT([&] { module.compile("k", "cpu"); }, fails_with<CompileError>("<source>:1:", "frame"));
}

TEST_P(CpuLimits, RunawayNestingIsAnErrorAndLeavesTheDeviceUsable) {
  ASSERT_TRUE(load(
      "int f(int n) { if (n == 0) return simd_sum(1); return f(n - 1); }"
      "kernel void k(device int* out, constant int& n) { const int sum = f(n); if (simd_is_first()) *out = sum; }"));
  EXPECT_THAT([&] { run<int>(1, {.threads = {32}}, {500}); }, fails_with<DeviceError>("nested"));
  EXPECT_EQ(run<int>(1, {.threads = {32}}, {5})[0], 32);
}

INSTANTIATE_TEST_SUITE_P(On, CpuLimits, ::testing::Values("cpu"), [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace anymetal::testing
