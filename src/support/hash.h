#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace anymetal {

/// A 128-bit hash of a sequence of byte strings. It guards against accidents, not against attackers.
class Digest {
 public:
  /// Parts stay apart: adding "a" then "bc" differs from adding "ab" then "c".
  Digest& add(std::string_view part);

  /// 32 hexadecimal digits.
  std::string hex() const;

  auto operator<=>(const Digest&) const = default;

 private:
  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

/// The 16 bytes of XXH3-128 in their canonical order, for formats that others may read.
std::string xxh3_128(std::string_view bytes);

}  // namespace anymetal
