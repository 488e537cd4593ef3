// Making expressions, with the folding that keeps indices symbolic.

#include "compiler/tir/expr.h"

#include <bit>
#include <cmath>

#include "compiler/tir/scalar.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

Expr make(ExprNode node) {
  Fingerprint& fingerprint = node.fingerprint;
  fingerprint = {static_cast<uint64_t>(node.kind) | static_cast<uint64_t>(node.dtype) << 8 |
                     static_cast<uint64_t>(node.reduction) << 16 | static_cast<uint64_t>(node.slot) << 24,
                 static_cast<uint64_t>(node.bits) ^ std::bit_cast<uint64_t>(node.number)};
  fingerprint.add(node.dim.fingerprint());
  for (const Expr& operand : node.operands) fingerprint.add(operand->fingerprint);
  if (!node.text.empty()) fingerprint.add(node.text);
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr index_node(DType dtype, const Dim& dim) {
  return make({.kind = ExprKind::Index, .dtype = dtype, .dim = dim});
}

Expr as_bool(const Expr& x) { return cast(DType::Bool, x); }

bool is_literal(const Expr& x) {
  return x.is_constant() && (x.dtype() == DType::Int64 || x.dtype() == DType::Float64);
}

/// Gives two operands one type, where a literal allows it.
std::pair<Expr, Expr> unify(const Expr& a, const Expr& b) {
  if (a.dtype() == b.dtype()) return {a, b};
  const auto adapts = [](const Expr& literal, const Expr& other) {
    return is_literal(literal) && (literal.dtype() == DType::Int64 || is_float(other.dtype()));
  };
  if (adapts(b, a)) return {a, cast(a.dtype(), b)};
  if (adapts(a, b)) return {cast(b.dtype(), a), b};
  internal_error(fmt::format("an expression mixes {} and {}", to_string(a.dtype()), to_string(b.dtype())));
}

void expect_operand(ExprKind kind, DType dtype) {
  if (!accepts(kind, dtype)) fail("cannot apply {} to {}", to_string(kind), to_string(dtype));
}

/// The operation on two Index nodes, if Dim has it.
std::optional<Dim> apply_to_dims(ExprKind kind, DType dtype, const Dim& a, const Dim& b) {
  const bool logical = dtype == DType::Bool;
  const bool truncation_floors = a.bounds().low >= 0 && b.bounds().low >= 0;
  switch (kind) {
    case ExprKind::Add: return a + b;
    case ExprKind::Subtract: return a - b;
    case ExprKind::Multiply: return a * b;
    case ExprKind::Divide: return truncation_floors ? std::optional(floor_div(a, b)) : std::nullopt;
    case ExprKind::Remainder: return truncation_floors ? std::optional(floor_mod(a, b)) : std::nullopt;
    case ExprKind::FloorDiv: return floor_div(a, b);
    case ExprKind::FloorMod: return floor_mod(a, b);
    case ExprKind::Min: return min(a, b);
    case ExprKind::Max: return max(a, b);
    case ExprKind::And: return logical ? std::optional(a && b) : std::nullopt;
    case ExprKind::Or: return logical ? std::optional(a || b) : std::nullopt;
    case ExprKind::Xor: return logical ? std::optional(!equal(a, b)) : std::nullopt;
    case ExprKind::Equal: return equal(a, b);
    case ExprKind::NotEqual: return !equal(a, b);
    case ExprKind::Less: return a < b;
    case ExprKind::LessEqual: return a <= b;
    default: return std::nullopt;
  }
}

/// Whether `x kind constant` is exactly x.
bool leaves_unchanged(ExprKind kind, const Expr& constant) {
  const DType dtype = constant.dtype();
  const Scalar value = value_of(constant);
  if (kind == ExprKind::Multiply || kind == ExprKind::Divide || kind == ExprKind::FloorDiv) {
    return is_float(dtype) ? value.number == 1 : value.bits == 1;
  }
  if (is_float(dtype)) return false;
  if (kind == ExprKind::And) return value.bits == wrap_to(dtype, -1);
  return value.bits == 0 && (kind == ExprKind::Add || kind == ExprKind::Subtract || kind == ExprKind::Or ||
                             kind == ExprKind::Xor);
}

/// Whether an int64 survives a round trip through `dtype`. An axis whose length a model asks for as an int32
/// is taken to fit one.
bool fits(const Dim& dim, DType dtype) {
  const Interval bounds = dim.bounds();
  if (dtype == DType::Int32 && dim.is_symbol() && bounds.low == 0) return true;
  return is_integer(dtype) && bounds.low >= value_of(Expr::lowest(dtype)).bits &&
         (dtype == DType::UInt64 || bounds.high <= value_of(Expr::highest(dtype)).bits);
}

Expr choice(ExprKind kind, const Expr& condition, const Expr& then, const Expr& otherwise) {
  const Expr test = as_bool(condition);
  const auto [a, b] = unify(then, otherwise);
  if (test.is_constant()) return value_of(test).bits != 0 ? a : b;
  if (identical(a, b)) return a;
  if (test.as_dim() != nullptr && a.as_dim() != nullptr && b.as_dim() != nullptr) {
    return index_node(a.dtype(), select(test->dim, a->dim, b->dim));
  }
  return make({.kind = kind, .dtype = a.dtype(), .operands = {test, a, b}});
}

}  // namespace

