#pragma once

// The IR. A body is a flat list of bindings in A-normal form, and every binding runs, in order.
//
// A *parsed* module is what the text says: types only where annotated, type parameters, any operator.
// A *typed* module is one that a Builder made: every value has a type without type variables, and only
// primitive operators remain. A tensor value's shape holds no `?`, only symbols that an AxisLength or a
// ScalarValue binding in scope defines. `?` stands in signatures, and inside other types; symbols never stand
// inside a function, data or reference type.
// A *lowered* module is a typed one whose only operator is core.reshape; the rest have become CallTir.

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/attrs.h"
#include "compiler/ir/type.h"
#include "compiler/shape/message.h"
#include "compiler/support/location.h"
#include "runtime/ndarray.h"

namespace relay::compiler {

struct Binding;
struct Kernel;
struct Op;

/// A value, by its place in the `values` of the global function that holds it.
struct Value {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  bool operator==(const Value&) const = default;
};

/// A global function, by its place in the module.
using FunctionId = int;

/// A constructor, by the place of its type in the module and its own place in the type.
struct ConstructorId {
  int type = 0;
  int index = 0;

  bool operator==(const ConstructorId&) const = default;
};

struct Block {
  std::vector<Binding> bindings;
  Value result;
};

struct Parameter {
  Value value;
  /// As declared: `?`, and named symbols that the first parameter to show them defines.
  Type type;
};

struct Pattern {
  enum class Kind : uint8_t { Wildcard, Variable, Constructor, Tuple };

  Kind kind = Kind::Wildcard;
  Value variable;
  ConstructorId constructor;
  std::vector<Pattern> fields;
};

struct Clause {
  Pattern pattern;
  Block body;
};

/// A literal without a suffix, which may take the element type of another operand.
struct Literal {
  /// As int64 or float64.
  NDArray exact;
  std::string spelling;
};

/// What a binding computes. The comments name its `args`.
namespace node {

struct Constant {
  NDArray value;
  /// In a parsed module only.
  std::shared_ptr<const Literal> literal = nullptr;
};
/// The operands. In a typed module all are tensors, and every attribute is present.
struct OpCall {
  const Op* op;
  Attrs attrs;
};
/// The fields.
struct Tuple {};
/// A tuple.
struct Project {
  int index;
};
/// The fields.
struct Construct {
  ConstructorId constructor;
};
/// The value to match. If it is not `complete`, the match may fail at run time.
struct Match {
  std::vector<Clause> clauses;
  bool complete = true;
};
/// A scalar bool.
struct If {
  Block then;
  Block otherwise;
};
/// The arguments.
struct Call {
  FunctionId function;
};
/// A closure, then the arguments.
struct Apply {};
/// A global function as a closure.
struct FunctionRef {
  FunctionId function;
};
/// A closure. The body may use any value or symbol in scope, and the binding's own result, to recurse.
struct Lambda {
  std::vector<Parameter> parameters;
  Type result_type;
  Block body;
  std::vector<std::string> type_parameters;
};
/// The first content.
struct RefNew {};
/// A reference.
struct RefRead {};
/// A reference and its new content. Gives ().
struct RefWrite {};
/// A closure, and its controls. Gives a *stream*: a closure that does the same, and carries those.
struct Stream {};
/// A stream. Gives its controls, which are closures that copy it, cut it back and give its length.
struct StreamControls {};
/// The kernel's inputs. Gives its output, or a tuple of several.
struct CallTir {
  std::shared_ptr<const Kernel> kernel;
  /// A value for each of the kernel's sizes. In a parsed module: only the extra ones that the call gives.
  std::vector<Dim> sizes;
  /// In a parsed module: the `out_type`, if given.
  Type out_type;
};
/// A tensor. Defines `symbol` as the length of one of its axes; has no result.
struct AxisLength {
  Dim symbol;
  int axis;
};
/// An int64 scalar. Defines `symbol` as its value; has no result.
struct ScalarValue {
  Dim symbol;
};
/// Fails the run unless the condition holds; has no result.
struct Check {
  Requirement requirement;
};
/// Fails the run. Its result, of any type, never exists.
struct Fail {
  Message message;
};
/// The run's next random uint64 scalar.
struct RandomKey {};
/// In a parsed module only: its argument, under the annotation of a `let`.
struct Alias {};
/// Any value. Shows it to the user, and gives ().
struct Print {
  std::string label;
};
/// In a parsed module only: a form that type inference spells out.
struct Shorthand {
  enum class Kind : uint8_t {
    Spread,          ///< A tuple. Among arguments, the result stands for all its fields.
    Unpack,          ///< A tuple, which must have `count` fields.
    UnpackWithRest,  ///< A tuple of at least `count` fields. Gives a tuple of the others.
    NamedOutput,     ///< A call's result. Gives the output called `name`, or a tuple of those that match it.
    MapTuple,        ///< A function and a tuple. Gives a tuple of its results for each field.
    And,             ///< The left side. If both are scalars, `right` runs only where it decides the result.
    Or,
  };

