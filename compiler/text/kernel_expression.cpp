#include "compiler/text/kernel_expression.h"

#include <algorithm>

#include "compiler/text/literal.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler::text {
namespace {

/// Code generation recurses on an expression's depth, which a long sum adds to.
constexpr int kMaxOperations = 1000;

struct KernelInfix {
  std::string_view symbol;
  /// Higher binds tighter.
  int level;
  ExprKind kind;
};

constexpr KernelInfix kKernelInfixes[] = {
    {"||", 0, ExprKind::Or},       {"&&", 1, ExprKind::And},       {"==", 2, ExprKind::Equal},
    {"!=", 2, ExprKind::NotEqual}, {"<", 2, ExprKind::Less},       {"<=", 2, ExprKind::LessEqual},
    {">", 2, ExprKind::Less},      {">=", 2, ExprKind::LessEqual}, {"|", 3, ExprKind::Or},
    {"^", 4, ExprKind::Xor},       {"&", 5, ExprKind::And},        {"+", 6, ExprKind::Add},
    {"-", 6, ExprKind::Subtract},  {"*", 7, ExprKind::Multiply},   {"/", 7, ExprKind::Divide},
    {"%", 7, ExprKind::Remainder},
};

const KernelInfix* find_infix(std::string_view symbol) {
  const auto* found = std::ranges::find(kKernelInfixes, symbol, &KernelInfix::symbol);
  return found == std::end(kKernelInfixes) ? nullptr : found;
}

std::optional<ExprKind> find_function(std::string_view name) {
  if (name == "pow") return ExprKind::Power;
  if (name == "abs") return ExprKind::Abs;
  for (const ExprTraits& traits : kExprTraits) {
    if (traits.name == name && is_unary(traits.kind) && traits.operand_types == OperandTypes::Floats)
      return traits.kind;
  }
  for (const ExprKind kind : {ExprKind::FloorDiv, ExprKind::FloorMod, ExprKind::Min, ExprKind::Max,
                              ExprKind::ShiftLeft, ExprKind::ShiftRight}) {
    if (to_string(kind) == name) return kind;
  }
  return std::nullopt;
}

std::optional<Reduction> find_reduction(std::string_view name) {
  if (name == "sum") return Reduction::Sum;
  if (name == "prod") return Reduction::Product;
  if (name == "min") return Reduction::Min;
  if (name == "max") return Reduction::Max;
  return std::nullopt;
}

const Expr& as_condition(const Expr& value) {
  if (value.dtype() != DType::Bool)
    fail("a condition must be a bool, but this is {}", to_string(value.dtype()));
  return value;
}

}  // namespace

KernelName KernelExpressions::lookup(const Token& name) const {
  const auto found =
      std::find_if(names.rbegin(), names.rend(), [&](const KernelName& n) { return n.name == name.text; });
  if (found == names.rend()) {
    fail_at(lexer_.location_of(name), "there is no buffer, size or variable named {} here", name.text);
  }
  return *found;
}

std::string KernelExpressions::failure_at(const Location& location, std::string_view cause) const {
  return fmt::format("{}, in the kernel @{} at line {}", cause, kernel_name_, location.line());
}

bool KernelExpressions::adapt(Operand& operand, DType dtype) {
  if (operand.expr.dtype() == dtype) return true;
  if (!operand.adapts || dtype == DType::Bool || (is_float(operand.expr.dtype()) && !is_float(dtype)))
    return false;
  const Expr converted = cast(dtype, operand.expr);
  if (is_integer(dtype)) {
    const int64_t number = value_of(operand.expr).bits;
    if (value_of(converted).bits != number || (is_unsigned(dtype) && number < 0))
      fail("{} is outside the range of {}", number, to_string(dtype));
  }
  operand.expr = converted;
  return true;
}

void KernelExpressions::unify(Operand& left, Operand& right) {
  if (adapt(left, right.expr.dtype()) || adapt(right, left.expr.dtype())) return;
  fail("cannot combine {} with {}\nconvert one of them, as in float32(n)", to_string(settled(left).dtype()),
       to_string(settled(right).dtype()));
}

