#pragma once

#include "tools/cli/common/results.h"

namespace relay {

/// Throws an Error that shows where `result` differs from what `options.expected` holds.
void check_expected(const ObjectRef& result, const ResultOptions& options, const TypeTable& types,
                    const Signature& signature);

}  // namespace relay
