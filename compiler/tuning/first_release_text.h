#pragma once

#include <string_view>

#include "compiler/schedule/schedule.h"

namespace relay::compiler {

/// Whether the first release wrote `text` into tuning records for this schedule.
bool is_first_release_text(std::string_view text, const Schedule& schedule);

}  // namespace relay::compiler
