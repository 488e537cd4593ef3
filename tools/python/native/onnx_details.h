#pragma once

// What a session tells the ONNX importer and learns from it, beyond what `compile` does.

#include "compiler/onnx/model.h"
#include "compiler/onnx/overrides.h"
#include "tools/python/native/engine.h"

namespace relay::python {

/// From the fields of an `Overrides` of relay_vm/_compile.py, whose tensors are handles. It copies those.
compiler::onnx::Overrides to_overrides(const nb::dict& fields);

/// As plain data, which JSON can hold.
nb::dict describe(const compiler::onnx::Description& description);

}  // namespace relay::python
