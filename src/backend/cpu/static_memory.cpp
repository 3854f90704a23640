#include "backend/cpu/static_memory.h"

#include <cstring>

#include "support/arithmetic.h"

#ifdef __ELF__
#include <elf.h>
#endif

namespace anymetal::cpu {

#ifdef __ELF__
namespace {

/// All zeros if it lies outside the file.
template <class Record>
Record record_at(std::string_view file, std::size_t table, std::size_t index = 0) {
  Record record{};
  if (table <= file.size() && index < (file.size() - table) / sizeof(Record)) {
    std::memcpy(&record, file.data() + table + index * sizeof(Record), sizeof(Record));
  }
  return record;
}

}  // namespace

// Threadgroup variables are the library's thread-local symbols, except for those in our own namespace.
std::size_t measure_threadgroup_variables(std::string_view library) {
  constexpr std::string_view our_prefix = "_ZN8anymetal";
  const auto header = record_at<Elf64_Ehdr>(library, 0);
  std::size_t total = 0;
  for (std::size_t section = 0; section < header.e_shnum; ++section) {
    const auto symbols = record_at<Elf64_Shdr>(library, header.e_shoff, section);
    if (symbols.sh_type != SHT_SYMTAB || symbols.sh_size > library.size()) continue;
    const auto names = record_at<Elf64_Shdr>(library, header.e_shoff, symbols.sh_link);
    for (std::size_t i = 0; i < symbols.sh_size / sizeof(Elf64_Sym); ++i) {
      const auto symbol = record_at<Elf64_Sym>(library, symbols.sh_offset, i);
      const std::size_t name = names.sh_offset + symbol.st_name;
      if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS || name > library.size()) continue;
      if (!library.substr(name).starts_with(our_prefix)) total += symbol.st_size;
    }
  }
  return round_up(total, 16);
}
#else
std::size_t measure_threadgroup_variables(std::string_view /*library*/) {
  return 0;
}
#endif

}  // namespace anymetal::cpu
