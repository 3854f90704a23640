#include "bundle/contents.h"

#include "support/fail.h"

namespace anymetal::bundle {

std::optional<std::string> Target::refusal_on(std::string_view device_platform, std::uint32_t device_abi) const {
  if (platform != device_platform) return fmt::format("is for {}, not {}", platform, device_platform);
  if (abi != device_abi) return fmt::format("has kernel ABI {}, while this AnyMetal has {}", abi, device_abi);
  return std::nullopt;
}

const std::string& Code::binary(const std::string& name) const {
  const auto found = binaries.find(name);
  if (found == binaries.end()) fail<FormatError>("the bundle's code for {} lacks the binary '{}'", target.name, name);
  return found->second;
}

}  // namespace anymetal::bundle
