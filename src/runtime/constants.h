#pragma once

#include "anymetal/module.h"
#include "msl/module.h"

namespace anymetal::runtime {

/// Looks each constant up and gives it its declared type. Throws ArgumentError.
msl::ConstantValues resolve_constants(const Module& module, const KernelInfo& kernel, const Constants& constants);

/// The inverse, by name. Each value has the index and the size of a declared constant.
Constants decode_constants(std::span<const FunctionConstantInfo> declared, const msl::ConstantValues& values);

/// With no constant set.
std::vector<Specialization> every_kernel(const Module& module);

/// Such as "{rows=4, scale=(0.5, 2)}".
std::string describe(const Constants& constants);
/// The kernel's name, and its constants if it has any.
std::string describe(const Specialization& specialization);

}  // namespace anymetal::runtime
