// A kernel as canonical text.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "compiler/support/overloaded.h"
#include "compiler/tir/kernel.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

class Describer {
 public:
  explicit Describer(const Kernel& kernel) : kernel_(kernel) {}

  std::string run() && {
    for (const Dim& size : kernel_.sizes) names_.emplace(size, fmt::format("n{}", names_.size()));
    for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
      declare(std::cmp_less(slot, kernel_.input_count) ? "in" : "out", slot, kernel_.buffers[slot]);
    }
    std::visit([&](const auto& kind) { body(kind); }, kernel_.body);
    return std::move(text_);
  }

 private:
  void line(const std::string& content) { text_ += std::string(2 * depth_, ' ') + content + "\n"; }

  std::string dim(const Dim& value) {
    return to_string(value, [&](const Dim& symbol) {
      return names_.try_emplace(symbol, fmt::format("i{}", names_.size() - kernel_.sizes.size()))
          .first->second;
    });
  }

  std::string range(const Dim& symbol) {
    const std::string name = dim(symbol);
    return fmt::format("{} < {}", name, dim(symbol.extent()));
  }

  void declare(std::string_view role, size_t slot, const Buffer& buffer) {
    const std::string shape = comma_separated(buffer.shape, [&](const Dim& size) { return dim(size); });
    line(fmt::format("{} b{}: {}[{}]", role, slot, to_string(buffer.dtype), shape));
  }

  void ranges(std::string_view label, const Shape& symbols) {
    line(fmt::format("{} {}", label,
                     comma_separated(symbols, [&](const Dim& symbol) { return range(symbol); })));
  }

  std::string exprs(const std::vector<Expr>& items) {
    return comma_separated(items, [&](const Expr& item) { return expr(item); });
  }

  /// Each operation gets a line and a name, so that shared nodes are written once.
  std::string expr(const Expr& node) {
    const std::string_view dtype = to_string(node.dtype());
    switch (node->kind) {
      case ExprKind::Constant:
        return is_float(node.dtype()) ? fmt::format("{}({})", dtype, node->number)
                                      : fmt::format("{}({})", dtype, node->bits);
      case ExprKind::Index:
        return node.dtype() == DType::Bool ? fmt::format("bool({})", dim(node->dim)) : dim(node->dim);
      case ExprKind::Variable: return fmt::format("v{}", node->slot);
      case ExprKind::Accumulator: return "sum";
      default: break;
    }
    if (const auto found = values_.find(node->fingerprint); found != values_.end()) return found->second;
    std::string head(to_string(node->kind));
    if (node->kind == ExprKind::Load) head = fmt::format("b{}", node->slot);
    if (node->kind == ExprKind::Cast || node->kind == ExprKind::Bitcast) head += fmt::format("<{}>", dtype);
    if (node->kind == ExprKind::Check) head += fmt::format("<{:?}>", node->text);
    if (node->kind == ExprKind::Reduce) {
      constexpr std::array<std::string_view, 4> kNames = {"sum", "product", "min", "max"};
      head += fmt::format("<{}, {}>", kNames.at(static_cast<size_t>(node->reduction)), dim(node->dim));
    }
    const std::string operands = exprs(node->operands);
    const std::string name = fmt::format("t{}", value_count_++);
    line(fmt::format("{} = {}({})", name, head, operands));
    return values_.emplace(node->fingerprint, name).first->second;
  }

  void operand(std::string_view label, const MatrixOperand& matrix) {
    line(fmt::format("{} b{}({})", label, matrix.buffer, dim(matrix.offset)));
  }

  void epilogue(const Epilogue& last) {
    const std::string value = expr(last.value);
    line(fmt::format("store {} at {}", value, dim(last.offset)));
  }

  void body(const MapKernel& map) {
    ranges("map", map.loops);
    line("store " + expr(map.value));
  }

  void body(const ConcatKernel& concat) { line(fmt::format("concatenate along axis {}", concat.axis)); }

  void body(const ColumnsKernel& table) { line(fmt::format("pick from {} columns", table.columns)); }

  void body(const ChainKernel& chain) {
    for (const auto& stage : {chain.first, chain.second}) {
      line(fmt::format("stage({})",
                       comma_separated(stage->sizes, [&](const Dim& size) { return dim(size); })));
      text_ += describe(*stage);
    }
  }

  void body(const MatMulKernel& matmul) {
    ranges(fmt::format("matmul {}", to_string(matmul.accumulator)),
           {matmul.row, matmul.column, matmul.depth});
    ranges("batch", matmul.batch);
    operand("left", matmul.left);
    operand("right", matmul.right);
    epilogue(matmul.epilogue);
  }

  void body(const ConvolutionKernel& conv) {
    for (const ConvolutionKernel& first : conv.depthwise) body(first);
    ranges(fmt::format("convolution {}", to_string(conv.accumulator)), {conv.pixel, conv.channel});
    line(fmt::format("batch {}, channels {}, groups {}", dim(conv.batch), conv.input_channels, conv.groups));
    for (const auto& axis : conv.axes) {
      const std::string sizes = comma_separated(Shape{axis.input, axis.output, axis.padding_before},
                                                [&](const Dim& d) { return dim(d); });
      line(fmt::format("axis ({}), window {}, stride {}, dilation {}", sizes, axis.window, axis.stride,
                       axis.dilation));
    }
    if (conv.padding_level != 0) line(fmt::format("padding level {}", conv.padding_level));
    epilogue(conv.epilogue);
  }

  void body(const AttentionKernel& attention) {
    ranges("attention", {attention.row, attention.position, attention.depth, attention.column});
    ranges("batch", attention.batch);
    operand("query", attention.query);
    operand("key", attention.key);
    operand("value", attention.value);
    line("score " + expr(attention.score) +
         (attention.masked_rows_give_zero ? ", masked rows give zero" : ""));
    epilogue(attention.epilogue);
  }

  void body(const LoopNest& nest) {
    for (const auto& [input, output] : nest.updates) line(fmt::format("b{} starts as b{}", output, input));
    if (nest.is_all_or_nothing) line("all or nothing");
    size_t slot = kernel_.buffers.size();
    for (const auto& temporary : nest.temporaries)
      declare(temporary.per_worker ? "private" : "shared", slot++, temporary.buffer);
    for (size_t i = 0; i < nest.variables.size(); ++i)
      line(fmt::format("v{}: {}", i, to_string(nest.variables[i].dtype)));
    block("loops", nest.body);
  }

  void block(const std::string& head, const Statements& statements) {
    line(head);
    ++depth_;
    for (const Statement& next : statements) {
      values_.clear();
      statement(next);
    }
    --depth_;
  }

  void statement(const Statement& next) {
    std::visit(
        Overloaded{
            [&](const ForLoop& loop) {
              constexpr std::array<std::string_view, 3> kNames = {"for", "parallel", "vector"};
              const std::string extent = expr(loop.extent);
              block(fmt::format("{} {} < {}", kNames.at(static_cast<size_t>(loop.kind)), dim(loop.index),
                                extent),
                    loop.body);
            },
            [&](const WhileLoop& loop) { block("while " + expr(loop.condition), loop.body); },
            [&](const Conditional& conditional) {
              block("if " + expr(conditional.condition), conditional.then);
              if (!conditional.otherwise.empty()) block("else", conditional.otherwise);
            },
            [&](const Store& store) {
              const std::string indices = exprs(store.indices);
              line(fmt::format("b{}({}) = {}", store.buffer, indices, expr(store.value)));
            },
            [&](const Assignment& set) { line(fmt::format("v{} = {}", set.variable, expr(set.value))); },
            [&](const Assertion& assertion) {
              line(fmt::format("assert {}, {:?}", expr(assertion.condition), assertion.message));
            }},
        next.node);
  }

  const Kernel& kernel_;
  std::string text_;
  size_t depth_ = 0;
  int value_count_ = 0;
  std::unordered_map<Dim, std::string, Dim::Hash> names_;
  std::unordered_map<Fingerprint, std::string, Fingerprint::Hash> values_;
};

}  // namespace

std::string describe(const Kernel& kernel) { return Describer(kernel).run(); }

}  // namespace relay::compiler
