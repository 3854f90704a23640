#include <algorithm>
#include <memory>

#include "runtime/immediate_work.h"
#include "runtime/lending.h"
#include "support/fail.h"
#include "tensor/dlpack.h"
#include "tensor/footprint.h"

namespace anymetal {
namespace dlpack {
namespace {

bool is_read_only(const Tensor& tensor) {
  const Buffer buffer = tensor.buffer();
  return buffer.frozen() || buffer.allowed_access() == AllowedAccess::Read;
}

/// The view points into the tensor, which must stay where it is.
View describe(const Tensor& tensor, const std::optional<runtime::Loan>& loan, bool on_host) {
  View view{.data = nullptr,
            .place = on_host ? Place{Platform::Cpu, 0} : place_of(tensor.device()),
            .rank = static_cast<std::int32_t>(tensor.rank()),
            .type = type_of(tensor.dtype()),
            .shape = const_cast<std::int64_t*>(tensor.shape().data()),
            .strides = const_cast<std::int64_t*>(tensor.strides().data()),
            .byte_offset = 0};
  if (!loan) return view;
  const std::size_t origin = static_cast<std::size_t>(tensor::origin_of(tensor)) * size_of(tensor.dtype());
  if (view.place.platform == Platform::Metal) {
    view.data = reinterpret_cast<void*>(loan->handle().value);
    view.byte_offset = loan->handle().offset + origin;
  } else {
    // Several consumers ignore byte_offset.
    view.data =
        (on_host ? runtime::shared_host_address(tensor.buffer()) : reinterpret_cast<std::byte*>(loan->handle().value)) +
        origin;
  }
  return view;
}

template <class Managed>
Managed* export_as(const Tensor& tensor, bool on_host) {
  struct Owner {
    explicit Owner(Tensor exported) : tensor(std::move(exported)) {}

    Tensor tensor;
    std::optional<runtime::Loan> loan;
    Managed managed = {};
  };
  runtime::ImmediateWork::require_allowed("exporting a tensor");
  auto owner = std::make_unique<Owner>(tensor);
  if (tensor.size() > 0) owner->loan.emplace(tensor.buffer());
  Managed& managed = owner->managed;
  managed.view = describe(owner->tensor, owner->loan, on_host);
  managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->context); };
  managed.context = owner.release();
  return &managed;
}

}  // namespace

Place place_of(const Device& device) {
  const std::string& name = device.info().name;
  const auto* known =
      std::ranges::find_if(platform_names, [&](const auto& each) { return name.starts_with(each.second); });
  const std::size_t colon = name.find(':');
  return {known->first, colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1))};
}

bool is_on_host(const Tensor& tensor) {
  return tensor.size() == 0 || runtime::shared_host_address(tensor.buffer()) != nullptr;
}

Versioned* export_versioned(const Tensor& tensor, bool on_host) {
  const std::uint64_t flags = is_read_only(tensor) ? Versioned::read_only : 0;
  auto* managed = export_as<Versioned>(tensor, on_host);
  managed->major = Versioned::our_major;
  managed->flags = flags;
  return managed;
}

Legacy* export_legacy(const Tensor& tensor, bool on_host) {
  if (is_read_only(tensor)) {
    fail<ArgumentError>("the tensor is read-only, which DLPack can tell only from version 1.0 on; export a copy");
  }
  return export_as<Legacy>(tensor, on_host);
}

}  // namespace dlpack

void hand_over(const Tensor& tensor, std::optional<NativeStream> consumer) {
  runtime::ImmediateWork::require_allowed("exporting a tensor");
  if (tensor.size() > 0) runtime::hand_to(consumer, tensor.buffer());
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, std::optional<NativeStream> consumer) {
  hand_over(tensor, consumer);
  return reinterpret_cast<DLManagedTensorVersioned*>(dlpack::export_versioned(tensor, false));
}

DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, std::optional<NativeStream> consumer) {
  hand_over(tensor, consumer);
  return reinterpret_cast<DLManagedTensor*>(dlpack::export_legacy(tensor, false));
}

}  // namespace anymetal
