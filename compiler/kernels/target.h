#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relay::compiler {

/// The CPUs that kernels are generated for. Code depends on these fields alone, never on the host.
struct Target {
  /// As --target names it. `native` resolves to one of the others.
  std::string name;
  /// "x86-64" or "aarch64".
  std::string architecture;
  /// Every extension that the code may use, as vm/cpu_features.h names them.
  std::vector<std::string> features;
  /// The float32 lanes of a vector, and the number of vector registers. Generators take both from here. More
  /// lanes than the CPU has still give right code, which is how wide tiles are tested on narrow CPUs.
  int lanes = 4;
  int registers = 16;

  /// Takes native, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 or aarch64. Throws Error for any other name.
  static Target named(std::string_view name);
  /// The best of the named targets that this CPU can run.
  static Target native();

  bool has(std::string_view feature) const;
  bool has_fma() const { return architecture == "aarch64" || has("fma"); }
  bool runs_on_host() const;

  /// The same instructions, with generators planning for other vectors.
  Target with_vectors(int new_lanes, int new_registers) const;
};

}  // namespace relay::compiler
