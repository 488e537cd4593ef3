#include "vm/cpu_features.h"

#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#error "Relay VM runs on x86-64 and aarch64"
#endif

#include <array>
#include <span>

namespace relay {
namespace {

/// The words in which a CPU reports its features: CPUID's on x86-64, and the auxiliary vector's on aarch64.
enum Word : uint8_t {
  Leaf1Ecx,
  Leaf1Edx,
  Leaf7Ebx,
  Leaf7Ecx,
  Leaf7Edx,
  Leaf71Eax,
  ExtendedEcx,
  Hwcap,
  Hwcap2
};

/// The bits of XCR0 by which the operating system says that it saves the vector registers.
constexpr uint32_t kYmmState = 0x06;
constexpr uint32_t kZmmState = 0xe6;
constexpr uint32_t kTileState = 0x60000;

struct Feature {
  std::string_view name;
  Word word;
  int bit;
  uint32_t state = 0;
};

constexpr Feature kX86Features[] = {
    {"cx8", Leaf1Edx, 8},
    {"cmov", Leaf1Edx, 15},
    {"mmx", Leaf1Edx, 23},
    {"fxsr", Leaf1Edx, 24},
    {"sse", Leaf1Edx, 25},
    {"sse2", Leaf1Edx, 26},
    {"sse3", Leaf1Ecx, 0},
    {"ssse3", Leaf1Ecx, 9},
    {"cx16", Leaf1Ecx, 13},
    {"sse4.1", Leaf1Ecx, 19},
    {"sse4.2", Leaf1Ecx, 20},
    {"crc32", Leaf1Ecx, 20},
    {"movbe", Leaf1Ecx, 22},
    {"popcnt", Leaf1Ecx, 23},
    {"xsave", Leaf1Ecx, 26},
    {"sahf", ExtendedEcx, 0},
    {"lzcnt", ExtendedEcx, 5},
    {"prfchw", ExtendedEcx, 8},
    {"bmi", Leaf7Ebx, 3},
    {"bmi2", Leaf7Ebx, 8},
    {"fma", Leaf1Ecx, 12, kYmmState},
    {"avx", Leaf1Ecx, 28, kYmmState},
    {"f16c", Leaf1Ecx, 29, kYmmState},
    {"avx2", Leaf7Ebx, 5, kYmmState},
    {"avxvnni", Leaf71Eax, 4, kYmmState},
    {"avx512f", Leaf7Ebx, 16, kZmmState},
    {"avx512dq", Leaf7Ebx, 17, kZmmState},
    {"avx512cd", Leaf7Ebx, 28, kZmmState},
    {"avx512bw", Leaf7Ebx, 30, kZmmState},
    {"avx512vl", Leaf7Ebx, 31, kZmmState},
    {"avx512vbmi", Leaf7Ecx, 1, kZmmState},
    {"avx512vbmi2", Leaf7Ecx, 6, kZmmState},
    {"avx512vnni", Leaf7Ecx, 11, kZmmState},
    {"avx512fp16", Leaf7Edx, 23, kZmmState},
    {"avx512bf16", Leaf71Eax, 5, kZmmState},
    {"amx-bf16", Leaf7Edx, 22, kTileState},
    {"amx-tile", Leaf7Edx, 24, kTileState},
    {"amx-int8", Leaf7Edx, 25, kTileState},
};

constexpr Feature kAArch64Features[] = {
    {"fp-armv8", Hwcap, 0}, {"neon", Hwcap, 1},   {"fullfp16", Hwcap, 10}, {"dotprod", Hwcap, 20},
    {"sve", Hwcap, 22},     {"i8mm", Hwcap2, 13}, {"bf16", Hwcap2, 14},
};

struct HostReport {
  std::array<uint64_t, Hwcap2 + 1> words{};
  uint32_t state = 0;
};

HostReport read_host() {
  HostReport host;
#if defined(__x86_64__)
  const auto cpuid = [](unsigned leaf, unsigned subleaf) {
    std::array<unsigned, 4> out{};
    __get_cpuid_count(leaf, subleaf, out.data(), &out[1], &out[2], &out[3]);
    return out;
  };
  const auto leaf1 = cpuid(1, 0);
  const auto leaf7 = cpuid(7, 0);
  host.words = {leaf1[2],
                leaf1[3],
                leaf7[1],
                leaf7[2],
                leaf7[3],
                leaf7[0] >= 1 ? cpuid(7, 1)[0] : 0,
                cpuid(0x80000001, 0)[2]};
  if ((leaf1[2] & bit_OSXSAVE) != 0) __asm__ volatile("xgetbv" : "=a"(host.state) : "c"(0) : "edx");
#else
  host.words[Hwcap] = getauxval(AT_HWCAP);
  host.words[Hwcap2] = getauxval(AT_HWCAP2);
#endif
  return host;
}

/// Linux kills a process that touches AMX's tiles without having asked. One grant covers all its threads.
bool request_tiles() {
#if defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack.
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

const Feature* find_feature(std::string_view name) {
  std::span<const Feature> features = kX86Features;
  if (host_architecture() == "aarch64") features = kAArch64Features;
  for (const Feature& feature : features) {
    if (feature.name == name) return &feature;
  }
  return nullptr;
}

}  // namespace

std::string_view host_architecture() {
#if defined(__x86_64__)
  return "x86-64";
#else
  return "aarch64";
#endif
}

bool host_supports(std::string_view feature) {
  static const HostReport host = read_host();
  const Feature* known = find_feature(feature);
  if (known == nullptr || ((host.words[known->word] >> known->bit) & 1) == 0 ||
      (host.state & known->state) != known->state)
    return false;
  if (known->state != kTileState) return true;
  static const bool may_use_tiles = request_tiles();
  return may_use_tiles;
}

}  // namespace relay
