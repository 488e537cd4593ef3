#pragma once

// The parts of the extension _runtime. relay_vm/_runtime.pyi describes what they define.

#include "tools/python/native/engine.h"

namespace relay::python {

void bind_values(nb::module_& module);
void bind_cache_keys(nb::module_& module);
void bind_pipeline(nb::module_& module);

}  // namespace relay::python
