// Times dispatches, allocations and uploads beside the CUDA driver's own calls, and prints the samples as JSON.
#include <anymetal/anymetal.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#include "backend/cuda/driver_api.h"

namespace {

using anymetal::cuda::api;
namespace cuda = anymetal::cuda;

constexpr const char* msl = R"(
    kernel void bump(device float* x, constant float& a, uint i [[thread_position_in_grid]]) { x[i] += a; })";

// The same kernel, for the driver alone.
constexpr const char* ptx = R"(
    .version 7.0
    .target sm_70
    .address_size 64
    .visible .entry bump(.param .u64 x, .param .f32 a) {
      .reg .b32 i;
      .reg .b64 address;
      .reg .f32 value, term;
      ld.param.u64 address, [x];
      ld.param.f32 term, [a];
      mov.u32 i, %tid.x;
      mad.wide.u32 address, i, 4, address;
      ld.global.f32 value, [address];
      add.f32 value, value, term;
      st.global.f32 [address], value;
      ret;
    })";

void check(cuda::Status status) {
  cuda::check(status, "run the benchmark");
}

class Comparison {
 public:
  explicit Comparison(const anymetal::Device& device) : device_(device) {
    const std::string& name = device.info().name;
    int handle = 0;
    check(api().device_get(&handle, std::stoi(name.substr(name.find(':') + 1))));
    check(api().primary_context_retain(&context_, handle));
    check(api().context_set(context_));
    check(api().stream_create(&stream_, cuda::stream_non_blocking));
    check(api().event_create(&event_, cuda::event_without_timing));
  }

  void dispatch() const {
    constexpr unsigned threads = 32;
    constexpr int calls = 10000;
    const anymetal::Pipeline pipeline = device_.library(msl).pipeline("bump");
    const anymetal::Buffer x = device_.upload(std::vector<float>(threads));
    const anymetal::Stream stream = device_.stream();
    cuda::ModuleObject* module = nullptr;
    cuda::FunctionObject* function = nullptr;
    cuda::Address y = 0;
    float one = 1;
    check(api().module_load(&module, ptx));
    check(api().module_function(&function, module, "bump"));
    check(api().allocate(&y, threads * sizeof(float)));
    std::array<void*, 2> arguments{&y, &one};
    take_turns(
        "dispatch", calls, microseconds, [&] { stream.dispatch(pipeline, {x, one}, {.threads = {threads}}); },
        [&] { check(api().launch(function, 1, 1, 1, threads, 1, 1, 0, stream_, arguments.data(), nullptr)); });
    require_contents(x, std::vector<float>(threads, (rounds + 1) * calls));
  }

  void allocation() const {
    constexpr std::size_t size = 1 << 20;
    take_turns(
        "allocation", 300, microseconds, [&] { const anymetal::Buffer dropped = device_.allocate(size); },
        [&] {
          cuda::Address address = 0;
          check(api().allocate(&address, size));
          check(api().free(address));
        });
  }

  void upload() const {
    constexpr std::size_t size = 1 << 30;
    std::vector<std::uint32_t> host(size / sizeof(std::uint32_t));
    std::iota(host.begin(), host.end(), 0);
    const anymetal::Buffer target = device_.allocate(size);
    cuda::Address address = 0;
    check(api().allocate(&address, size));
    take_turns(
        "upload", 1, [](double seconds) { return size / seconds / 1e9; },
        [&] { device_.stream().upload_bytes(std::as_bytes(std::span(host)), target); },
        [&] { check(api().copy(address, reinterpret_cast<cuda::Address>(host.data()), size, stream_)); });
    require_contents(target, host);
  }

 private:
  static constexpr int rounds = 9;

  template <class T>
  void require_contents(const anymetal::Buffer& buffer, const std::vector<T>& expected) const {
    std::vector<T> found(expected.size());
    device_.stream().download(buffer, found);
    if (found != expected) throw anymetal::Error("a timed call gave a wrong result");
  }

  static double microseconds(double seconds) { return seconds * 1e6; }

  template <class Call>
  double seconds_per_call(int calls, const Call& call) const {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    device_.stream().synchronize();
    check(api().event_record(event_, stream_));
    check(api().event_synchronize(event_));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  template <class Ours, class Theirs>
  void take_turns(const char* name, int calls, double (*unit)(double), const Ours& ours, const Theirs& theirs) const {
    std::array<std::string, 2> lists;
    for (int round = -1; round < rounds; ++round) {
      const std::array seconds{seconds_per_call(calls, ours), seconds_per_call(calls, theirs)};
      for (std::size_t side = 0; side < 2 && round >= 0; ++side) {
        lists[side] += (round > 0 ? ", " : "") + std::to_string(unit(seconds[side]));
      }
    }
    std::printf(R"("%s": {"ours": [%s], "theirs": [%s]})", name, lists[0].c_str(), lists[1].c_str());
  }

  anymetal::Device device_;
  cuda::ContextObject* context_ = nullptr;
  cuda::StreamObject* stream_ = nullptr;
  cuda::EventObject* event_ = nullptr;
};

}  // namespace

int main(int count, char** words) try {
  const Comparison comparison(anymetal::Device::open(count > 1 ? words[1] : "cuda"));
  std::puts("{");
  comparison.dispatch();
  std::puts(",");
  comparison.allocation();
  std::puts(",");
  comparison.upload();
  std::puts("}");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
