#include "backend/cpu/static_memory.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "support/arithmetic.h"

#ifdef __APPLE__
#include <mach-o/loader.h>
#include <mach-o/nlist.h>
#else
#include <elf.h>
#endif

namespace anymetal::cpu {
namespace {

struct Variable {
  std::string_view name;  ///< As C++ mangles it, and followed by the rest of the file.
  std::size_t size;
};

/// All zeros if it lies outside the file.
template <class Record>
Record record_at(std::string_view file, std::size_t table, std::size_t index = 0) {
  Record record{};
  if (table <= file.size() && index < (file.size() - table) / sizeof(Record)) {
    std::memcpy(&record, file.data() + table + index * sizeof(Record), sizeof(Record));
  }
  return record;
}

#ifdef __APPLE__

struct Tables {
  std::vector<section_64> sections;
  symtab_command symbols{};
};

Tables read_load_commands(std::string_view library) {
  Tables tables;
  std::size_t offset = sizeof(mach_header_64);
  for (std::size_t left = record_at<mach_header_64>(library, 0).ncmds; left > 0; --left) {
    const auto command = record_at<load_command>(library, offset);
    if (command.cmdsize == 0 || command.cmdsize > library.size()) break;
    if (command.cmd == LC_SYMTAB) tables.symbols = record_at<symtab_command>(library, offset);
    if (command.cmd == LC_SEGMENT_64) {
      const std::size_t count = record_at<segment_command_64>(library, offset).nsects;
      for (std::size_t i = 0; i < count && tables.sections.size() < MAX_SECT; ++i) {
        tables.sections.push_back(record_at<section_64>(library, offset + sizeof(segment_command_64), i));
      }
    }
    offset += command.cmdsize;
  }
  return tables;
}

// Mach-O records no sizes, so a variable reaches to the next one or to the end of its section.
std::vector<Variable> thread_local_variables(std::string_view library) {
  const Tables tables = read_load_commands(library);
  std::vector<nlist_64> symbols;
  for (std::size_t i = 0; i < tables.symbols.nsyms && i < library.size() / sizeof(nlist_64); ++i) {
    const auto symbol = record_at<nlist_64>(library, tables.symbols.symoff, i);
    if ((symbol.n_type & N_STAB) != 0 || symbol.n_sect == NO_SECT || symbol.n_sect > tables.sections.size()) continue;
    const std::uint32_t type = tables.sections[symbol.n_sect - 1].flags & SECTION_TYPE;
    if (type == S_THREAD_LOCAL_ZEROFILL || type == S_THREAD_LOCAL_REGULAR) symbols.push_back(symbol);
  }
  std::ranges::sort(symbols, {}, &nlist_64::n_value);

  std::vector<Variable> variables;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const section_64& section = tables.sections[symbols[i].n_sect - 1];
    std::uint64_t end = section.addr + section.size;
    if (i + 1 < symbols.size()) end = std::min(end, symbols[i + 1].n_value);
    const std::size_t name = std::size_t{tables.symbols.stroff} + symbols[i].n_un.n_strx + 1;  // After Mach-O's `_`.
    if (name > library.size() || end < symbols[i].n_value) continue;
    variables.push_back({library.substr(name), end - symbols[i].n_value});
  }
  return variables;
}

#else

std::vector<Variable> thread_local_variables(std::string_view library) {
  const auto header = record_at<Elf64_Ehdr>(library, 0);
  std::vector<Variable> variables;
  for (std::size_t section = 0; section < header.e_shnum; ++section) {
    const auto symbols = record_at<Elf64_Shdr>(library, header.e_shoff, section);
    if (symbols.sh_type != SHT_SYMTAB || symbols.sh_size > library.size()) continue;
    const auto names = record_at<Elf64_Shdr>(library, header.e_shoff, symbols.sh_link);
    for (std::size_t i = 0; i < symbols.sh_size / sizeof(Elf64_Sym); ++i) {
      const auto symbol = record_at<Elf64_Sym>(library, symbols.sh_offset, i);
      const std::size_t name = names.sh_offset + symbol.st_name;
      if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS || name > library.size()) continue;
      variables.push_back({library.substr(name), symbol.st_size});
    }
  }
  return variables;
}

#endif

}  // namespace

// Threadgroup variables are the library's thread-local ones, except for those in our own namespace.
std::size_t measure_threadgroup_variables(std::string_view library) {
  constexpr std::string_view our_prefix = "_ZN8anymetal";
  std::size_t total = 0;
  for (const Variable& variable : thread_local_variables(library)) {
    if (!variable.name.starts_with(our_prefix)) total += variable.size;
  }
  return round_up(total, 16);
}

}  // namespace anymetal::cpu
