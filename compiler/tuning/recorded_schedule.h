#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/schedule/schedule.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// The schedule that a record's text names, or none if it no longer applies. Some methods are right only for
/// some weights or levels, so it must be one of the kernel's candidates, but for its tile and blocks. A
/// record therefore outlives a change of the cost model.
std::optional<Schedule> recorded_schedule(const std::string& text, const Kernel& kernel,
                                          std::span<const Schedule> candidates);

}  // namespace relay::compiler