Expr::Expr(const Dim& dim) : Expr(index_node(DType::Int64, dim)) {}

Expr::Expr(double value) : Expr(number(DType::Float64, value)) {}

Expr Expr::boolean(const Dim& condition) { return index_node(DType::Bool, !!condition); }

Expr Expr::integer(DType dtype, int64_t value) {
  const Scalar converted = convert({.bits = value}, DType::Int64, dtype);
  if (is_float(dtype)) return number(dtype, converted.number);
  if (dtype == DType::Int64 || dtype == DType::Bool) return index_node(dtype, converted.bits);
  return make({.kind = ExprKind::Constant, .dtype = dtype, .bits = converted.bits});
}

Expr Expr::number(DType dtype, double value) {
  const Scalar converted = convert({.number = value}, DType::Float64, dtype);
  if (!is_float(dtype)) return integer(dtype, converted.bits);
  return make({.kind = ExprKind::Constant, .dtype = dtype, .number = converted.number});
}

Expr Expr::lowest(DType dtype) {
  if (is_float(dtype)) return number(dtype, -HUGE_VAL);
  return integer(dtype, is_signed(dtype) ? INT64_MIN >> (64 - 8 * size_of(dtype)) : 0);
}

Expr Expr::highest(DType dtype) { return is_float(dtype) ? number(dtype, HUGE_VAL) : ~lowest(dtype); }

Expr Expr::variable(DType dtype, int slot) {
  return make({.kind = ExprKind::Variable, .dtype = dtype, .slot = slot});
}

Expr Expr::accumulator(DType dtype) { return make({.kind = ExprKind::Accumulator, .dtype = dtype}); }

Expr Expr::load(DType dtype, int buffer, std::vector<Expr> indices) {
  for (Expr& index : indices) index = cast(DType::Int64, index);
  return make({.kind = ExprKind::Load, .dtype = dtype, .operands = std::move(indices), .slot = buffer});
}

DType Expr::dtype() const { return node_->dtype; }

const Dim* Expr::as_dim() const { return node_->kind == ExprKind::Index ? &node_->dim : nullptr; }

bool Expr::is_constant() const {
  return node_->kind == ExprKind::Constant || (node_->kind == ExprKind::Index && node_->dim.is_constant());
}

bool identical(const Expr& a, const Expr& b) { return a->fingerprint == b->fingerprint; }

Expr unary(ExprKind kind, const Expr& x) {
  const DType dtype = x.dtype();
  expect_operand(kind, dtype);
  if (x.is_constant()) return to_expr(dtype, apply_unary(kind, dtype, value_of(x)));
  if (const Dim* dim = x.as_dim()) {
    if (kind == ExprKind::Not) return index_node(dtype, dtype == DType::Bool ? !*dim : -1 - *dim);
    return kind == ExprKind::Negate ? -*dim : max(*dim, -*dim);
  }
  return make({.kind = kind, .dtype = dtype, .operands = {x}});
}

Expr binary(ExprKind kind, const Expr& left, const Expr& right) {
  const auto [a, b] = unify(left, right);
  const DType dtype = a.dtype();
  const DType result = is_comparison(kind) ? DType::Bool : dtype;
  expect_operand(kind, dtype);
  if (a.is_constant() && b.is_constant())
    return to_expr(result, apply_binary(kind, dtype, value_of(a), value_of(b)));
  if (a.as_dim() != nullptr && b.as_dim() != nullptr) {
    if (const auto dim = apply_to_dims(kind, dtype, a->dim, b->dim)) return index_node(result, *dim);
  }
  if (b.is_constant() && leaves_unchanged(kind, b)) return a;
  const bool commutes = kind != ExprKind::Subtract && kind != ExprKind::Divide && kind != ExprKind::FloorDiv;
  if (commutes && a.is_constant() && leaves_unchanged(kind, a)) return b;
  return make({.kind = kind, .dtype = result, .operands = {a, b}});
}

