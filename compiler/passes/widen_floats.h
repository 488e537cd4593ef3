#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Makes operators on float16 and bfloat16 compute in float32 and hand that value to the next operator, as
/// ONNX Runtime does. A value is rounded to 16 bits only where the program shows it: in a result, an argument
/// or a structure, or at a cast that asks for it.
/// This settles what a model means, so it runs on loading, before the interpreter or any optimisation.
void widen_short_floats(Module& module);

}  // namespace relay::compiler
