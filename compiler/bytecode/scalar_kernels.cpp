#include "compiler/bytecode/scalar_kernels.h"

#include <algorithm>

#include "compiler/tir/kernel.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler::bytecode {
namespace {

constexpr int64_t kMaxStoredElements = 16;

/// The instructions that are dedicated to one operation: on two registers, and on a register and an
/// immediate.
struct FastOpcodes {
  Opcode on_registers;
  Opcode with_immediate;
};

std::optional<FastOpcodes> fast_opcodes(BinaryOp op, DType dtype) {
  using enum Opcode;
  if (is_float(dtype)) return std::nullopt;
  if (op == BinaryOp::And) return FastOpcodes{And, AndImm};
  if (op == BinaryOp::Or) return FastOpcodes{Or, OrImm};
  if (op == BinaryOp::Xor) return FastOpcodes{Xor, XorImm};
  if (dtype != DType::Int32 && dtype != DType::Int64) return std::nullopt;
  const bool wide = dtype == DType::Int64;
  switch (op) {
    case BinaryOp::Add: return wide ? FastOpcodes{AddI64, AddI64Imm} : FastOpcodes{AddI32, AddI32Imm};
    case BinaryOp::Subtract:
      return wide ? FastOpcodes{SubtractI64, AddI64Imm} : FastOpcodes{SubtractI32, AddI32Imm};
    case BinaryOp::Multiply:
      return wide ? FastOpcodes{MultiplyI64, MultiplyI64Imm} : FastOpcodes{MultiplyI32, MultiplyI32Imm};
    default: return std::nullopt;
  }
}

/// The value, if it and its negation fit an `i` operand.
std::optional<int64_t> scalar_immediate(const Arg& arg) {
  const std::optional<int64_t> bits = arg.known_bits();
  return bits && *bits > INT32_MIN && *bits <= INT32_MAX ? bits : std::nullopt;
}

/// Writes the value of a map at one point.
class ElementWriter {
 public:
  ElementWriter(Writer& out, const node::CallTir& call, const Args& inputs, std::vector<int64_t> point)
      : out_(out), call_(call), inputs_(inputs), point_(std::move(point)) {}

  Arg write(const Expr& expr) {
    if (const Arg* known = values_.find(expr->fingerprint)) return *known;
    return values_.add(expr->fingerprint, write_node(expr));
  }

 private:
  Arg write_node(const Expr& expr) {
    const DType dtype = expr->dtype;
    const std::vector<Expr>& operands = expr->operands;
    switch (expr->kind) {
      case ExprKind::Constant:
        return Arg::scalar(dtype, is_float(dtype) ? float_scalar(dtype, expr->number).bits : expr->bits);
      case ExprKind::Index: return write_index(bind(expr->dim), dtype);
      case ExprKind::Load: return write_load(expr);
      case ExprKind::Cast: return out_.compute(Opcode::Cast, {{Arg::word(dtype)}, {write(operands[0])}});
      case ExprKind::Bitcast:
        return out_.compute(Opcode::Bitcast, {{Arg::word(dtype)}, {write(operands[0])}});
      case ExprKind::Select:
      case ExprKind::Guard: return write_choice(expr);
      case ExprKind::Check: {
        const Arg condition = write(operands[0]);
        if (condition.known_bits().value_or(0) == 0)
          out_.emit_with_message(Opcode::Check, {{condition}}, message_of(expr));
        return write(operands[1]);
      }
      default: break;
    }
    ensure(is_unary(expr->kind) || is_binary(expr->kind), "an expression has no scalar instruction");
    const Arg first = write(operands[0]);
    if (is_binary(expr->kind))
      return write_binary(binary_op(expr->kind), operands[0]->dtype, first, write(operands[1]));
    if (expr->kind == ExprKind::Not && dtype == DType::Bool) return out_.negate(first);
    return out_.compute(Opcode::Unary, {{Arg::word(unary_op(expr->kind))}, {first}});
  }

  Message message_of(const Expr& check) {
    if (check->operands.size() == 2) return Message("{}", check->text);
    const auto size_of_operand = [&](int operand) {
      const Arg value = write(check->operands[operand]);
      if (const auto known = value.known_bits()) return Dim(*known);
      const Dim symbol = Dim::integer();
      out_.define(symbol, value);
      return symbol;
    };
    const Dim index = size_of_operand(2);
    return index_message(check->text, index, size_of_operand(3));
  }

  /// The kernel's own symbols become the call's sizes and the point's coordinates.
  Dim bind(const Dim& dim) const {
    if (dim.is_constant()) return dim;
    const std::vector<Dim>& loops = std::get<MapKernel>(call_.kernel->body).loops;
    const std::vector<Dim>& sizes = call_.kernel->sizes;
    return substitute(dim, [&](const Dim& symbol) -> std::optional<Dim> {
      const auto loop = std::find(loops.begin(), loops.end(), symbol);
      if (loop != loops.end()) return Dim(point_[loop - loops.begin()]);
      return call_.sizes.at(std::find(sizes.begin(), sizes.end(), symbol) - sizes.begin());
    });
  }

