#include "models/files/refusal.h"

namespace anymetal::llm {

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 120;
  std::string quoted = "'";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return quoted + (text.size() > longest ? "...'" : "'");
}

void require_bytes(const MappedFile& file, std::uint64_t offset, std::uint64_t size, std::string_view part) {
  std::uint64_t end = 0;
  if (__builtin_add_overflow(offset, size, &end)) {
    refuse(file.path(), "the file is damaged: {} claims {} bytes from byte {}", part, size, offset);
  }
  if (end > file.bytes().size()) {
    refuse(file.path(), "the file is cut short or damaged: it needs {} bytes to hold {}, but has {}", end, part,
           file.bytes().size());
  }
}

}  // namespace anymetal::llm
