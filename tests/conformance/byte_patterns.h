#pragma once

#include <cstring>

#include "conformance/suite.h"

namespace anymetal::testing {

/// Bytes whose period is a prime, so that a shift by any power of two shows.
inline Bytes numbered_bytes(std::size_t size, std::size_t first = 1) {
  constexpr std::size_t period = 251;
  Bytes bytes(size);
  for (std::size_t i = 0; i < std::min(size, period); ++i) bytes[i] = static_cast<std::uint8_t>((first + i) % period);
  for (std::size_t done = period; done < size; done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, size - done));
  }
  return bytes;
}

inline Words words_of(const Mapping& mapping) {
  const std::span<const std::uint32_t> words = mapping.as<const std::uint32_t>();
  return {words.begin(), words.end()};
}

}  // namespace anymetal::testing
