#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/tensor.h"

// From <dlpack/dlpack.h>, version 1, which only the caller needs.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Exchanges tensors with other libraries, with no copy.
namespace anymetal {

/// Another library's `CUstream` or `cudaStream_t`. The CPU and Metal have none: there, the host waits.
using NativeStream = std::uintptr_t;

struct DlpackImport {
  /// By default the one that holds the memory, with default options. Any device takes host memory.
  std::optional<Device> device = {};
  /// All use of the tensor comes after the work that is in this stream now. With none, that work must have ended.
  std::optional<NativeStream> producer = {};
};

// The deleter is called once, on any thread, when the last view is gone and the last command has ended. If the import
// throws, the caller still owns `managed`.
Tensor from_dlpack(DLManagedTensorVersioned* managed, const DlpackImport& options = {});
Tensor from_dlpack(DLManagedTensor* managed, const DlpackImport& options = {});

/// Makes `consumer`, or else the host, wait for all pending work on the tensor. Throws if that is known to have failed.
void hand_over(const Tensor& tensor, std::optional<NativeStream> consumer = {});

// These hand the tensor over, and keep its memory until the deleter is called. On Metal, `data` is the `MTLBuffer` and
// `byte_offset` the place in it.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, std::optional<NativeStream> consumer = {});
/// Throws ArgumentError for a read-only tensor, which this form cannot mark.
[[nodiscard]] DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, std::optional<NativeStream> consumer = {});

}  // namespace anymetal
