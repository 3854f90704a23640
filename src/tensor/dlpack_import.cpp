#include <algorithm>
#include <limits>
#include <memory>

#include "runtime/immediate_work.h"
#include "runtime/lending.h"
#include "support/fail.h"
#include "tensor/dlpack.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace dlpack {
namespace {

DType dtype_from(Type type) {
  for (unsigned each = 0; each <= static_cast<unsigned>(DType::Float32); ++each) {
    if (type_of(static_cast<DType>(each)) == type) return static_cast<DType>(each);
  }
  if (type == Type{Type::Code::Float, 64, 1}) throw ArgumentError("there is no float64 on a device; convert it first");
  fail<ArgumentError>("tensors have no DLPack type of code {}, with {} bits and {} lanes",
                      static_cast<unsigned>(type.code), type.bits, type.lanes);
}

/// The elements of a view that lie below its first one, and all from its lowest to its highest.
struct Span {
  std::int64_t below = 0;
  std::int64_t count = 0;
};

Span span_of(const Shape& shape, const Shape& strides, DType dtype) {
  if (tensor::bytes_of(shape, dtype) == 0) return {};
  const std::int64_t most = std::numeric_limits<std::int64_t>::max() / 16;
  Span span{.count = 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) || reach < -most || reach > most ||
        span.count + std::abs(reach) > most) {
      fail<ArgumentError>("the shape {} with strides {} spans more memory than there can be", to_string(shape),
                          to_string(strides));
    }
    span.count += std::abs(reach);
    span.below -= std::min<std::int64_t>(reach, 0);
  }
  return span;
}

bool is_host_memory(Place place) {
  return place.platform == Platform::Cpu || place.platform == Platform::CudaHost;
}

Device device_for(Place place, const std::optional<Device>& wanted) {
  const std::string home = device_name_of(place);
  if (!wanted) return Device::open(home);
  if (!is_host_memory(place) && wanted->info().name != home) {
    fail<ArgumentError>("the tensor is on {}, so {} can only have a copy of it", home, wanted->info().name);
  }
  return *wanted;
}

Buffer import_span(const Device& device, const View& view, std::size_t below, std::size_t size,
                   std::function<void()> release, const ImportOptions& options) {
  if (size == 0) return device.import_host(nullptr, 0, std::move(release), options);
  if (view.data == nullptr) throw ArgumentError("the DLPack tensor has elements, but its data is null");
  const auto data = reinterpret_cast<std::uintptr_t>(view.data);
  const bool is_object = view.place.platform == Platform::Metal;
  std::uint64_t first = 0;
  if (__builtin_add_overflow(is_object ? 0 : data, view.byte_offset, &first) || first < below) {
    fail<ArgumentError>("with byte_offset {}, the DLPack tensor's elements lie outside its memory", view.byte_offset);
  }
  if (const unsigned element = view.type.bits / 8U; first % element != 0) {
    fail<ArgumentError>("the tensor starts at {:#x}, but its type needs a multiple of {}; copy it first", first,
                        element);
  }
  if (is_host_memory(view.place)) {
    return device.import_host(reinterpret_cast<void*>(first - below), size, std::move(release), options);
  }
  const NativeHandle handle = is_object ? NativeHandle{NativeHandle::Kind::MetalBuffer, data, first - below}
                                        : NativeHandle{NativeHandle::Kind::CudaPointer, first - below};
  return device.import_native(handle, size, std::move(release), options);
}

template <class Managed>
Managed& require_managed(void* managed) {
  if (managed == nullptr) throw ArgumentError("the DLPack tensor is null");
  return *static_cast<Managed*>(managed);
}

template <class Managed>
std::function<void()> deleter_of(Managed& managed) {
  return [&managed] {
    if (managed.deleter != nullptr) managed.deleter(&managed);
  };
}

}  // namespace

std::string device_name_of(Place place) {
  if (is_host_memory(place)) return "cpu";
  for (const auto& [platform, name] : platform_names) {
    if (platform == place.platform) return fmt::format("{}:{}", name, place.index);
  }
  fail<ArgumentError>("the tensor is on a DLPack device of type {}; only the CPU, CUDA and Metal can be shared",
                      static_cast<int>(place.platform));
}

const View& view_of(const Versioned& managed) {
  if (managed.major != Versioned::our_major) {
    fail<ArgumentError>("the tensor has DLPack {}.{}, and only version {} can be read", managed.major, managed.minor,
                        Versioned::our_major);
  }
  return managed.view;
}

Tensor import_view(const View& view, bool is_read_only, std::function<void()> release, const DlpackImport& options) {
  runtime::ImmediateWork::require_allowed("importing a tensor");
  const DType dtype = dtype_from(view.type);
  if (view.rank < 0 || (view.rank > 0 && view.shape == nullptr)) {
    fail<ArgumentError>("the DLPack tensor has rank {} and no shape", view.rank);
  }
  const Shape shape(view.shape, view.shape + view.rank);
  tensor::bytes_of(shape, dtype);
  const Shape strides =
      view.strides != nullptr ? Shape(view.strides, view.strides + view.rank) : tensor::row_major_strides(shape);
  const Span span = span_of(shape, strides, dtype);

  // It stays empty until nothing more can throw.
  const auto owned = std::make_shared<std::function<void()>>();
  const auto release_if_owned = [owned] {
    if (*owned) (*owned)();
  };
  const std::size_t size = size_of(dtype);
  const Buffer buffer =
      import_span(device_for(view.place, options.device), view, static_cast<std::size_t>(span.below) * size,
                  static_cast<std::size_t>(span.count) * size, release_if_owned,
                  {.access = is_read_only ? AllowedAccess::Read : AllowedAccess::ReadWrite});
  Tensor result = Tensor(buffer, {span.count}, dtype).as_strided(shape, strides, span.below);
  if (options.producer && span.count > 0) runtime::take_from(*options.producer, buffer);
  owned->swap(release);
  return result;
}

}  // namespace dlpack

Tensor from_dlpack(DLManagedTensorVersioned* managed, const DlpackImport& options) {
  auto& given = dlpack::require_managed<dlpack::Versioned>(managed);
  const dlpack::View& view = dlpack::view_of(given);
  return import_view(view, (given.flags & dlpack::Versioned::read_only) != 0, dlpack::deleter_of(given), options);
}

Tensor from_dlpack(DLManagedTensor* managed, const DlpackImport& options) {
  auto& given = dlpack::require_managed<dlpack::Legacy>(managed);
  return import_view(given.view, false, dlpack::deleter_of(given), options);
}

}  // namespace anymetal