Expr cast(DType dtype, const Expr& x) {
  if (x.dtype() == dtype) return x;
  if (x.is_constant()) return to_expr(dtype, convert(value_of(x), x.dtype(), dtype));
  if (const Dim* dim = x.as_dim()) {
    if (dtype == DType::Int64) return *dim;
    if (dtype == DType::Bool) return Expr::boolean(*dim);
  }
  if (x->kind == ExprKind::Cast) {
    const Dim* dim = x->operands[0].as_dim();
    if (dim != nullptr && fits(*dim, x.dtype())) return cast(dtype, *dim);
  }
  return make({.kind = ExprKind::Cast, .dtype = dtype, .operands = {x}});
}

Expr bitcast(DType dtype, const Expr& x) {
  if (x.dtype() == dtype) return x;
  if (size_of(dtype) != size_of(x.dtype())) {
    fail("cannot reinterpret {} as {}: their sizes differ", to_string(x.dtype()), to_string(dtype));
  }
  if (!is_float(dtype) && !is_float(x.dtype())) return cast(dtype, x);
  return make({.kind = ExprKind::Bitcast, .dtype = dtype, .operands = {x}});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return choice(ExprKind::Select, condition, then, otherwise);
}

Expr guard(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return choice(ExprKind::Guard, condition, then, otherwise);
}

namespace {

Expr check_of(std::vector<Expr> operands, std::string message) {
  operands[0] = as_bool(operands[0]);
  if (operands[0].is_constant() && value_of(operands[0]).bits != 0) return operands[1];
  const DType dtype = operands[1].dtype();
  return make(
      {.kind = ExprKind::Check, .dtype = dtype, .operands = std::move(operands), .text = std::move(message)});
}

}  // namespace

Expr check(const Expr& condition, const Expr& value, std::string message) {
  return check_of({condition, value}, std::move(message));
}

Expr checked_index(const Expr& index, const Dim& extent, std::string message, const Expr& written) {
  const Expr wide = cast(DType::Int64, index);
  return check_of(
      {wide >= 0 && wide < extent, wide, written.defined() ? cast(DType::Int64, written) : wide, extent},
      std::move(message));
}

Expr reduce(Reduction reduction, const Expr& extent, const std::function<Expr(const Expr& index)>& body) {
  const Expr count = cast(DType::Int64, extent);
  const Dim* known = count.as_dim();
  if (known != nullptr && *known == 1) return body(0);
  const Dim index = Dim::index(known != nullptr ? *known : Dim(INT64_MAX));
  const Expr element = body(index);
  expect_operand(combiner_of(reduction), element.dtype());
  return with_operands(
      make({.kind = ExprKind::Reduce, .dtype = element.dtype(), .dim = index, .reduction = reduction}),
      {count, element});
}

Expr identity_of(Reduction reduction, DType dtype) {
  switch (reduction) {
    case Reduction::Sum: return Expr::integer(dtype, 0);
    case Reduction::Product: return Expr::integer(dtype, 1);
    case Reduction::Min: return Expr::highest(dtype);
    default: return Expr::lowest(dtype);
  }
}

Expr with_operands(const Expr& expr, std::vector<Expr> operands) {
  switch (expr->kind) {
    case ExprKind::Cast: return cast(expr.dtype(), operands[0]);
    case ExprKind::Bitcast: return bitcast(expr.dtype(), operands[0]);
    case ExprKind::Select:
    case ExprKind::Guard: return choice(expr->kind, operands[0], operands[1], operands[2]);
    case ExprKind::Check: return check_of(std::move(operands), expr->text);
    case ExprKind::Reduce:
      if (operands[0].is_constant() && value_of(operands[0]).bits <= 0)
        return identity_of(expr->reduction, expr.dtype());
      break;
    default: break;
  }
  if (is_unary(expr->kind)) return unary(expr->kind, operands[0]);
  if (is_binary(expr->kind)) return binary(expr->kind, operands[0], operands[1]);
  ExprNode node = *expr;
  node.operands = std::move(operands);
  return make(std::move(node));
}

}  // namespace relay::compiler
