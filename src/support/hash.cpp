#include "support/hash.h"

#include <fmt/core.h>
#include <array>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace anymetal {

Digest& Digest::add(std::string_view part) {
  const XXH128_hash_t of_part = XXH3_128bits(part.data(), part.size());
  const std::array<std::uint64_t, 4> chain{high_, low_, of_part.high64, of_part.low64};
  const XXH128_hash_t combined = XXH3_128bits(chain.data(), sizeof(chain));
  high_ = combined.high64;
  low_ = combined.low64;
  return *this;
}

std::string Digest::hex() const {
  return fmt::format("{:016x}{:016x}", high_, low_);
}

std::string xxh3_128(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return {reinterpret_cast<const char*>(canonical.digest), sizeof(canonical.digest)};
}

}  // namespace anymetal
