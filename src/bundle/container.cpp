#include "bundle/container.h"

#include "support/fail.h"
#include "support/hash.h"

namespace anymetal::bundle {
namespace {

// As in PNG, a transfer that drops the high bit or converts line ends spoils the signature.
constexpr std::string_view signature = "\211AMLIB\r\n";

struct Field {
  std::size_t offset;
  std::size_t size;

  constexpr std::size_t end() const { return offset + size; }
};

// Every version of the format has the first three, so that damage is never taken for a newer version.
constexpr Field checksum_field{8, 16};
constexpr Field file_size_field{24, 8};
constexpr Field version_field{32, 4};
constexpr Field index_size_field{36, 8};
constexpr std::size_t header_size = index_size_field.end();

void write_number(std::string& file, Field field, std::uint64_t number) {
  for (std::size_t i = 0; i < field.size; ++i) file[field.offset + i] = static_cast<char>(number >> (8 * i));
}

std::uint64_t read_number(std::string_view file, Field field) {
  std::uint64_t number = 0;
  for (std::size_t i = field.end(); i-- > field.offset;) number = number << 8 | static_cast<unsigned char>(file[i]);
  return number;
}

std::string checksum_of(std::string_view file) {
  return xxh3_128(file.substr(checksum_field.end()));
}

}  // namespace

std::string pack(Sections sections, std::uint32_t version) {
  std::string file(signature);
  file.resize(header_size);
  file.append(sections.index).append(sections.binaries);
  write_number(file, file_size_field, file.size());
  write_number(file, version_field, version);
  write_number(file, index_size_field, sections.index.size());
  file.replace(checksum_field.offset, checksum_field.size, checksum_of(file));
  return file;
}

Sections unpack(std::string_view file, std::string_view name) {
  if (file.starts_with("MTLB")) {
    fail<FormatError>("{} is not an AnyMetal bundle but a Metal library, which only Apple's GPUs run", name);
  }
  if (!signature.starts_with(file.substr(0, signature.size()))) {
    fail<FormatError>("{} is not an AnyMetal bundle: it lacks the signature that `anymetal compile -o` writes", name);
  }
  if (file.size() < header_size) {
    fail<FormatError>("{} is truncated: it has {} bytes, and a bundle's header alone has {}", name, file.size(),
                      header_size);
  }
  if (file.size() > max_bytes) fail<FormatError>("{} has {} bytes, but the limit is {}", name, file.size(), max_bytes);
  if (const std::uint64_t size = read_number(file, file_size_field); size != file.size()) {
    fail<FormatError>("{} is {}: it has {} bytes, but its header says {}", name,
                      size > file.size() ? "truncated" : "damaged", file.size(), size);
  }
  if (file.substr(checksum_field.offset, checksum_field.size) != checksum_of(file)) {
    fail<FormatError>("{} is damaged: its checksum does not match its contents", name);
  }
  if (const std::uint64_t version = read_number(file, version_field); version != format_version) {
    fail<FormatError>("{} has bundle format {}, but this AnyMetal reads format {}; upgrade, or compile it again", name,
                      version, format_version);
  }
  const std::string_view body = file.substr(header_size);
  const std::uint64_t index_size = read_number(file, index_size_field);
  if (index_size > body.size()) {
    fail<FormatError>("{} is malformed: its index has {} bytes, but only {} follow the header", name, index_size,
                      body.size());
  }
  return {body.substr(0, index_size), body.substr(index_size)};
}

bool is_binary(std::string_view file) {
  constexpr std::size_t sample = 64;
  return file.starts_with(signature.front()) || file.substr(0, sample).find('\0') != std::string_view::npos;
}

}  // namespace anymetal::bundle
