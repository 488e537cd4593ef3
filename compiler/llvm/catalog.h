#pragma once

#include "compiler/schedule/catalog.h"

namespace relay::compiler {

/// The micro-kernels that the target can run, and the encodings.
Catalog catalog_for(const Target& target);

}  // namespace relay::compiler
