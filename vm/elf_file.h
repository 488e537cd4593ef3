#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace relay {

/// The parts of a shared object that loading it needs. The views point into its bytes.
struct ElfFile {
  struct Symbol {
    std::string_view name;
    bool is_defined;
    uint64_t address;
    uint64_t size;
  };

  /// Throws Error unless the bytes are a shared object for this CPU with no code that runs on loading.
  explicit ElfFile(std::string_view bytes);

  /// Those to load, in rising order of address. The contents of each lie within the bytes.
  std::vector<Elf64_Phdr> segments;
  /// What becomes read-only once it is relocated, if anything.
  Elf64_Phdr relro{};
  std::vector<Symbol> symbols;
  /// Each names one of `symbols`.
  std::vector<Elf64_Rela> relocations;
};

/// The kinds of relocation that kernels have: an address in the library, and three ways to store a symbol's.
#ifdef __aarch64__
inline constexpr uint16_t kElfMachine = EM_AARCH64;
inline constexpr uint32_t kRelativeRelocation = R_AARCH64_RELATIVE;
inline constexpr uint32_t kSymbolRelocations[] = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#else
inline constexpr uint16_t kElfMachine = EM_X86_64;
inline constexpr uint32_t kRelativeRelocation = R_X86_64_RELATIVE;
inline constexpr uint32_t kSymbolRelocations[] = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64};
#endif

}  // namespace relay
