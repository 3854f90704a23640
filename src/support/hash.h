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

}  // namespace anymetal
