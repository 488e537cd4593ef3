#pragma once

// A *stream* is a closure that calls a function, and keeps some of its outputs for the inputs of the next
// call.

#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

struct StreamStarters {
  /// Takes nothing. Its state starts as zeros, or empty where it grows.
  FunctionId start;
  /// Takes the first state.
  FunctionId start_from;
};

/// Adds private functions, whose names start with `prefix`, for streams of a typed function. state_ties.h
/// describes `state`. The float32 tensors that grow are stored as `cache_type`.
StreamStarters add_stream(Module& module, FunctionId function, const std::vector<std::string>& state,
                          const std::string& prefix, DType cache_type);

/// Lets a host call the starters, and adds a function for each of a stream's controls.
void export_stream(Module& module, const StreamStarters& starters);

}  // namespace relay::compiler
