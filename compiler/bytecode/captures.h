#pragma once

#include "compiler/bytecode/writer.h"

namespace relay::compiler::bytecode {

/// What a closure's body needs from around it: first temporaries, then symbols. Constants are not captured,
/// and a tuple, a view or a known closure is captured as its parts. `places` has an entry for each of the
/// function's values, null unless it is defined around the closure.
Args find_captures(const Function& function, const Block& body, std::span<const PlaceRef> places,
                   const Writer& outer);

}  // namespace relay::compiler::bytecode
