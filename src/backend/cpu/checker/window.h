#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace anymetal::cpu {

struct Unmap {
  std::size_t size = 0;
  void operator()(std::byte* start) const;
};
using Pages = std::unique_ptr<std::byte, Unmap>;

/// Zeros that a Window can show. Null if the system refuses.
Pages map_showable(std::size_t size);

/// Shows some bytes in the middle of a vast range of addresses that holds nothing else, so that a stray access cannot
/// land in other memory, and its address tells where it strayed from. The rest reads as zeros, and cannot be written.
class Window {
 public:
  // These throw OutOfMemoryError.
  /// Shows new zeros.
  explicit Window(std::size_t size);
  /// Shows the very bytes at `address`, which lie in pages from `map_showable`.
  Window(std::uintptr_t address, std::size_t size);

  std::byte* data() const { return data_; }
  std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(range_.get()); }
  std::size_t extent() const { return range_.get_deleter().size; }

 private:
  void reserve(std::size_t size);

  Pages range_;
  std::byte* data_ = nullptr;
};

}  // namespace anymetal::cpu
