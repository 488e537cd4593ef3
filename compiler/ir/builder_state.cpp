#include "compiler/ir/builder_state.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {
namespace {

Node without_blocks(const Node& node) {
  if (std::holds_alternative<node::If>(node)) return node::If{};
  if (std::holds_alternative<node::Match>(node)) return node::Match{};
  if (std::holds_alternative<node::Lambda>(node)) return node::Lambda{};
  return node;
}

}  // namespace

Builder::State::Scope::~Scope() {
  for (const Fingerprint& key : memos) state_.memos_.erase(key);
  state_.scope = outer_;
}

Value Builder::State::add_value(Type type) {
  facts.emplace_back();
  return function.add_value(std::move(type));
}

void Builder::State::bind(Value result, Node node, Values args) {
  const Op* source = origin != nullptr ? origin : calling;
  if (result) facts[result.id].definition = Binding{result, without_blocks(node), args, location, source};
  scope->bindings.push_back({result, std::move(node), std::move(args), location, source});
  if (const Dim* symbol = defined_symbol(scope->bindings.back()))
    remember(Memo::Symbol, symbol->atom()->fingerprint);
}

Value Builder::State::emit(Node node, Values args, const Type& type) {
  const Value result = add_named_value(type);
  bind(result, std::move(node), std::move(args));
  define_axes(result);
  return result;
}

Value Builder::State::add_named_value(const Type& type) {
  if (type.as<TensorType>() == nullptr) return add_value(type);
  return add_value(map_dims(type, [](const Dim& dim) { return dim.is_any() ? Dim::size() : dim; }));
}

void Builder::State::define_axes(Value value) {
  const auto* tensor = function.type_of(value).as<TensorType>();
  for (int axis = 0; tensor != nullptr && axis < tensor->rank(); ++axis) {
    const Dim& dim = tensor->shape[axis];
    if (dim.is_symbol() && !is_defined(dim)) bind({}, node::AxisLength{dim, axis}, {value});
  }
}

bool Builder::State::is_defined(const Dim& dim) const {
  return std::ranges::all_of(dim.symbols(), [&](const AtomRef& symbol) {
    return recall(Memo::Symbol, symbol->fingerprint) != nullptr;
  });
}

Type Builder::State::widen(const Type& type) const {
  return map_symbolic_dims(type, [&](const Dim& dim) { return is_defined(dim) ? dim : Dim::any(); });
}

const Builder::State::Remembered* Builder::State::recall(Memo memo, Fingerprint key) const {
  const auto found = memos_.find(key.add(static_cast<uint64_t>(memo)));
  return found == memos_.end() ? nullptr : &found->second;
}

void Builder::State::remember(Memo memo, Fingerprint key, Remembered what) {
  if (memos_.emplace(key.add(static_cast<uint64_t>(memo)), std::move(what)).second)
    scope->memos.push_back(key);
}

std::string Builder::State::attribute(std::string_view cause) const {
  if (calling == nullptr) return std::string(cause);
  const bool continues = cause.starts_with("cannot ") || cause.starts_with("needs ") ||
                         cause.starts_with("takes ") || cause.starts_with("has ");
  return fmt::format("{}{} {}", (origin != nullptr ? origin : calling)->name, continues ? "" : ":", cause);
}

void Builder::State::reject(std::string_view cause, bool blames_shapes) const {
  throw LocatedError(location, attribute(cause), blames_shapes);
}

}  // namespace relay::compiler
