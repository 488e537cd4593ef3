#include "compiler/kernels/target.h"

#include <algorithm>

#include "runtime/error.h"
#include "vm/cpu_features.h"

namespace relay::compiler {

namespace {

/// Within an architecture, each target extends the one before it.
std::vector<Target> all_targets() {
  std::vector<Target> targets{{"x86-64", "x86-64", {}, 4, 16}};
  const auto extend = [&](const char* name, int lanes, int registers, std::vector<std::string> features) {
    Target target = targets.back().with_vectors(lanes, registers);
    target.name = name;
    target.features.insert(target.features.end(), features.begin(), features.end());
    targets.push_back(std::move(target));
  };
  extend("x86-64-v2", 4, 16, {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"});
  extend("x86-64-v3", 8, 16, {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"});
  extend("x86-64-v4", 16, 32, {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  targets.push_back({"aarch64", "aarch64", {"neon"}, 4, 32});
  return targets;
}

}  // namespace

Target Target::named(std::string_view name) {
  if (name == "native") return native();
  std::string known = "native";
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    known += ", " + target.name;
  }
  fail("unknown target '{}'\n  the targets are {}", name, known);
}

Target Target::native() {
  const std::vector<Target> targets = all_targets();
  const auto best = std::find_if(targets.rbegin(), targets.rend(),
                                 [](const Target& target) { return target.runs_on_host(); });
  if (best == targets.rend()) fail("no target suits this CPU; name one with --target");
  return *best;
}

bool Target::has(std::string_view feature) const {
  return std::find(features.begin(), features.end(), feature) != features.end();
}

bool Target::runs_on_host() const {
  return architecture == host_architecture() && std::all_of(features.begin(), features.end(), host_supports);
}

Target Target::with_vectors(int new_lanes, int new_registers) const {
  return {name, architecture, features, new_lanes, new_registers};
}

}  // namespace relay::compiler
