#include "compiler/schedule/target.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "runtime/error.h"
#include "vm/cpu_features.h"

namespace relay::compiler {
namespace {

/// Each level outranks the one before it with all of its extensions.
constexpr int kRankOfALevel = 100;
/// As Zen 2 and 3 have it; as Skylake's servers and Zen 4 do; and as Sapphire Rapids does.
constexpr Core kPlainCore = {{32 << 10, 8}, {512 << 10, 8}, 2, 2, true};
constexpr Core kAvx512Core = {{32 << 10, 8}, {1 << 20, 8}};
constexpr Core kAmxCore = {{48 << 10, 12}, {2 << 20, 16}};

/// Features that a name may add to a level.
struct Extension {
  std::string_view name;
  std::string_view level;
  std::vector<std::string> features;
  int rank;
  /// Whether `native` takes it, which needs tests that have run on a real CPU with it.
  bool is_proven;
  /// If every CPU that has it has more than the level promises.
  std::optional<Core> core;
};

std::vector<Extension> extensions() {
  return {{"vnni", "x86-64-v3", {"avxvnni"}, 1, true},
          {"vnni", "x86-64-v4", {"avx512vnni"}, 1, true},
          {"bf16", "x86-64-v4", {"avx512bf16"}, 2, true},
          {"amx", "x86-64-v4", {"amx-tile", "amx-int8", "amx-bf16"}, 4, true, kAmxCore},
          {"dotprod", "aarch64", {"dotprod"}, 1, false},
          {"bf16", "aarch64", {"bf16"}, 2, false},
          {"i8mm", "aarch64", {"i8mm"}, 4, false}};
}

Target extended(Target target, const Extension& extension) {
  if (target.has(extension.features[0])) return target;
  target.name += fmt::format("+{}", extension.name);
  target.features.insert(target.features.end(), extension.features.begin(), extension.features.end());
  target.rank += extension.rank;
  target.core = extension.core.value_or(target.core);
  return target;
}

/// Within an architecture, each level extends the one before it.
std::vector<Target> levels() {
  std::vector<Target> all = {{"x86-64", "x86-64", {}, kRankOfALevel, "x86-64", 4, 16, kPlainCore}};
  const auto extend = [&](const char* name, std::vector<std::string> features) -> Target& {
    Target level = all.back();
    level.name = level.llvm_cpu = name;
    level.features.insert(level.features.end(), features.begin(), features.end());
    level.rank += kRankOfALevel;
    return all.emplace_back(std::move(level));
  };
  extend("x86-64-v2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"});
  extend("x86-64-v3", {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"}).lanes = 8;
  Target& widest = extend("x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  widest = widest.with_vectors(16, 32);
  widest.core = kAvx512Core;
  all.push_back({"aarch64", "aarch64", {"neon"}, kRankOfALevel, "generic", 4, 32, kPlainCore});
  return all;
}

Target level_named(std::string_view name) {
  if (name == "native") return Target::native();
  std::string known = "native";
  for (const Target& level : levels()) {
    if (level.name == name) return level;
    known += ", " + level.name;
  }
  for (const Extension& extension : extensions())
    known += fmt::format(", {}+{}", extension.level, extension.name);
  fail("unknown target '{}'\n  the targets are {}", name, known);
}

/// What the host does not report stays as the target has it.
Core host_core(const Target& target) {
  Core core = target.core;
  const auto read = [](Cache& cache, int size_name, int ways_name) {
    const Cache reported = {sysconf(size_name), sysconf(ways_name)};
    if (reported.ways > 0 && reported.bytes >= reported.ways) cache = reported;
  };
  read(core.first_level, _SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL1_DCACHE_ASSOC);
  read(core.second_level, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL2_CACHE_ASSOC);
#if defined(__x86_64__)
  core.has_fast_third_level = __builtin_cpu_is("amd");
  // No CPU reports its ports. These take an AVX-512 vector in two halves, or have one multiplier for it.
  const bool is_zen_4 = __builtin_cpu_is("amdfam19h");
  const bool is_intel_client =
      __builtin_cpu_is("icelake-client") || __builtin_cpu_is("tigerlake") || __builtin_cpu_is("rocketlake");
  if (target.has("avx512f") && (is_zen_4 || is_intel_client)) core.multiply_adds = 1;
  if (target.has("avx512f") && is_zen_4) core.loads = 1;
#endif
  return core;
}

}  // namespace

Target Target::named(std::string_view name) {
  const size_t plus = name.rfind('+');
  if (plus == std::string_view::npos) return level_named(name);
  const Target target = named(name.substr(0, plus));
  for (const Extension& extension : extensions()) {
    if (extension.name == name.substr(plus + 1) && extension.level == target.level())
      return extended(target, extension);
  }
  return level_named(name);
}

Target Target::native() {
  std::vector<Target> runnable = levels();
  std::erase_if(runnable, [](const Target& level) { return !level.runs_on_host(); });
  if (runnable.empty()) fail("no target suits this CPU; name one with --target");
  Target best = std::ranges::max(runnable, {}, &Target::rank);
  for (const Extension& extension : extensions()) {
    if (extension.is_proven && extension.level == best.level() && extended(best, extension).runs_on_host())
      best = extended(best, extension);
  }
  best.core = host_core(best);
  return best;
}

bool Target::has(std::string_view feature) const { return std::ranges::count(features, feature) > 0; }

bool Target::runs_on_host() const {
  return architecture == host_architecture() && std::ranges::all_of(features, host_supports);
}

Target Target::with_vectors(int new_lanes, int new_registers) const {
  Target changed = *this;
  changed.lanes = new_lanes;
  changed.registers = new_registers;
  return changed;
}

}  // namespace relay::compiler
