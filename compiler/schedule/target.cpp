#include "compiler/schedule/target.h"

#include <algorithm>

#include "runtime/error.h"
#include "vm/cpu_features.h"

namespace relay::compiler {
namespace {

/// Each level outranks the one before it with all of its extensions.
constexpr int kRankOfALevel = 100;
/// CPUs with AVX-512 have 1 MB or more of second-level cache. Others have 512 KB or so.
constexpr int64_t kSmallCacheBudget = 320 << 10;
constexpr int64_t kLargeCacheBudget = 640 << 10;

/// Features that a name may add to a level.
struct Extension {
  std::string_view name;
  std::string_view level;
  std::vector<std::string> features;
  int rank;
  /// Whether `native` takes it, which needs tests that have run on a real CPU with it.
  bool is_proven;
};

std::vector<Extension> extensions() {
  return {{"vnni", "x86-64-v3", {"avxvnni"}, 1, true},
          {"vnni", "x86-64-v4", {"avx512vnni"}, 1, true},
          {"amx", "x86-64-v4", {"amx-tile", "amx-int8"}, 2, true},
          {"i8mm", "aarch64", {"i8mm"}, 1, false}};
}

Target extended(Target target, const Extension& extension) {
  if (target.has(extension.features[0])) return target;
  target.name += fmt::format("+{}", extension.name);
  target.features.insert(target.features.end(), extension.features.begin(), extension.features.end());
  target.rank += extension.rank;
  return target;
}

/// Within an architecture, each level extends the one before it.
std::vector<Target> levels() {
  std::vector<Target> all = {{"x86-64", "x86-64", {}, kRankOfALevel, "x86-64", 4, 16, kSmallCacheBudget}};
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
  widest.cache_budget = kLargeCacheBudget;
  all.push_back({"aarch64", "aarch64", {"neon"}, kRankOfALevel, "generic", 4, 32, kSmallCacheBudget});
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
