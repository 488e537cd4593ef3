#include "compiler/passes/rewrite_module.h"

#include "compiler/ir/walk.h"

namespace relay::compiler {

const Binding* made_by(const Builder& b, Value value, std::string_view name) {
  const Binding* definition = b.definition(value);
  return definition != nullptr && as_op(*definition, name) != nullptr ? definition : nullptr;
}

const Attrs& attrs_of(const Binding& call) { return std::get<node::OpCall>(call.node).attrs; }

}  // namespace relay::compiler
