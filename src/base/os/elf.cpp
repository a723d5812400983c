#include "base/os/elf.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace bracket {
namespace {

template <class Entry>
std::vector<Entry> read_table(const fs::path& path, std::size_t offset, std::size_t count) {
  const std::string bytes =
      read_file(path, std::min<std::size_t>(count, 4096) * sizeof(Entry), offset).value_or("");
  std::vector<Entry> table(bytes.size() / sizeof(Entry));
  if (!table.empty()) std::memcpy(table.data(), bytes.data(), table.size() * sizeof(Entry));
  return table;
}

std::string read_c_string(const fs::path& path, std::size_t offset) {
  const std::string bytes = read_file(path, 65536, offset).value_or("");
  return bytes.substr(0, bytes.find('\0'));
}

std::optional<std::string> read_search_path(const fs::path& path, const std::vector<Elf64_Phdr>& segments,
                                            const Elf64_Phdr& dynamic) {
  std::optional<std::size_t> entry;
  Elf64_Addr strings = 0;
  for (const auto& tag :
       read_table<Elf64_Dyn>(path, dynamic.p_offset, dynamic.p_filesz / sizeof(Elf64_Dyn))) {
    if (tag.d_tag == DT_NULL) break;
    if (tag.d_tag == DT_STRTAB) strings = tag.d_un.d_ptr;
    if (tag.d_tag == DT_RUNPATH || (tag.d_tag == DT_RPATH && !entry)) entry = tag.d_un.d_val;
  }
  for (const auto& segment : segments) {
    if (entry && segment.p_type == PT_LOAD && strings >= segment.p_vaddr &&
        strings - segment.p_vaddr < segment.p_filesz)
      return read_c_string(path, strings - segment.p_vaddr + segment.p_offset + *entry);
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfInfo> read_elf(const fs::path& path) {
  const auto header = read_table<Elf64_Ehdr>(path, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64)
    return std::nullopt;
  ElfInfo info;
  const auto segments = read_table<Elf64_Phdr>(path, header[0].e_phoff, header[0].e_phnum);
  for (const auto& segment : segments) {
    if (segment.p_type == PT_INTERP) info.interpreter = read_c_string(path, segment.p_offset);
    if (segment.p_type == PT_DYNAMIC) info.search_path = read_search_path(path, segments, segment);
  }
  return info;
}

}  // namespace bracket
