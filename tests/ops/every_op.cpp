#include "ops/every_op.h"

#include <gtest/gtest.h>

#include "msl/module.h"
#include "ops/common/kernels.h"
#include "ops/inputs.h"
#include "runtime/transfer_kernels.h"

namespace anymetal::testing {
namespace {

/// A few fused kernels hold every element-wise op that takes the type, and every cast from it.
void call_elementwise_ops(const Device& device, DType dtype) {
  const Tensor x = transpose(Tensor::empty(device, {2, 3, 4, 5}, dtype));
  compile([&](const std::vector<Tensor>& /*inputs*/) {
    std::vector<Tensor> results;
    for (const auto& [name, count] : elementwise_ops()) {
      std::vector<Input> inputs(count, x);
      if (count > 1) inputs.back() = true;
      try {
        results.push_back(elementwise(name, inputs));
      } catch (const ArgumentError& error) {
        EXPECT_TRUE(dtype == DType::Bool || is_floating(dtype)) << error.what();
      }
    }
    for (int to = 0; to <= static_cast<int>(DType::Float32); ++to) results.push_back(astype(x, static_cast<DType>(to)));
    return results;
  })();
}

}  // namespace

void call_llama_ops(const Device& device) {
  Inputs inputs(device);
  const Tensor ids = Tensor::zeros(device, {1}, DType::Int32);
  for (const WeightFormat format : weight_formats) {
    inputs.fused_linear(1, format);
    inputs.fused_linear(9, format);
    embedding(inputs.matrix(2, 256, format), ids);
  }
  for (const DType cached : {DType::Float16, DType::Float32}) {
    inputs.attention(1, cached);
    inputs.attention(9, cached);
  }
  for (const std::size_t size : {15, 16}) {
    const Buffer target = device.allocate(size);
    device.stream().fill(target, 0);
    device.stream().copy(device.allocate(size), target);
  }
}

void call_general_ops(const Device& device) {
  for (const DType dtype : {DType::Bool, DType::Int8, DType::UInt64, DType::Float16, DType::BFloat16}) {
    call_elementwise_ops(device, dtype);
  }
  for (const std::int64_t length : {4, 20001, 20000}) {  // With a thread for each row, a group, and in fours.
    const Tensor row = Tensor::empty(device, {length}, DType::BFloat16);
    argmax(row);
    sample(row, Tensor::empty(device, {}, DType::Float32));
    max(Tensor::empty(device, {length}, DType::Int8));
    layer_norm(softmax(row, {.mask = row}), row, row, 0);
    matmul(row, row);
  }
  const Tensor matrix = Tensor::empty(device, {256, 256}, DType::Float16);
  sum(max(add(matrix, matrix.slice(0, 0, 1)), {.axes = Axes{0}}));
  const Tensor images = Tensor::empty(device, {16, 16, 8}, DType::Float16);
  max_pool(conv(images, images), {1});
  conv(images, images.slice(0, 0, 2));
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32}) {
    const Tensor heads = Tensor::empty(device, {2, 16, 16}, dtype);
    matmul(heads, swapaxes(heads, 1, 2));
    attention(heads, heads, heads, {.mask = heads});
  }
  take(images, Tensor::empty(device, {2}, DType::Int64), 0);
}

std::set<std::string> built_in_msl_kernels() {
  std::set<std::string> names{"formula"};
  for (const EmbeddedFile& file : ops::kernel_files()) {
    if (!file.name.ends_with(".metal")) continue;
    const msl::Module module(file.text, {.name = std::string(file.name)}, ops::kernel_files());
    for (const KernelInfo& kernel : module.kernels()) names.insert(kernel.name);
  }
  for (const KernelInfo& kernel : runtime::transfer_kernels().kernels()) names.insert(kernel.name);
  return names;
}

}  // namespace anymetal::testing
