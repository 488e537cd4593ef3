#pragma once

// A function's result seen as a list of outputs, as ONNX models and pipelines see it.

#include <span>
#include <vector>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

/// The model's name for an output, or else output_0, output_1 and so on.
std::string output_name(const Signature& signature, size_t index);

/// The fields of a tuple, unless the model names the tuple as a whole; otherwise the result itself.
std::vector<Parameter> outputs_of(const TypeTable& types, const Signature& signature);

/// The values of those outputs, which live as long as `result`.
std::span<const ObjectRef> output_values(const ObjectRef& result, const Signature& signature);

}  // namespace relay
