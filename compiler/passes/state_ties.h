#pragma once

#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// An input that each call takes from an output of the call before.
struct StateTie {
  size_t input;
  size_t output;
};

/// The types of the fields of the function's result, or that type alone if it is no tuple.
std::vector<Type> output_types(const Function& function);

/// Reads patterns of the form INPUT=OUTPUT. A `*` in the first name matches any text, which one in the second
/// then stands for. The ties are in the order of the inputs. Throws an Error if a pattern ties nothing, or
/// unlike tensors.
std::vector<StateTie> find_state_ties(const Function& function, const std::vector<std::string>& patterns);

}  // namespace relay::compiler
