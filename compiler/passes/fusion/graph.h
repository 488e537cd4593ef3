#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/core_op.h"
#include "compiler/ir/expand.h"
#include "compiler/ir/module.h"

namespace relay::compiler::fusion {

/// A function's values, with their makers and users. In the expressions that fusion handles, a Load's slot is
/// the id of the value that it reads. The function must outlive this, unchanged.
class Graph {
 public:
  struct Vertex {
    /// Null for a parameter or a pattern's variable.
    const Binding* binding = nullptr;
    const Block* block = nullptr;
    /// Bindings count up through the function.
    int position = 0;
    /// Each use by an operator in the same block that has a rule for its elements.
    std::vector<Value> users;
    /// Whether anything else uses it.
    bool escapes = false;
  };

  Graph(const Module& module, const Function& function);

  const Vertex& operator[](Value value) const { return vertices_[value.id]; }
  size_t size() const { return vertices_.size(); }
  const TensorType& type(Value value) const { return *function_.type_of(value).as<TensorType>(); }

  /// The operator that makes the value, if it has a rule for its elements; else null.
  const Op* rule_of(Value value) const;
  bool is_made_by(Value value, CoreOp op) const;
  NDArray constant(Value value) const;
  /// Whether it is a `dequantize` of unpacked bytes, which are cheaper to read than the result.
  bool dequantizes_bytes(Value value) const;
  /// See narrow_constant.h.
  bool is_narrow_constant(Value value) const;
  /// Whether it is a constant or a narrow one, which a contraction can pack at compile time.
  bool is_weights(Value value) const { return constant(value) || is_narrow_constant(value); }
  /// Whether the VM does it in place: it joins a new part to a tensor that a loop or a reference carries,
  /// keeps the first rows of one in a reference, or gives other symbols to the lengths of an argument.
  bool is_left_to_vm(const Binding& binding) const;
  /// Notes that a kernel reads the value's buffer, perhaps past the operators that `users` lists.
  void keep_stored(Value value) { vertices_[value.id].escapes = true; }

  /// The value as loads from its buffer, or as a literal if it is a constant with equal elements.
  Tensor stored(Value value) const;
  /// The value by its operator's rule, on `stored` inputs.
  Tensor computed(Value value) const;
  /// The same on other inputs.
  Tensor computed(Value value, std::vector<Tensor> inputs) const;

 private:
  void add_block(const Block& block, bool repeats, int& position);

  const Function& function_;
  std::vector<Vertex> vertices_;
  std::vector<bool> left_to_vm_;
};

/// Whether the element is one load at symbolic indices, so that reading through it costs nothing.
bool is_view(const Expr& element);
/// The row-major offset that a Load reads, if it is symbolic.
std::optional<Dim> offset_of(const Graph& graph, const Expr& load);

}  // namespace relay::compiler::fusion
