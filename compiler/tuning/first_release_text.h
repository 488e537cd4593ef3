#pragma once

#include <string>

#include "compiler/schedule/schedule.h"

namespace relay::compiler {

/// The line that the first release wrote into tuning records for this schedule, so that stored records still
/// name it. Empty if that release had no such schedule.
std::string first_release_text(const Schedule& schedule);

}  // namespace relay::compiler
