#pragma once

#include <span>

#include "tools/cli/common/inputs.h"

namespace relay {

/// Makes up each argument that is null, as `options` asks. Random floats are uniform from 0 to 1; random
/// integers are 0 or 1, so that they serve as indices and masks.
void fill_arguments(std::span<ObjectRef> arguments, const InputOptions& options, const TypeTable& types,
                    const Signature& signature);

}  // namespace relay
