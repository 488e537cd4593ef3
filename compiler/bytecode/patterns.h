#pragma once

#include "compiler/bytecode/writer.h"

namespace relay::compiler::bytecode {

/// What writing a match needs from the code around it.
struct MatchHooks {
  /// Gives a pattern's variable its place. `was_wrapped` says that it came out of a constructor's value.
  std::function<void(Value variable, const PlaceRef& place, bool was_wrapped)> bind;
  std::function<Arg(const Block& body)> write_body;
};

/// Writes the tests of a match and each clause's body once, and returns the result. Patterns that look at one
/// constructor only become a single switch.
Arg write_match(Writer& out, const Module& module, const node::Match& match, const PlaceRef& subject,
                const Type& subject_type, bool gives_object, const MatchHooks& hooks);

}  // namespace relay::compiler::bytecode
