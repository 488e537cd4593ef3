#pragma once

// How an operator is defined: a name, attributes with defaults, and exactly one meaning. Its shape rule, its
// run-time checks, its evaluation and how it fuses all follow from the meaning.
// A meaning reports a mistake with `fail("cannot ...")`; the operator's name and place are put before it.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/tir/tensor.h"

namespace relay::compiler {

class LoopBuilder;

/// A call of a primitive operator, as its meaning sees it.
struct TensorCall {
  std::vector<Tensor> inputs;
  const Attrs& attrs;
  std::vector<Requirement> requirements;

  /// As Builder::require.
  template <typename... Args>
  void require(const std::same_as<Dim> auto& condition, std::string_view format, const Args&... args) {
    if (!provably(condition)) require({condition, Message(format, args...)});
  }
  void require(Requirement requirement);
  /// The shape that NumPy's rules broadcast these to.
  Shape broadcast_shapes(std::span<const Shape> shapes);
};

using Scalars = std::span<const Expr>;

/// The element types that an elementwise operator takes. All its operands have the same one, unless `Mixed`.
enum class Operands : uint8_t { Any, Numeric, Float, Integer, IntegerOrBool, Bool, Mixed };

struct Op {
  /// The result's element, from the operands' elements. Operands broadcast.
  using Elementwise = std::function<Expr(Scalars x, const Attrs& attrs)>;
  /// The result, as a shape and a rule for its elements.
  using Compute = std::function<Tensor(TensorCall& call)>;
  /// Declares the outputs, then writes a loop nest that fills them. It does not fuse.
  using Loops = std::function<void(TensorCall& call, LoopBuilder& loops)>;
  /// Other operators. The arguments may be tuples, and so may the result.
  using Decomposition = std::function<Value(Builder& b, const Values& args, const Attrs& attrs)>;
  /// Fills the result from constant inputs, or returns false to leave it to the operator's rule.
  using Evaluation =
      std::function<bool(std::span<const NDArray> inputs, const Attrs& attrs, NDArray& result)>;

  /// An attribute with a default, which may be None (std::nullopt).
  Op& attr(std::string_view attr_name, Attr default_value);
  /// An attribute that each call must give.
  Op& attr(std::string_view attr_name);

  Op& elementwise(Operands operands, Elementwise meaning);
  Op& computes(Compute meaning);
  Op& loops(Loops meaning);
  Op& decomposes(Decomposition meaning);
  /// Plain C++ for a heavy operator, so that the interpreter and constant folding are quick enough.
  Op& evaluates(Evaluation plain);

  /// The inputs from this one on must have one element type, which a literal among them then takes.
  Op& alike_from(int first_input);

  /// For the reference: the inputs' names, as in "data, weight[, bias]", and one sentence on the result.
  Op& describes(std::string_view input_names, std::string_view sentence);
  /// For the reference: what would surprise a reader who knows NumPy or ONNX.
  Op& warns(std::string_view sentence);

  bool is_primitive() const { return !decomposition; }

  std::string name;
  int min_inputs = 0;
  int max_inputs = 0;
  Attrs defaults;
  std::vector<std::string> required;
  /// An elementwise operator has a `compute` too.
  bool is_elementwise = false;
  Compute compute;
  Loops loop_nest;
  Decomposition decomposition;
  Evaluation evaluation;
  std::optional<int> first_alike_input;
  std::string inputs;
  std::string summary;
  std::string warning;
};

inline constexpr int kVariadic = 1 << 30;

class OpTable {
 public:
  Op& add(std::string name, int inputs) { return add(std::move(name), inputs, inputs); }
  Op& add(std::string name, int min_inputs, int max_inputs);

 private:
  friend const Op* find_op(std::string_view name);
  friend std::vector<const Op*> all_ops();
  static const OpTable& instance();

  struct Entries;
  std::shared_ptr<Entries> entries_;
};

// Each file compiler/ops/**/NAME_ops.cpp defines `void define_NAME_ops(OpTable& ops)`; the build finds and
// calls them all.

/// Null if there is none.
const Op* find_op(std::string_view name);

/// In order of name.
std::vector<const Op*> all_ops();

/// The axis counted from the front, or an Error if `axis` is outside -rank to rank - 1.
int normalize_axis(int64_t axis, int rank);

/// The most that a window's size, stride, dilation or padding may be, so that its positions fit an int64.
inline constexpr int64_t kMaxWindow = int64_t{1} << 31;
/// An Error that names `what`, if one of the values is sure to be outside `least` to `most`. Arithmetic on
/// Dims wraps, so bound an attribute before a shape is computed from it.
void expect_between(std::span<const Dim> values, int64_t least, int64_t most, std::string_view what);
/// An Error if no tensor can have this many axes. For a rule whose work grows with a list's length.
void expect_possible_rank(size_t rank);

}  // namespace relay::compiler
