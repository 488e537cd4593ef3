#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/tir/expr.h"

namespace relay::compiler {

using Values = std::vector<Value>;

/// Builds one typed function. Each step checks types, expands decompositions, names unknown sizes, emits the
/// run-time checks that it cannot prove, and follows small tensors symbolically. Type inference, the ONNX
/// importer, decompositions and passes all go through it.
///
/// A mistake in the model throws a LocatedError; the builder stays usable. Values, symbols and what is known
/// of them are scoped: a block sees those made before it in the blocks around it.
class Builder {
 public:
  /// `module` gives the data types and the callees' signatures (parameter types and result type). It must
  /// outlive the builder, and may grow meanwhile.
  explicit Builder(const Module& module);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // The function.

  /// Adds a parameter. Each `?` gets a symbol; a named symbol is defined where it first stands alone, and
  /// checked elsewhere. Use the value returned, which may be a view with the declared sizes.
  Value parameter(const Type& declared, std::string name);
  /// The function, with `result` checked against `result_type`, which is inferred if none.
  Function finish(std::string name, Value result, const Type& result_type = {});

  /// Where the next bindings come from, for errors now and at run time.
  void set_location(Location location);
  const Location& location() const;
  /// The source operator of the next bindings. Left null, each `call` from outside is its own origin.
  void set_origin(const Op* origin);
  void set_name(Value value, std::string name);
  /// Gives a constant the name of the largest weight that it was made from, if it is about as large.
  void name_after_weights(Value made, const Values& sources);
  const std::string& name(Value value) const;
  const Module& module() const;

  // What is known.

  Type type(Value value) const;
  /// These throw an Error if the value is no tensor. The references stay valid as long as the builder.
  const TensorType& tensor_type(Value value) const;
  const Shape& shape(Value value) const { return tensor_type(value).shape; }
  DType dtype(Value value) const { return tensor_type(value).dtype; }
  int rank(Value value) const { return tensor_type(value).rank(); }
  /// The value, if it is a constant. Operators on constants fold at once when all are small.
  NDArray constant_of(Value value) const;
  /// The elements of a small integer or bool tensor, if they are known as expressions over symbols.
  std::optional<Shape> known_dims(Value value) const;
  std::optional<std::vector<int64_t>> known_integers(Value value) const;
  /// The elements of a constant.
  std::optional<std::vector<double>> known_numbers(Value value) const;
  /// The binding that made the value, or null for parameters and pattern variables. Nested blocks are left
  /// out of it. It stays valid as long as the builder.
  const Binding* definition(Value value) const;

  // Tensors.

  Value constant(NDArray value);
  Value scalar(DType dtype, double value);
  Value integer(DType dtype, int64_t value);
  /// An int64 vector or scalar with these values.
  Value from_dims(const Shape& dims);
  Value from_dim(const Dim& dim);
  /// The elements of an integer or bool tensor of constant size. Those that are not known become new symbols,
  /// read at run time. This is how an operator takes sizes, bounds or axes from a tensor.
  Shape to_dims(Value value);
  Dim to_dim(Value value);
  /// As `to_dim`, for a count that a kernel has computed, and that cannot be negative.
  Dim to_size(Value value);
  /// A symbol for a length that has many parts or chooses between others; any other length as it is. The
  /// choice then stays out of the kernels, so that equal layers can share them.
  Dim named(const Dim& length);
  /// The value, with a symbol in place of each length that has many parts. The readers of models pass every
  /// result through this, so that a size does not grow with the length of the chain that leads to it.
  Value with_plain_sizes(Value value);

  Value call(std::string_view op, Values args, Attrs attrs = {});
  Value call(const Op& op, Values args, Attrs attrs = {});
  /// Checks the arguments against the kernel's signature, given a value for each of its sizes.
  Value call_tir(std::shared_ptr<const Kernel> kernel, Values args, std::vector<Dim> sizes);
  Value random_key();
  Value print(std::string label, Value value);

  /// A compile error if the condition is provably false, nothing if provably true, else a run-time check.
  /// For equality, write `equal(a, b)`: `a == b` is a bool that tells whether the two are identical.
  template <typename... Args>
  void require(const std::same_as<Dim> auto& condition, std::string_view format, const Args&... args) {
    if (!provably(condition)) require({condition, Message(format, args...)});
  }
  void require(Requirement requirement);
  /// Notes that the condition holds in the rest of the current block.
  void assume(const Dim& condition);
  /// The condition's value, if it is a constant or has been assumed.
  std::optional<bool> truth_of(const Dim& condition) const;
  /// Checks the value against a type, whose symbols must be in scope, and gives it that type's known sizes.
  /// `what` names the value in errors.
  Value refine(Value value, const Type& expected, std::string_view what);
  /// Fails the run here; the result stands for a value of `type`.
  Value failure(Message message, const Type& type);

  // Structures and control.

  Value tuple(Values fields);
  Value project(Value tuple, int index);
  Values fields(Value tuple);
  Value construct(ConstructorId constructor, const DataType& type, Values fields);
  Value ref_new(Value content, const Type& content_type);
  Value ref_read(Value reference);
  Value ref_write(Value reference, Value content);
  Value stream(Value step, Value controls);
  Value stream_controls(Value stream);
  Value call_function(FunctionId function, Values args);
  Value function_ref(FunctionId function);
  Value apply(Value closure, Values args);

  /// Builds a nested block. It may be dropped, or given to `branch` in the scope where it was built.
  Block block(const std::function<Value()>& body);
  /// Appends a block that was built in this scope to the current one, and gives its result.
  Value splice(Block block);
  /// The result's type is the join of the two, less the symbols that they define.
  Value branch(Value condition, Block then, Block otherwise);

  /// Builds a clause. The pattern's variables are replaced by new values, which `body` receives in order.
  Clause clause(Value subject, Pattern pattern, const std::function<Value(const Values&)>& body);
  Value match(Value subject, std::vector<Clause> clauses, bool complete);

  /// Builds a closure. Parameter types follow the rules of `parameter`. `self` is valid, for recursion, only
  /// if `result_type` is given.
  Value lambda(std::span<const Type> parameter_types, const Type& result_type,
               const std::function<Value(Value self, const Values& parameters)>& body);

 private:
  class State;

  Value add_parameter(const Type& annotation, std::string name, std::vector<Parameter>& parameters);
  void define_field_symbols(Value value, const Type& declared);
  void expect(Value value, const Type& expected, std::string_view what);
  void expect_arguments(const Values& args, std::span<const Type> expected, std::string_view callee,
                        const Function* declared = nullptr);
  Type content_type(Value reference) const;
  Type join_results(const Type& so_far, const Block& next) const;
  void bind_pattern(Pattern& pattern, const Type& subject, Values& variables);
  Expr known_element(Value value, int64_t offset) const;
  /// Undefined unless the value is one known element, broadcast.
  Expr repeated_element(Value value) const;
  std::optional<Dim> known_dim(Value value, int64_t offset) const;
  Shape read_dims(Value value, Dim (*make_symbol)(std::string));
  Value call_primitive(const Op& op, Values args, Attrs attrs);

  std::unique_ptr<State> state_;
};

/// "argument 2 of @f", and its parameter's name if `declared` is given and has one.
std::string argument_name(size_t index, std::string_view callee, const Function* declared = nullptr);

}  // namespace relay::compiler
