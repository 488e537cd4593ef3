#include "compiler/bytecode/buffer_types.h"

#include <algorithm>

#include "runtime/error.h"
#include "vm/scalar_ops.h"

namespace relay::compiler::bytecode {
namespace {

class ShapeWriter {
 public:
  explicit ShapeWriter(const std::vector<Dim>& sizes) : sizes_(sizes) {}

  void push(const Dim& dim) {
    bool is_first = dim.constant_term() == 0 && !dim.is_constant();
    if (!is_first) steps.push_back({ShapeStep::Kind::Constant, dim.constant_term()});
    for (const Term& term : dim.terms()) {
      for (const AtomRef& factor : term.factors) {
        push(factor);
        if (&factor != term.factors.data()) combine(BinaryOp::Multiply);
      }
      if (term.coefficient != 1) apply(BinaryOp::Multiply, term.coefficient);
      if (!std::exchange(is_first, false)) combine(BinaryOp::Add);
    }
  }

  std::vector<ShapeStep> steps;

 private:
  void combine(BinaryOp op) { steps.push_back({ShapeStep::Kind::Binary, static_cast<int64_t>(op)}); }

  void apply(BinaryOp op, const Dim& right) {
    push(right);
    combine(op);
  }

  /// Makes the condition on top of the stack a choice: condition * (then - otherwise) + otherwise.
  void choose(const Dim& then, const Dim& otherwise) {
    apply(BinaryOp::Multiply, then - otherwise);
    apply(BinaryOp::Add, otherwise);
  }

  void push(const AtomRef& atom) {
    if (const auto size = std::ranges::find(sizes_, Dim::from_atom(atom)); size != sizes_.end())
      return steps.push_back({ShapeStep::Kind::Size, size - sizes_.begin()});
    const std::vector<Dim>& operands = atom->operands;
    ensure(!operands.empty(), "a buffer's shape has a symbol that is no size of its kernel");
    push(operands[0]);
    switch (atom->kind) {
      case AtomKind::FloorDiv: return apply(BinaryOp::FloorDiv, operands[1]);
      case AtomKind::FloorMod: return apply(BinaryOp::FloorMod, operands[1]);
      case AtomKind::Min: return apply(BinaryOp::Min, operands[1]);
      case AtomKind::Max: return apply(BinaryOp::Max, operands[1]);
      case AtomKind::Less: return apply(BinaryOp::Less, operands[1]);
      case AtomKind::Equal: return apply(BinaryOp::Equal, operands[1]);
      case AtomKind::Select: apply(BinaryOp::NotEqual, 0); return choose(operands[1], operands[2]);
      default: apply(BinaryOp::Equal, 1); return choose(operands[1], operands[0]);  // A broadcast.
    }
  }

  const std::vector<Dim>& sizes_;
};

}  // namespace

std::vector<BufferType> buffer_types(const Kernel& kernel) {
  std::span<const Buffer> buffers = kernel.buffers;
  // A chain's link holds nothing afterwards.
  if (std::holds_alternative<ChainKernel>(kernel.body)) buffers = buffers.first(buffers.size() - 1);
  std::vector<BufferType> types;
  for (const Buffer& buffer : buffers) {
    ShapeWriter writer(kernel.sizes);
    for (const Dim& length : buffer.shape) writer.push(length);
    types.push_back({buffer.dtype, std::move(writer.steps)});
  }
  return types;
}

}  // namespace relay::compiler::bytecode