  Kind kind;
  size_t count = 0;
  std::string name;
  Block right;
};

}  // namespace node

using Node = std::variant<node::Constant, node::OpCall, node::Tuple, node::Project, node::Construct,
                          node::Match, node::If, node::Call, node::Apply, node::FunctionRef, node::Lambda,
                          node::RefNew, node::RefRead, node::RefWrite, node::Stream, node::StreamControls,
                          node::CallTir, node::AxisLength, node::ScalarValue, node::Check, node::Fail,
                          node::RandomKey, node::Alias, node::Print, node::Shorthand>;

struct Binding {
  Value result;
  Node node;
  std::vector<Value> args;
  Location location;
  /// The source operator that this was decomposed from, if any. It names kernels.
  const Op* origin = nullptr;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&node);
  }
};

/// What programs and hosts call a stream's controls, in their order.
inline constexpr std::string_view kStreamControls[] = {"copy_stream", "cut_stream", "stream_length"};

struct ValueInfo {
  Type type;
  /// Without the `%`. May be empty, and need not be unique.
  std::string name;
};

/// Marks the prelude's @nth and @update, which the VM has instructions for.
enum class ListAccess : uint8_t { None, Read, Write };

struct Function {
  /// Without the `@`. Unique in the module.
  std::string name;
  std::vector<Parameter> parameters;
  /// May use the parameters' named symbols.
  Type result_type;
  Block body;
  std::vector<ValueInfo> values;
  std::vector<std::string> type_parameters;
  /// The names of the result's tensors, depth first, if the model has any.
  std::vector<std::string> output_names;
  /// Whether the host may call it. Others may be inlined, specialised or dropped.
  bool exported = false;
  Location location;
  /// Whether its tensor parameters are loose, as the VM's `Parameter` defines it. Several of their symbols
  /// may then have one name.
  bool has_loose_inputs = false;
  /// If set, what the host sees in place of `result_type`: the same, with names for more of its lengths.
  Type labelled_result;
  /// Whether it is a slower body of another function, for the arguments that are not as that one presumes.
  /// It is neither inlined nor specialised.
  bool is_fallback = false;
  /// Whether its parameters may be the state of a stream, which it extends. It is not inlined.
  bool is_step = false;
  ListAccess list_access = ListAccess::None;

  const Type& type_of(Value value) const { return values[value.id].type; }
  Value add_value(Type type = {}, std::string value_name = {});
};

struct TypeDefinition {
  struct Constructor {
    std::string name;
    std::vector<Type> fields;
  };

  std::string name;
  std::vector<std::string> type_parameters;
  std::vector<Constructor> constructors;
  bool is_extern = false;
  /// Each constructor takes one tensor, and gives that tensor itself. This is the type of a result whose rank
  /// depends on the run. Nothing may match on it.
  bool is_untagged = false;
};

struct Module {
  std::vector<TypeDefinition> types;
  std::vector<Function> functions;
  /// The kernels that the text defines.
  std::vector<std::shared_ptr<const Kernel>> kernels;

  std::optional<FunctionId> find_function(std::string_view name) const;
  /// The type's place in `types`.
  std::optional<int> find_type(std::string_view name) const;
  const TypeDefinition::Constructor& constructor(ConstructorId id) const;
  /// The types of a constructor's fields in a value of type `type`.
  std::vector<Type> field_types(ConstructorId id, const DataType& type) const;
  /// The tag of its ADT objects. Constructors count from 1 through the whole module; 0 is a tuple's.
  int tag_of(ConstructorId id) const;
};

}  // namespace relay::compiler
