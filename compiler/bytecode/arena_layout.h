#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/shape/dim.h"
#include "vm/opcodes.h"

namespace relay::compiler::bytecode {

/// The most that an operand's fixed offset can reach.
inline constexpr int64_t kMaxFixedArenaBytes = Operand::kMaxNumber * Operand::kArenaUnit;

/// A tensor that is in use from instruction `start` to instruction `end`, both included.
///
/// A region falls into stages, because a size can depend on data that the region computes. The arena grows at
/// the start of each, by what the symbols that are defined by then tell.
struct Lifetime {
  Dim bytes;
  int start;
  int end;
  int stage;
  /// The first stage at whose start `bytes` can be computed.
  int known_from;
};

/// The arena has a part with fixed offsets, followed by slots whose sizes are computed as the region runs.
struct ArenaLayout {
  struct Slot {
    Dim bytes;
    int stage;
  };
  /// A slot, or else a fixed offset.
  struct Home {
    std::optional<size_t> slot;
    int64_t offset = 0;
  };

  int64_t fixed_bytes = 0;
  std::vector<Slot> slots;
  /// One for each lifetime.
  std::vector<Home> homes;
};

/// The lifetimes are in order of their start.
ArenaLayout lay_out_arena(std::span<const Lifetime> lifetimes);

}  // namespace relay::compiler::bytecode
