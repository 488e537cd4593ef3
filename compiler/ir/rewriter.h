#pragma once

#include <unordered_map>

#include "compiler/ir/builder.h"

namespace relay::compiler {

/// Copies a typed function into a Builder, binding by binding, so that types and checks are derived anew. A
/// pass overrides `rewrite` for the bindings that it changes.
class Rewriter {
 public:
  /// All must outlive the rewriter. `outer`, if given, supplies the values and symbols that this one lacks.
  Rewriter(const Function& source, Builder& builder, const Rewriter* outer = nullptr);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// The whole function, with the same signature.
  Function rewrite_function();
  /// The same, with the result that `body` builds from the new parameters.
  Function rewrite_function(const std::function<Value(const Values&)>& body);
  /// The function's body in the builder's current block, on these arguments.
  Value rewrite_body(const Values& args);

 protected:
  /// The value that stands for the binding's result, or none if it has none. `args` are already new values.
  virtual Value rewrite(const Binding& binding, const Values& args) { return copy(binding, args); }

  /// Builds the binding as it is. A branch on a constant becomes the side that it takes.
  Value copy(const Binding& binding, const Values& args);
  /// Rewrites a block's bindings into the builder's current block, and gives its result.
  Value rewrite_block(const Block& block);

  Value mapped(Value old) const;
  void map(Value old, Value value);
  /// In terms of the new function's symbols.
  SymbolMap symbols() const;
  /// These give `?` for a size whose symbols are not yet defined.
  Dim mapped(const Dim& old) const;
  Type mapped(const Type& old) const;
  void map(const Dim& old_symbol, const Dim& size);
  /// The value, or a failure if sizes that are now known show that it cannot have the type.
  Value or_failure(Value value, const Type& type);

  const Function& source;
  Builder& b;

 private:
  Value copy_branch(const node::If& branch, Value condition);
  Value copy_match(const node::Match& match, Value subject);
  Value copy_lambda(const node::Lambda& lambda, Value self);
  void rewrite_binding(const Binding& binding);

  const Rewriter* outer_;
  std::unordered_map<int, Value> values_;
  std::unordered_map<Dim, Dim, Dim::Hash> symbols_;
};

}  // namespace relay::compiler
