#pragma once

// Scalar expressions: the language in which operators say what they compute, and from which kernels are
// generated. An expression is an immutable graph, with shared nodes; walk it with a memo by fingerprint.

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/shape/dim.h"
#include "compiler/tir/expr_kind.h"
#include "runtime/dtype.h"

namespace relay::compiler {

/// The type to compute and sum in: float32 for the 16-bit floats, else `dtype` itself.
constexpr DType widened(DType dtype) {
  return is_float(dtype) && size_of(dtype) == 2 ? DType::Float32 : dtype;
}

/// Any order is allowed. Of nothing, Min and Max give the type's extreme (an infinity for floats).
enum class Reduction : uint8_t { Sum, Product, Min, Max };

struct ExprNode;

/// Where two operands differ in type, an int64 or float64 constant takes the other's type, so `x * 0.5` and
/// `x > 0` work. Arithmetic on Index nodes gives an Index node, which keeps addresses analysable.
class Expr {
 public:
  Expr() = default;
  Expr(const Dim& dim);
  template <std::integral T>
  Expr(T value) : Expr(std::same_as<T, bool> ? boolean(value != 0) : Expr(Dim(value))) {}
  Expr(double value);
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  static Expr boolean(const Dim& condition);
  /// Both convert the value to `dtype`.
  static Expr integer(DType dtype, int64_t value);
  static Expr number(DType dtype, double value);
  /// The least and greatest values: infinities for floats.
  static Expr lowest(DType dtype);
  static Expr highest(DType dtype);
  static Expr variable(DType dtype, int slot);
  static Expr accumulator(DType dtype);
  static Expr load(DType dtype, int buffer, std::vector<Expr> indices);

  bool defined() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }
  DType dtype() const;
  /// The Dim of an Index node, or null.
  const Dim* as_dim() const;
  bool is_constant() const;

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  ExprKind kind;
  DType dtype;
  std::vector<Expr> operands;
  Dim dim;
  int slot = 0;
  int64_t bits = 0;
  double number = 0;
  Reduction reduction = Reduction::Sum;
  std::string text;
  Fingerprint fingerprint;
};

/// Whether the two are the same expression.
bool identical(const Expr& a, const Expr& b);

Expr unary(ExprKind kind, const Expr& x);
Expr binary(ExprKind kind, const Expr& a, const Expr& b);
Expr cast(DType dtype, const Expr& x);
Expr bitcast(DType dtype, const Expr& x);
/// Here and below, a condition of another type than bool is compared with 0.
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr guard(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr check(const Expr& condition, const Expr& value, std::string message);
/// `index` as an int64, or a failure if it is outside 0 to `extent` - 1.
/// The message shows `written` in its place, if that is given.
Expr checked_index(const Expr& index, const Dim& extent, std::string message, const Expr& written = {});
Expr reduce(Reduction reduction, const Expr& extent, const std::function<Expr(const Expr& index)>& body);
/// The value of a reduction over nothing.
Expr identity_of(Reduction reduction, DType dtype);

Expr operator-(const Expr& x);
Expr operator!(const Expr& x);
Expr operator~(const Expr& x);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator<<(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& b);
/// These two evaluate both sides.
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
/// For integers and floats.
Expr floor_div(const Expr& a, const Expr& b);
Expr floor_mod(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr clamp(const Expr& x, const Expr& low, const Expr& high);
Expr pow(const Expr& a, const Expr& b);
Expr abs(const Expr& x);
Expr floor(const Expr& x);
Expr ceil(const Expr& x);
Expr round_even(const Expr& x);
Expr sqrt(const Expr& x);
Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr tanh(const Expr& x);
Expr sigmoid(const Expr& x);
Expr erf(const Expr& x);

/// The row-major offset of `indices` in `shape`, and back.
Expr flat_offset(std::span<const Expr> indices, std::span<const Dim> shape);
std::vector<Expr> unflatten(const Expr& offset, std::span<const Dim> shape);

/// The same node on other operands, simplified.
Expr with_operands(const Expr& expr, std::vector<Expr> operands);
/// Calls `visit` once for each distinct node, operands first.
void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visit);
/// Whether a node of this kind occurs in `expr`.
bool has_node(const Expr& expr, ExprKind kind);
/// Rebuilds from the leaves up; `change` sees each node with its new operands.
Expr transform(const Expr& expr, const std::function<Expr(const Expr&)>& change);
Expr substitute(const Expr& expr, const SymbolMap& replacement);
/// Appends the symbols that `expr` uses and no Reduce in it binds.
void collect_symbols(const Expr& expr, std::vector<Dim>& symbols);

}  // namespace relay::compiler
