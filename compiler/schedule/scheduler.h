#pragma once

// Chooses a kernel's schedule, and lays its weights out to match.

#include <span>
#include <string>
#include <vector>

#include "compiler/schedule/catalog.h"
#include "compiler/schedule/schedule.h"
#include "compiler/tir/kernel.h"
#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

struct ScheduleOptions {
  /// The encoding to which float32 weights may be rounded.
  std::string weights = "float32";
  /// Below 2, a convolution is always summed term by term, never through Winograd's transform.
  int optimization_level = 3;
  /// Whether the operands of float32 contractions may be rounded to bfloat16 where that is faster.
  bool rounds_operands = false;
  /// Whether every product by weights in blocks may round its rows, and not only those whose model says so.
  bool rounds_rows = false;
};

bool may_round_rows(const Kernel& kernel, const ScheduleOptions& options);

/// An entry for each of a kernel's inputs, which is empty unless the input is known at compile time.
using KnownInputs = std::span<const StoredWeights>;

/// The schedules that are worth timing for a kernel that has none yet, the default first. Maps and loop nests
/// have none.
std::vector<Schedule> candidate_schedules(const Kernel& kernel, KnownInputs known, const Catalog& catalog,
                                          const ScheduleOptions& options = {});

/// Sets kernel.schedule to one of its candidates. Gives for each input the constant that the kernel now wants
/// in its place, or null, and changes the kernel's buffers to match. The slots and the sizes stay.
std::vector<NDArray> apply_schedule(Kernel& kernel, const Schedule& schedule, KnownInputs known,
                                    const Target& target);

}  // namespace relay::compiler