  Arg write_index(const Dim& dim, DType dtype) {
    if (dim.is_constant()) return Arg::scalar(dtype, dim.constant_term());
    if (dtype == DType::Bool) return out_.compare(BinaryOp::NotEqual, Arg::of(dim), Arg::of(Dim(0)));
    // As a number it must wrap, while sizes saturate.
    std::optional<Arg> sum;
    for (const Term& term : dim.terms()) {
      Arg product = Arg::of(Dim::from_atom(term.factors[0]));
      for (const AtomRef& factor : std::span(term.factors).subspan(1)) {
        product = write_binary(BinaryOp::Multiply, dtype, product, Arg::of(Dim::from_atom(factor)));
      }
      if (term.coefficient != 1)
        product = write_binary(BinaryOp::Multiply, dtype, product, Arg::of(Dim(term.coefficient)));
      sum = sum ? write_binary(BinaryOp::Add, dtype, *sum, product) : product;
    }
    return dim.constant_term() == 0
               ? *sum
               : write_binary(BinaryOp::Add, dtype, *sum, Arg::of(Dim(dim.constant_term())));
  }

  Arg write_load(const Expr& load) {
    const Arg& input = inputs_[load->slot];
    const Arg offset = write(element_offset(*call_.kernel, load->slot, load->operands));
    if (!out_.holds_object(input)) return input;
    return out_.compute(Opcode::Element, {{Arg::word(load->dtype)}, {input}, {offset}});
  }

  Arg write_choice(const Expr& expr) {
    const std::vector<Expr>& operands = expr->operands;
    const Arg condition = write(operands[0]);
    if (const auto known = condition.known_bits()) {
      // A select evaluates both sides, and either may hold a check.
      if (expr->kind == ExprKind::Select) write(operands[*known != 0 ? 2 : 1]);
      return write(operands[*known != 0 ? 1 : 2]);
    }
    if (expr->kind == ExprKind::Select) {
      return out_.compute(Opcode::Select, {{condition}, {write(operands[1])}, {write(operands[2])}});
    }
    const auto side = [&](int operand) {
      return [this, &operands, operand] {
        const decltype(values_)::Scope scope(values_);
        return write(operands[operand]);
      };
    };
    return out_.branch(condition, false, side(1), side(2));
  }

  Arg write_binary(BinaryOp op, DType dtype, Arg a, Arg b) {
    if (op >= BinaryOp::Equal && !is_float(dtype) && dtype != DType::UInt64) return out_.compare(op, a, b);
    const std::optional<FastOpcodes> fast = fast_opcodes(op, dtype);
    if (!fast) return out_.compute(Opcode::Binary, {{Arg::word(op)}, {a}, {b}});
    if (op != BinaryOp::Subtract && scalar_immediate(a)) std::swap(a, b);
    const std::optional<int64_t> immediate = scalar_immediate(b);
    if (!immediate) return out_.compute(fast->on_registers, {{a}, {b}});
    return out_.compute(fast->with_immediate,
                        {{a}, {Arg::word(op == BinaryOp::Subtract ? -*immediate : *immediate)}});
  }

  Writer& out_;
  const node::CallTir& call_;
  const Args& inputs_;
  std::vector<int64_t> point_;
  ScopedMap<Fingerprint, Arg, Fingerprint::Hash> values_;
};

/// The extents of the map's loops, if it is worth unrolling.
std::optional<std::vector<int64_t>> small_extents(const MapKernel& map, const Shape& shape) {
  const auto extents = constant_shape(shape);
  if (!extents) return std::nullopt;
  int64_t count = 1;
  for (const int64_t extent : *extents) {
    if (extent < 1 || extent > kMaxStoredElements || (count *= extent) > kMaxStoredElements)
      return std::nullopt;
  }
  bool suits = count == 1 || !is_float(map.value.dtype());
  for_each_node(map.value, [&](const Expr& node) {
    if (node->kind == ExprKind::Reduce || (node->kind == ExprKind::Load && count != 1)) suits = false;
  });
  return suits ? extents : std::nullopt;
}

}  // namespace

PlaceRef write_scalar_kernel(Writer& out, const node::CallTir& call, const Args& inputs, const Type& type) {
  const auto* map = std::get_if<MapKernel>(&call.kernel->body);
  const auto* tensor = type.as<TensorType>();
  if (map == nullptr || tensor == nullptr || !constant_shape(tensor->shape)) return nullptr;
  const auto extents = small_extents(*map, call.kernel->outputs()[0].shape);
  if (!extents) return nullptr;

  Args elements;
  for (int64_t flat = 0; flat < element_count(*extents); ++flat) {
    std::vector<int64_t> point(extents->size());
    int64_t rest = flat;
    for (size_t axis = point.size(); axis-- > 0; rest /= (*extents)[axis])
      point[axis] = rest % (*extents)[axis];
    elements.push_back(ElementWriter(out, call, inputs, std::move(point)).write(map->value));
  }
  if (elements.size() == 1)
    return tensor->rank() == 0 ? Place::of(elements[0]) : Place::view(elements[0], tensor->shape);
  const Arg result =
      out.compute(Opcode::Allocate, {{Arg::word(tensor->dtype)}, size_args(tensor->shape)}, true);
  out.emit(Opcode::Store, {{Arg::word(tensor->dtype)}, {result}, std::move(elements)});
  return Place::of(result);
}

}  // namespace relay::compiler::bytecode
