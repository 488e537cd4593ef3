#pragma once

#include <optional>

#include "compiler/schedule/schedule.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// The choices in a schedule that decide only its speed. Each method reads those that it has: a depthwise
/// tile's pixels are its rows, Winograd's squares a block's rows, and attention's positions a block's depth.
struct ScheduleSizes {
  int64_t rows = 1;
  int64_t vectors = 1;
  int64_t row_block = 1;
  int64_t panel_block = 1;
  int64_t depth_block = 0;
  bool rows_outermost = false;
};

/// One of the kernel's candidates with other sizes. None if its loop nest cannot work with them.
std::optional<Schedule> resized(const Schedule& candidate, const ScheduleSizes& sizes, const Kernel& kernel);

}  // namespace relay::compiler
