#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/module.h"
#include "backend/compiler.h"
#include "bundle/contents.h"

namespace anymetal::runtime {

/// A bundle, read and checked. It is immutable.
class LoadedBundle {
 public:
  /// Throws FormatError.
  LoadedBundle(std::string_view file, std::string name);

  const std::string& name() const { return name_; }
  const bundle::Contents& contents() const { return contents_; }
  const Digest& digest() const { return digest_; }
  const std::vector<BundleEntry>& entries() const { return entries_; }

  /// The best code that the device can run. Throws ArgumentError if no entry has these constants, and FormatError if
  /// none of those suits the device.
  const bundle::Code& select(const KernelInfo& kernel, const msl::ConstantValues& constants,
                             const backend::Compiler& compiler, const DeviceInfo& device) const;

 private:
  [[noreturn]] void refuse_constants(const KernelInfo& kernel, const msl::ConstantValues& constants) const;

  std::string name_;
  bundle::Contents contents_;
  Digest digest_;
  std::vector<BundleEntry> entries_;
};

/// The constants of an entry that are set.
msl::ConstantValues values_of(const bundle::Entry& entry);

/// Compiles with the backend that knows `target`. Throws ArgumentError if none does.
std::vector<bundle::Code> compile_for_target(std::string_view target, const backend::OfflineJob& job);

/// The bytes of a bundle of `module`, which has its source.
std::string build_bundle(const Module& module, const BundleOptions& options, DiskCache& cache, unsigned threads);

}  // namespace anymetal::runtime
