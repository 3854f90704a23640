#pragma once

#include <functional>

#include "anymetal/dlpack.h"
#include "tensor/dlpack_abi.h"

// The steps of an exchange, for bindings whose protocol has more options than the public functions.
namespace anymetal::dlpack {

Place place_of(const Device& device);
/// What `Device::open` takes. Throws ArgumentError for a platform that we have no backend for.
std::string device_name_of(Place place);

/// Throws ArgumentError for another major version.
const View& view_of(const Versioned& managed);
/// `release` is not called if it throws.
Tensor import_view(const View& view, bool is_read_only, std::function<void()> release, const DlpackImport& options);

// These neither wait nor order anything. `on_host` asks for the host's address, which needs `is_on_host`.
Versioned* export_versioned(const Tensor& tensor, bool on_host);
Legacy* export_legacy(const Tensor& tensor, bool on_host);

/// Whether the host sees the very bytes that commands do.
bool is_on_host(const Tensor& tensor);

}  // namespace anymetal::dlpack
