#include "vm/kernel_library.h"

#include <algorithm>
#include <cstring>

#include "runtime/error.h"
#include "runtime/kernel_imports.h"
#include "runtime/wording.h"
#include "vm/code_pages.h"
#include "vm/elf_file.h"

namespace relay {
namespace {

uint64_t page_floor(uint64_t address) { return address - (address % CodePages::page_size()); }
uint64_t page_ceiling(uint64_t address) { return page_floor(address + CodePages::page_size() - 1); }
uint64_t segment_end(const Elf64_Phdr& segment) { return segment.p_vaddr + segment.p_memsz; }

/// Throws unless one segment with these PF_ rights holds the range.
void check_in_segment(const ElfFile& elf, uint64_t address, uint64_t size, uint32_t rights) {
  const auto holds = [&](const Elf64_Phdr& segment) {
    return (segment.p_flags & rights) == rights && address >= segment.p_vaddr &&
           address <= segment_end(segment) && size <= segment_end(segment) - address;
  };
  if (std::ranges::none_of(elf.segments, holds))
    fail("the address {:#x} is in no segment that fits", address);
}

uint64_t address_of_symbol(const ElfFile::Symbol& symbol, uint64_t base) {
  if (symbol.is_defined) return base + symbol.address;
  const auto import = std::ranges::find(kernel_imports(), symbol.name, &KernelImport::name);
  if (import == kernel_imports().end())
    fail("they call {}, which this runtime lacks; use a newer one", printable(symbol.name));
  return reinterpret_cast<uint64_t>(import->address);
}

void relocate(const ElfFile& elf, char* image) {
  const auto base = reinterpret_cast<uint64_t>(image);
  for (const Elf64_Rela& relocation : elf.relocations) {
    const uint32_t kind = ELF64_R_TYPE(relocation.r_info);
    auto value = static_cast<uint64_t>(relocation.r_addend);
    if (kind == kRelativeRelocation) {
      value += base;
    } else if (std::ranges::count(kSymbolRelocations, kind) != 0) {
      value += address_of_symbol(elf.symbols[ELF64_R_SYM(relocation.r_info)], base);
    } else {
      fail("a relocation has the unknown type {}", kind);
    }
    check_in_segment(elf, relocation.r_offset, sizeof value, PF_W);
    std::memcpy(image + relocation.r_offset, &value, sizeof value);
  }
}

void protect_segments(const ElfFile& elf, CodePages& pages) {
  uint64_t previous_end = 0;
  for (const Elf64_Phdr& segment : elf.segments) {
    const uint64_t start = page_floor(segment.p_vaddr);
    if (start < previous_end) fail("two segments share a page of {} bytes", CodePages::page_size());
    previous_end = page_ceiling(segment_end(segment));
    if ((segment.p_flags & PF_X) != 0) {
      if ((segment.p_flags & PF_W) != 0) fail("a segment is both writable and executable");
      pages.make_executable(start, previous_end);
    } else if ((segment.p_flags & PF_W) == 0) {
      pages.make_read_only(start, previous_end);
    }
  }
  if (segment_end(elf.relro) > previous_end) fail("the library protects memory that is not its own");
  pages.make_read_only(page_floor(elf.relro.p_vaddr), page_floor(segment_end(elf.relro)));
}

/// Null if the library does not export it.
std::span<char> exported_bytes(const ElfFile& elf, char* image, std::string_view name, uint32_t rights) {
  const auto symbol = std::ranges::find(elf.symbols, name, &ElfFile::Symbol::name);
  if (symbol == elf.symbols.end() || !symbol->is_defined) return {};
  check_in_segment(elf, symbol->address, symbol->size, rights);
  return {image + symbol->address, symbol->size};
}

}  // namespace

KernelLibrary::KernelLibrary(std::string_view bytes, size_t kernel_count) try {
  const ElfFile elf(bytes);
  const auto pages = std::make_shared<CodePages>(segment_end(elf.segments.back()));
  char* image = pages->data();
  for (const Elf64_Phdr& segment : elf.segments)
    bytes.copy(image + segment.p_vaddr, segment.p_filesz, segment.p_offset);
  relocate(elf, image);
  protect_segments(elf, *pages);

  const std::span<char> table = exported_bytes(elf, image, kKernelTableSymbol, PF_R);
  if (table.data() == nullptr || table.size() / sizeof(KernelFunction) < kernel_count)
    fail("the library has no table of {} kernels", kernel_count);
  const std::span<char> slot = exported_bytes(elf, image, kIndexReportSymbol, PF_W);
  const std::span<char> text = exported_bytes(elf, image, kKernelArithmeticSymbol, PF_R);
  pages_ = pages;
  table_ = reinterpret_cast<const KernelFunction*>(table.data());
  report_slot_ = slot.size() == sizeof(IndexReport) ? slot.data() : nullptr;
  arithmetic_ = {text.data(), text.size()};
} catch (const Error& error) {
  fail("cannot load the kernels: {}", error.what());
}

void KernelLibrary::report_indices_to(IndexReport report) {
  if (report_slot_ != nullptr) std::memcpy(report_slot_, &report, sizeof report);
}

std::vector<std::string> KernelLibrary::arithmetic() const {
  std::vector<std::string> types;
  std::string_view text = arithmetic_;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    types.emplace_back(text.substr(0, end));
  return types;
}

}  // namespace relay