Expr KernelExpressions::settled(const Operand& operand) {
  return operand.adapts && is_float(operand.expr.dtype()) ? cast(DType::Float32, operand.expr) : operand.expr;
}

Expr KernelExpressions::value() { return settled(infix(0)); }

Expr KernelExpressions::value_of_type(DType dtype, std::string_view what) {
  const Location location = lexer_.location();
  Operand operand = infix(0);
  if (at_place(location, [&] { return adapt(operand, dtype); })) return operand.expr;
  fail_at(location, "{0} holds {1}, but this is {2}\nconvert it with {1}(...)", what, to_string(dtype),
          to_string(settled(operand).dtype()));
}

Expr KernelExpressions::integer() {
  const Location location = lexer_.location();
  const Expr found = value();
  if (!is_integer(found.dtype()))
    fail_at(location, "expected an integer, but this is {}", to_string(found.dtype()));
  return cast(DType::Int64, found);
}

Expr KernelExpressions::condition() {
  const Location location = lexer_.location();
  return at_place(location, [&] { return as_condition(value()); });
}

KernelExpressions::Range KernelExpressions::range() {
  lexer_.expect("(");
  const Expr first = integer();
  const Range bounds = lexer_.accept(",") ? Range{first, integer() - first} : Range{0, first};
  lexer_.expect(")");
  return bounds;
}

Indices KernelExpressions::indices(const KernelName& buffer) {
  const Location start = lexer_.location();
  const Shape& shape = buffer.buffer.shape;
  Indices indices;
  lexer_.expect("[");
  lexer_.list_until("]", [&] {
    const Location location = lexer_.location();
    const size_t axis = indices.size();
    indices.push_back(integer());
    if (axis >= shape.size()) return;
    const std::string cause = fmt::format("an index is out of range for axis {} of {}", axis, buffer.name);
    const Expr checked = checked_index(indices[axis], shape[axis], failure_at(location, cause));
    if (indices[axis].is_constant() && shape[axis].is_constant() && !checked.is_constant()) {
      fail_at(location, "{}, whose length is {}", cause, to_string(shape[axis]));
    }
    indices[axis] = checked;
  });
  if (indices.size() != shape.size()) {
    fail_at(start, "{} has the shape {}, so it takes {} {}, not {}", buffer.name, to_string(shape),
            shape.size(), shape.size() == 1 ? "index" : "indices", indices.size());
  }
  return indices;
}

KernelExpressions::Operand KernelExpressions::infix(int level) {
  Operand left = prefix();
  while (true) {
    // `i %n` looks like a Relay variable.
    const KernelInfix* op = find_infix(lexer_.at(Token::Kind::Local) ? "%" : lexer_.peek().text);
    if (!op || op->level < level) return left;
    const Location location = lexer_.location();
    if (++operations_ > kMaxOperations) {
      fail_at(location, "a statement may have at most {} operations\nname parts of it with let",
              kMaxOperations);
    }
    lexer_.take_prefix(op->symbol.size());
    const Operand right = infix(op->level + 1);
    left = at_place(location, [&] { return combine(op->symbol, left, right, location); });
  }
}

KernelExpressions::Operand KernelExpressions::combine(std::string_view symbol, Operand left, Operand right,
                                                      const Location& location) {
  if (symbol == "&&") return {guard(as_condition(left.expr), as_condition(right.expr), false)};
  if (symbol == "||") return {guard(as_condition(left.expr), true, as_condition(right.expr))};
  if (symbol.starts_with('>')) std::swap(left, right);
  return arithmetic(find_infix(symbol)->kind, left, right, location);
}

KernelExpressions::Operand KernelExpressions::arithmetic(ExprKind kind, Operand left, Operand right,
                                                         const Location& location) {
  unify(left, right);
  const bool adapts = left.adapts && right.adapts && !is_comparison(kind);
  const bool divides = effort_of(kind) == Effort::Division;
  if (divides && is_integer(right.expr.dtype())) {
    if (right.expr.is_constant() && value_of(right.expr).bits == 0) fail("division by zero");
    right.expr = check(right.expr != 0, right.expr, failure_at(location, "division by zero"));
  }
  if (kind == ExprKind::FloorDiv) return {floor_div(left.expr, right.expr), adapts};
  if (kind == ExprKind::FloorMod) return {floor_mod(left.expr, right.expr), adapts};
  return {binary(kind, left.expr, right.expr), adapts};
}

