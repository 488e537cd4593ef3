#pragma once

#include <span>
#include <vector>

#include "vm/program.h"

namespace relay {

/// The lengths of a kernel's buffer in a call with these sizes. Throws an Error if its formula is malformed.
std::vector<int64_t> shape_of(const BufferType& buffer, std::span<const int64_t> sizes);

}  // namespace relay
