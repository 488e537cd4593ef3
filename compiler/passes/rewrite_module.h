#pragma once

#include "compiler/ir/rewriter.h"

namespace relay::compiler {

/// Replaces each function by what a `Pass`, a kind of Rewriter, makes of it.
template <typename Pass>
void rewrite_module(Module& module) {
  for (Function& function : module.functions) {
    Builder builder(module);
    Function rewritten = Pass(function, builder).rewrite_function();
    function = std::move(rewritten);
  }
}

/// The call that made `value`, if it is of the operator `name`; else null.
const Binding* made_by(const Builder& b, Value value, std::string_view name);

/// The attributes of a binding that calls an operator.
const Attrs& attrs_of(const Binding& call);

}  // namespace relay::compiler
