// metal-cpp's definitions go here, which saves compiling its headers once more.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include "harness.h"

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

namespace anymetal::metal_emulator::rules {
namespace {

constexpr const char* kernels = R"(
#include <metal_stdlib>
using namespace metal;

kernel void do_nothing() {}

kernel void append_digit(device uint& log [[buffer(0)]], constant uint& digit [[buffer(1)]]) {
  log = log * 10 + digit;
}

kernel void copy_word(device const uint& source [[buffer(0)]], device uint& target [[buffer(1)]]) {
  target = source;
}

kernel void copy_words(device const uint* source [[buffer(0)]], device uint* target [[buffer(1)]],
                       uint i [[thread_position_in_grid]]) {
  target[i] = source[i];
}

kernel void clear_if(constant uint& wanted [[buffer(0)]], device uint* target [[buffer(1)]]) {
  if (wanted != 0) *target = 0;
}

// It takes 32 bytes, of which the last 12 are padding, at a multiple of 16.
struct Padded {
  uint4 head;
  uint tail;
};
kernel void read_padded(constant Padded& source [[buffer(0)]], device uint& target [[buffer(1)]]) {
  target = source.tail;
}

struct Link {
  device uint* target;
};
kernel void store_through_link(constant Link& link [[buffer(0)]]) {
  *link.target = 1;
}

struct Numbers {
  long wide;
  float narrow;
};
kernel void ignore_numbers(constant Numbers& numbers [[buffer(0)]]) {}

kernel void use_threadgroup_memory(device uint& target [[buffer(0)]], threadgroup uint* given [[threadgroup(0)]],
                                   uint i [[thread_index_in_threadgroup]]) {
  threadgroup uint own[256];
  own[i] = 1;
  given[i] = 2;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  target = own[0] + given[0];
}
)";

template <class T>
T* require(T* object, const NS::Error* error) {
  if (object == nullptr) throw std::runtime_error(error->localizedDescription()->utf8String());
  return object;
}

}  // namespace

NS::String* string_of(const std::string& text) {
  return NS::String::string(text.c_str(), NS::UTF8StringEncoding);
}

std::size_t page_size() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

std::byte* host_pages() {
  static void* const pages = std::aligned_alloc(page_size(), 2 * page_size());
  return static_cast<std::byte*>(pages);
}

MTL::Device* device() {
  return MTL::CreateSystemDefaultDevice()->autorelease();
}

MTL::Buffer* make_buffer(std::size_t length, MTL::ResourceOptions options) {
  return device()->newBuffer(length, options)->autorelease();
}

MTL::Buffer* wrap_memory(void* bytes, std::size_t length, MTL::ResourceOptions options) {
  return device()->newBuffer(bytes, length, options, nullptr)->autorelease();
}

MTL::CommandQueue* make_queue() {
  return device()->newCommandQueue()->autorelease();
}

MTL::CommandBuffer* make_commands() {
  return make_queue()->commandBuffer();
}

MTL::Fence* make_fence() {
  return device()->newFence()->autorelease();
}

MTL::SharedEvent* make_event() {
  return device()->newSharedEvent()->autorelease();
}

MTL::Library* make_library(const std::string& source, const MTL::CompileOptions* options, NS::Error** error) {
  return device()->newLibrary(string_of(source), options, error)->autorelease();
}

MTL::ComputePipelineState* make_pipeline(const MTL::Function* function) {
  NS::Error* error = nullptr;
  MTL::ComputePipelineState* pipeline = device()->newComputePipelineState(function, &error)->autorelease();
  return require(pipeline, error);
}

MTL::ComputePipelineState* make_pipeline(const std::string& kernel) {
  NS::Error* error = nullptr;
  MTL::Library* library = make_library(kernels, nullptr, &error);
  MTL::Function* function = require(library, error)->newFunction(string_of(kernel))->autorelease();
  if (function == nullptr) throw std::invalid_argument("there is no kernel named " + kernel);
  return make_pipeline(function);
}

std::uint32_t* words(MTL::Buffer* buffer) {
  return static_cast<std::uint32_t*>(buffer->contents());
}

void encode_compute(MTL::CommandBuffer* commands, const std::function<void(Compute*)>& body, MTL::DispatchType type) {
  Compute* encoder = commands->computeCommandEncoder(type);
  body(encoder);
  encoder->endEncoding();
}

void encode_blit(MTL::CommandBuffer* commands, const std::function<void(Blit*)>& body) {
  Blit* encoder = commands->blitCommandEncoder();
  body(encoder);
  encoder->endEncoding();
}

void run(MTL::CommandBuffer* commands) {
  commands->commit();
  commands->waitUntilCompleted();
}

void run_compute(const std::function<void(Compute*)>& body) {
  MTL::CommandBuffer* commands = make_commands();
  encode_compute(commands, body);
  run(commands);
}

void run_blit(const std::function<void(Blit*)>& body) {
  MTL::CommandBuffer* commands = make_commands();
  encode_blit(commands, body);
  run(commands);
}

void dispatch_one_thread(Compute* encoder) {
  encoder->dispatchThreadgroups(one, one);
}

void append_digit(Compute* encoder, MTL::Buffer* log, std::uint32_t digit) {
  encoder->setComputePipelineState(make_pipeline("append_digit"));
  encoder->setBuffer(log, 0, 0);
  encoder->setBytes(&digit, sizeof(digit), 1);
  dispatch_one_thread(encoder);
}

void encode_fill(MTL::CommandBuffer* commands, MTL::Buffer* buffer, std::uint8_t value) {
  encode_blit(commands, [&](Blit* blit) { blit->fillBuffer(buffer, {0, buffer->length()}, value); });
}

void fill_on_gpu(MTL::Buffer* buffer, std::uint8_t value) {
  MTL::CommandBuffer* commands = make_commands();
  encode_fill(commands, buffer, value);
  run(commands);
}

void synchronize(MTL::Buffer* buffer) {
  run_blit([&](Blit* blit) { blit->synchronizeResource(buffer); });
}

}  // namespace anymetal::metal_emulator::rules
