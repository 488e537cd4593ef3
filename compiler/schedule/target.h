#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace relay::compiler {

struct Cache {
  int64_t bytes = 0;
  int64_t ways = 0;

  /// Addresses this far apart compete for the same ways.
  int64_t way_bytes() const { return bytes / ways; }
};

/// What schedules are planned for. It decides speed alone: code that is planned for one core is right on any.
struct Core {
  Cache first_level;
  Cache second_level;
  /// How many of each can start in a cycle, on whole vectors.
  double multiply_adds = 2;
  double loads = 2;
  /// Whether the multipliers stay busy while rows come from the third-level cache, as on AMD's cores.
  bool has_fast_third_level = false;
};

/// The CPUs that kernels are generated for. Code depends on these fields alone, never on the host.
struct Target {
  /// As --target names it: a level, and then any extensions, as in aarch64+i8mm.
  std::string name;
  /// "x86-64" or "aarch64".
  std::string architecture;
  /// The set of features that the code may use, as vm/cpu_features.h names them.
  std::vector<std::string> features;
  /// Of the targets in a file that a CPU can run, it loads the one of the highest rank.
  int rank = 0;
  /// The CPU for which LLVM orders the instructions.
  std::string llvm_cpu;
  /// The float32 lanes of a vector, and the number of vector registers. Generators take both from here. More
  /// lanes than the CPU has still give right code, which is how wide tiles are tested on narrow CPUs.
  int lanes = 4;
  int registers = 16;
  /// For a named target, the smallest caches that are common among the CPUs that have it.
  Core core;

  /// Throws Error for an unknown level or extension. `native` gives the same as native().
  static Target named(std::string_view name);
  /// The best level that this CPU can run, with those of its extensions that have been tested on a real CPU,
  /// and with this CPU's core.
  static Target native();

  /// The name without its extensions.
  std::string level() const { return name.substr(0, name.find('+')); }
  bool has(std::string_view feature) const;
  bool has_fma() const { return has("fma") || has("neon"); }
  /// Whether one instruction adds up exact products of bytes.
  bool has_byte_products() const {
    return has("avxvnni") || has("avx512vnni") || has("amx-int8") || has("dotprod") || has("i8mm");
  }
  /// Whether 8-bit products are faster than float32 ones in any way.
  bool has_fast_integer_products() const { return has("avx2") || has_byte_products(); }
  bool runs_on_host() const;
  /// The part of the second-level cache that a block of work may count on.
  int64_t cache_budget() const { return core.second_level.bytes * 5 / 8; }

  /// The same instructions, with generators planning for other vectors.
  Target with_vectors(int new_lanes, int new_registers) const;
};

}  // namespace relay::compiler
