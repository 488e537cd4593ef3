#pragma once

#include "compiler/ir/module.h"
#include "tools/python/native/engine.h"

namespace relay::python {

/// The functions of a typed module as plain Python data, in the form that relay_vm/_to_python.py reads.
nb::list export_module(const compiler::Module& module);

}  // namespace relay::python
