#include "compiler/schedule/kernel_rewriter.h"

#include "compiler/support/overloaded.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// Whether generators emit other code when this operand is known: `x * x` for a square, a product for an
/// integer division, and unrolled loops for a short reduction.
bool operand_shapes_code(const Expr& node, size_t position) {
  if (node->kind == ExprKind::Reduce) return position == 0;
  const bool divides_integers = effort_of(node->kind) == Effort::Division && is_integer(node.dtype());
  return position == 1 && (node->kind == ExprKind::Power || divides_integers);
}

}  // namespace

Kernel KernelRewriter::rewrite(Kernel kernel) {
  for (Buffer& buffer : kernel.buffers) {
    for (Dim& axis : buffer.shape) axis = length(axis);
  }
  std::visit(Overloaded{[](LoopNest&) { internal_error("a loop nest cannot be rewritten"); },
                        [](ConcatKernel&) { internal_error("a concatenation cannot be rewritten"); },
                        [](ColumnsKernel&) { internal_error("a look-up cannot be rewritten"); },
                        [](ChainKernel&) { internal_error("a chain cannot be rewritten"); },
                        [&](auto& body) { rewrite_body(body); }},
             kernel.body);
  return kernel;
}

void KernelRewriter::rewrite_dims(std::initializer_list<Dim*> dims) {
  for (Dim* each : dims) *each = dim(*each);
}

void KernelRewriter::rewrite_epilogue(Epilogue& epilogue) {
  epilogue.offset = dim(epilogue.offset);
  epilogue.value = rewrite_expr(epilogue.value);
}

void KernelRewriter::rewrite_body(MapKernel& map) {
  for (Dim& loop : map.loops) loop = dim(loop);
  map.value = rewrite_expr(map.value);
}

void KernelRewriter::rewrite_body(MatMulKernel& matmul) {
  for (Dim& loop : matmul.batch) loop = dim(loop);
  rewrite_dims({&matmul.row, &matmul.column, &matmul.depth});
  for (MatrixOperand* operand : {&matmul.left, &matmul.right}) operand->offset = index(operand->offset);
  rewrite_epilogue(matmul.epilogue);
}

void KernelRewriter::rewrite_body(ConvolutionKernel& convolution) {
  for (ConvolutionKernel& first : convolution.depthwise) rewrite_body(first);
  for (ConvolutionKernel::Axis& axis : convolution.axes)
    rewrite_dims({&axis.input, &axis.output, &axis.padding_before});
  rewrite_dims({&convolution.batch, &convolution.pixel, &convolution.channel});
  rewrite_epilogue(convolution.epilogue);
}

void KernelRewriter::rewrite_body(AttentionKernel& attention) {
  for (Dim& loop : attention.batch) loop = dim(loop);
  rewrite_dims({&attention.row, &attention.position, &attention.depth, &attention.column});
  for (MatrixOperand* operand : {&attention.query, &attention.key, &attention.value})
    operand->offset = index(operand->offset);
  attention.score = rewrite_expr(attention.score);
  rewrite_epilogue(attention.epilogue);
}

// Each use of a leaf is rewritten apart, since two constants may be equal by chance.
Expr KernelRewriter::rewrite_expr(const Expr& expr, bool shapes_code) {
  if (expr->kind == ExprKind::Constant) return shapes_code ? expr : literal(expr);
  if (expr->kind == ExprKind::Index) {
    const Dim value = shapes_code ? dim(expr->dim) : index(expr->dim);
    return expr.dtype() == DType::Bool ? Expr::boolean(value) : Expr(value);
  }
  if (expr->operands.empty()) return expr;
  if (const auto found = done_.find(expr->fingerprint); found != done_.end()) return found->second;
  auto node = std::make_shared<ExprNode>(*expr);
  if (expr->kind == ExprKind::Reduce) node->dim = dim(expr->dim);
  std::vector<Expr> operands;
  for (const Expr& operand : expr->operands)
    operands.push_back(rewrite_expr(operand, operand_shapes_code(expr, operands.size())));
  return done_[expr->fingerprint] = with_operands(Expr(std::move(node)), std::move(operands));
}

Dim map_atoms(const Dim& dim, const std::function<Dim(const AtomRef&)>& change) {
  Dim sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim value = term.coefficient;
    for (const AtomRef& factor : term.factors) value = value * change(factor);
    sum = sum + value;
  }
  return sum;
}

}  // namespace relay::compiler
