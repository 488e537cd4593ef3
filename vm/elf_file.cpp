#include "vm/elf_file.h"

#include "runtime/error.h"

namespace relay {
namespace {

/// Far more than any code needs, and small enough that sums of addresses cannot overflow.
constexpr uint64_t kMaxElfAddress = uint64_t{1} << 32;

std::string_view elf_part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail("the library is truncated");
  return bytes.substr(offset, size);
}

/// A copy, since the bytes need not be aligned.
template <typename Entry>
std::vector<Entry> elf_table(std::string_view bytes, uint64_t offset, uint64_t size) {
  const std::string_view part = elf_part(bytes, offset, size);
  std::vector<Entry> entries(size / sizeof(Entry));
  part.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

std::vector<ElfFile::Symbol> elf_symbols(std::string_view bytes, const Elf64_Shdr& table,
                                         const Elf64_Shdr& strings) {
  const std::string_view names = elf_part(bytes, strings.sh_offset, strings.sh_size);
  std::vector<ElfFile::Symbol> symbols;
  for (const Elf64_Sym& symbol : elf_table<Elf64_Sym>(bytes, table.sh_offset, table.sh_size)) {
    const size_t end = names.find('\0', symbol.st_name);
    if (end == std::string_view::npos) fail("a symbol has no name");
    symbols.push_back({names.substr(symbol.st_name, end - symbol.st_name), symbol.st_shndx != SHN_UNDEF,
                       symbol.st_value, symbol.st_size});
  }
  return symbols;
}

}  // namespace

ElfFile::ElfFile(std::string_view bytes) {
  if (!bytes.starts_with(ELFMAG)) fail("the library is not an ELF file");
  const Elf64_Ehdr header = elf_table<Elf64_Ehdr>(bytes, 0, sizeof(Elf64_Ehdr))[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN || header.e_machine != kElfMachine)
    fail("the library is not a shared object for this CPU");

  for (const auto& segment :
       elf_table<Elf64_Phdr>(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))) {
    if (segment.p_type != PT_LOAD && segment.p_type != PT_GNU_RELRO) continue;
    if (segment.p_vaddr > kMaxElfAddress || segment.p_memsz > kMaxElfAddress ||
        segment.p_filesz > segment.p_memsz)
      fail("a segment is too large");
    if (segment.p_type == PT_GNU_RELRO) {
      relro = segment;
      continue;
    }
    if (!segments.empty() && segment.p_vaddr < segments.back().p_vaddr + segments.back().p_memsz)
      fail("the segments overlap");
    elf_part(bytes, segment.p_offset, segment.p_filesz);
    segments.push_back(segment);
  }
  if (segments.empty()) fail("the library has no segments");

  const auto sections = elf_table<Elf64_Shdr>(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_INIT_ARRAY) fail("the library has constructors");
    if (section.sh_type == SHT_DYNSYM && section.sh_link < sections.size())
      symbols = elf_symbols(bytes, section, sections[section.sh_link]);
    if (section.sh_type == SHT_RELA) {
      const auto table = elf_table<Elf64_Rela>(bytes, section.sh_offset, section.sh_size);
      relocations.insert(relocations.end(), table.begin(), table.end());
    }
  }
  for (const Elf64_Rela& relocation : relocations) {
    if (ELF64_R_SYM(relocation.r_info) >= symbols.size()) fail("a relocation names no symbol");
  }
}

}  // namespace relay