KernelExpressions::Operand KernelExpressions::prefix() {
  const Lexer::Nesting nesting(lexer_);
  const Location location = lexer_.location();
  if (at_literal(lexer_)) return literal();
  if (lexer_.at("-") || lexer_.at("!") || lexer_.at("~")) {
    const char symbol = lexer_.next().text[0];
    const Operand operand = prefix();
    return at_place(location, [&]() -> Operand {
      if (symbol == '!') return {!as_condition(operand.expr)};
      return {symbol == '-' ? -operand.expr : ~operand.expr, operand.adapts};
    });
  }
  if (lexer_.accept("(")) {
    Operand inner = infix(0);
    lexer_.expect(")");
    return inner;
  }
  const Token name = lexer_.expect(Token::Kind::Identifier, "a value (names in a kernel have no %)");
  if (lexer_.at("(")) return at_place(location, [&] { return call(name); });
  const KernelName meaning = lookup(name);
  if (!meaning.is_buffer()) return {meaning.value};
  const Indices place = indices(meaning);
  on_read_(meaning, place);
  return {meaning.buffer.at(place)};
}

KernelExpressions::Operand KernelExpressions::literal() {
  const Token digits = lexer_.at("-") ? lexer_.peek_second() : lexer_.peek();
  if (is_number(digits) && !has_suffix(digits)) {
    return {is_float_number(digits) ? Expr(parse_double(lexer_)) : Expr(parse_integer(lexer_)), true};
  }
  const NDArray scalar = parse_literal(lexer_);
  return {to_expr(scalar.dtype(), read_element(scalar.data(), scalar.dtype(), 0))};
}

KernelExpressions::Operand KernelExpressions::call(const Token& name) {
  lexer_.expect("(");
  if (const std::optional<Reduction> kind = find_reduction(name.text);
      kind && lexer_.peek_second().text == "in") {
    return reduction(*kind);
  }
  std::vector<Operand> args;
  lexer_.list_until(")", [&] { args.push_back(infix(0)); });
  return function(name.text, std::move(args), lexer_.location_of(name));
}

KernelExpressions::Operand KernelExpressions::function(std::string_view name, std::vector<Operand> args,
                                                       const Location& location) {
  const auto expect_count = [&](size_t count) {
    if (args.size() != count)
      fail("{} takes {} argument{}, but is given {}", name, count, count == 1 ? "" : "s", args.size());
  };
  if (const std::optional<DType> dtype = parse_dtype(name)) {
    expect_count(1);
    return {cast(*dtype, args[0].expr)};
  }
  if (name == "select") {
    expect_count(3);
    unify(args[1], args[2]);
    const Operand chosen{guard(as_condition(args[0].expr), args[1].expr, args[2].expr),
                         args[1].adapts && args[2].adapts};
    return {settled(chosen)};
  }
  if (find_reduction(name) && !find_function(name)) fail("{0} is written {0}(i in range(n), value)", name);
  const std::optional<ExprKind> kind = find_function(name);
  if (!kind) fail("there is no function named {} in kernels", name);
  expect_count(is_unary(*kind) ? 1 : 2);
  if (is_binary(*kind)) return arithmetic(*kind, args[0], args[1], location);
  if (*kind != ExprKind::Abs) adapt(args[0], DType::Float64);
  return {unary(*kind, args[0].expr), args[0].adapts};
}

/// `i in range(...), value)`
KernelExpressions::Operand KernelExpressions::reduction(Reduction kind) {
  const std::string name(lexer_.expect(Token::Kind::Identifier, "a name for the index").text);
  lexer_.expect("in");
  lexer_.expect("range");
  const Range bounds = range();
  lexer_.expect(",");
  const Expr result = reduce(kind, bounds.count, [&](const Expr& index) {
    names.push_back({name, KernelName::Kind::Fixed, bounds.from + index});
    const Expr element = value();
    names.pop_back();
    return element;
  });
  lexer_.expect(")");
  return {result};
}

}  // namespace relay::compiler::text
