#include "compiler/ir/walk.h"

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

template <typename BindingType, typename Visit>
void visit_blocks(BindingType& binding, const Visit& visit) {
  if (auto* branch = std::get_if<node::If>(&binding.node)) {
    visit(branch->then);
    visit(branch->otherwise);
  } else if (auto* match = std::get_if<node::Match>(&binding.node)) {
    for (auto& clause : match->clauses) visit(clause.body);
  } else if (auto* lambda = std::get_if<node::Lambda>(&binding.node)) {
    visit(lambda->body);
  } else if (auto* shorthand = std::get_if<node::Shorthand>(&binding.node)) {
    if (shorthand->kind == node::Shorthand::Kind::And || shorthand->kind == node::Shorthand::Kind::Or)
      visit(shorthand->right);
  }
}

template <typename BlockType, typename Visit>
void visit_bindings(BlockType& block, const Visit& visit) {
  for (auto& binding : block.bindings) {
    visit(binding);
    visit_blocks(binding, [&](BlockType& inner) { visit_bindings(inner, visit); });
  }
}

void collect_symbols(const Message& message, std::vector<Dim>& symbols) {
  for (const Message::Piece& piece : message.pieces) {
    if (const auto* dim = std::get_if<Dim>(&piece)) collect_symbols(*dim, symbols);
  }
}

}  // namespace

void for_each_block(const Binding& binding, const std::function<void(const Block&)>& visit) {
  visit_blocks(binding, visit);
}

void for_each_block(Binding& binding, const std::function<void(Block&)>& visit) {
  visit_blocks(binding, visit);
}

void for_each_binding(const Block& block, const std::function<void(const Binding&)>& visit) {
  visit_bindings(block, visit);
}

void for_each_binding(Block& block, const std::function<void(Binding&)>& visit) {
  visit_bindings(block, visit);
}

void for_each_variable(const Pattern& pattern, const std::function<void(Value)>& visit) {
  if (pattern.kind == Pattern::Kind::Variable) visit(pattern.variable);
  for (const Pattern& field : pattern.fields) for_each_variable(field, visit);
}

std::vector<int> count_uses(const Function& function) {
  std::vector<int> uses(function.values.size());
  ++uses[function.body.result.id];
  for_each_binding(function.body, [&](const Binding& binding) {
    for (const Value arg : binding.args) ++uses[arg.id];
    for_each_block(binding, [&](const Block& block) { ++uses[block.result.id]; });
  });
  return uses;
}

void collect_used_symbols(const Function& function, const Binding& binding, std::vector<Dim>& symbols) {
  if (const auto* check = binding.as<node::Check>()) {
    collect_symbols(check->requirement.condition, symbols);
    collect_symbols(check->requirement.message, symbols);
  }
  if (const auto* failure = binding.as<node::Fail>()) collect_symbols(failure->message, symbols);
  const auto* op = binding.as<node::OpCall>();
  const auto* kernel = binding.as<node::CallTir>();
  if (op == nullptr && kernel == nullptr) return;
  if (op != nullptr) collect_symbols(op->attrs, symbols);
  if (kernel != nullptr) {
    for (const Dim& size : kernel->sizes) collect_symbols(size, symbols);
  }
  for (const Value arg : binding.args) collect_symbols(function.type_of(arg), symbols);
  collect_symbols(function.type_of(binding.result), symbols);
}

const Dim* defined_symbol(const Binding& binding) {
  if (const auto* length = binding.as<node::AxisLength>()) return &length->symbol;
  const auto* scalar = binding.as<node::ScalarValue>();
  return scalar != nullptr ? &scalar->symbol : nullptr;
}

const node::OpCall* as_op(const Binding& binding, CoreOp op) {
  const auto* call = binding.as<node::OpCall>();
  return call != nullptr && is_op(*call->op, op) ? call : nullptr;
}

}  // namespace relay::compiler
