// What can be read off a kernel's description.

#include "compiler/tir/kernel.h"

#include <algorithm>

#include "compiler/support/overloaded.h"
#include "compiler/tir/tensor.h"

namespace relay::compiler {
namespace {

using ExprVisitor = std::function<void(const Expr&)>;

void visit_exprs(const Statement& statement, const ExprVisitor& visit) {
  std::visit(Overloaded{[&](const ForLoop& loop) { visit(loop.extent); },
                        [&](const Store& store) {
                          std::ranges::for_each(store.indices, visit);
                          visit(store.value);
                        },
                        [&](const Assignment& assignment) { visit(assignment.value); },
                        [&](const auto& other) { visit(other.condition); }},
             statement.node);
}

Shape joined(Shape symbols, std::initializer_list<Dim> more) {
  symbols.insert(symbols.end(), more);
  return symbols;
}

/// The convolution, and the depthwise one that feeds it, if any.
std::vector<const ConvolutionKernel*> stages_of(const ConvolutionKernel& convolution) {
  std::vector<const ConvolutionKernel*> stages = {&convolution};
  for (const ConvolutionKernel& first : convolution.depthwise) stages.push_back(&first);
  return stages;
}

/// The symbols that the kernel's own loops bind.
Shape loop_symbols(const Kernel& kernel) {
  return std::visit(
      Overloaded{
          [](const MapKernel& map) { return map.loops; }, [](const ConcatKernel&) { return Shape{}; },
          [](const ChainKernel&) { return Shape{}; }, [](const ColumnsKernel&) { return Shape{}; },
          [](const MatMulKernel& m) { return joined(m.batch, {m.row, m.column, m.depth}); },
          [](const ConvolutionKernel& c) {
            Shape symbols;
            for (const auto* stage : stages_of(c))
              symbols.insert(symbols.end(), {stage->pixel, stage->channel});
            return symbols;
          },
          [](const AttentionKernel& a) { return joined(a.batch, {a.row, a.position, a.depth, a.column}); },
          [](const LoopNest& nest) {
            Shape symbols;
            for_each_statement(nest.body, [&](const Statement& statement) {
              if (const auto* loop = std::get_if<ForLoop>(&statement.node)) symbols.push_back(loop->index);
            });
            return symbols;
          }},
      kernel.body);
}

/// The sizes and offsets in the body that are part of no expression.
Shape body_dims(const Kernel& kernel) {
  Shape dims = std::visit(
      Overloaded{
          [](const MapKernel&) { return Shape{}; }, [](const ConcatKernel&) { return Shape{}; },
          [&](const ChainKernel&) { return kernel.sizes; }, [](const ColumnsKernel&) { return Shape{}; },
          [](const MatMulKernel& m) { return Shape{m.left.offset, m.right.offset, m.epilogue.offset}; },
          [](const AttentionKernel& a) {
            return Shape{a.query.offset, a.key.offset, a.value.offset, a.epilogue.offset};
          },
          [](const ConvolutionKernel& c) {
            Shape sizes = {c.batch, c.epilogue.offset};
            for (const auto* stage : stages_of(c)) {
              for (const auto& axis : stage->axes)
                sizes.insert(sizes.end(), {axis.input, axis.output, axis.padding_before});
            }
            return sizes;
          },
          [](const LoopNest& nest) {
            Shape sizes;
            for (const auto& temporary : nest.temporaries) {
              sizes.insert(sizes.end(), temporary.buffer.shape.begin(), temporary.buffer.shape.end());
            }
            return sizes;
          }},
      kernel.body);
  for (const Dim& symbol : loop_symbols(kernel)) dims.push_back(symbol.extent());
  return dims;
}

Dim points_of(std::span<const Dim> symbols) {
  Dim count = 1;
  for (const Dim& symbol : symbols) count = count * symbol.extent();
  return count;
}

Dim map_operations(const MapKernel& map) {
  int64_t per_element = 0;
  for_each_node(map.value, [&](const Expr& node) {
    if (is_unary(node->kind) || is_binary(node->kind) || node->kind == ExprKind::Reduce) ++per_element;
  });
  return points_of(map.loops) * per_element;
}

}  // namespace

void for_each_statement(const Statements& statements, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : statements) {
    visit(statement);
    if (const auto* loop = std::get_if<ForLoop>(&statement.node)) for_each_statement(loop->body, visit);
    if (const auto* loop = std::get_if<WhileLoop>(&statement.node)) for_each_statement(loop->body, visit);
    if (const auto* conditional = std::get_if<Conditional>(&statement.node)) {
      for_each_statement(conditional->then, visit);
      for_each_statement(conditional->otherwise, visit);
    }
  }
}

std::optional<int> Kernel::input_updated_by(int slot) const {
  const auto* nest = std::get_if<LoopNest>(&body);
  if (nest == nullptr) return std::nullopt;
  const auto found = std::ranges::find(nest->updates, slot, &LoopNest::Update::output);
  return found == nest->updates.end() ? std::nullopt : std::optional(found->input);
}

const Buffer& Kernel::buffer(int slot) const {
  const auto index = static_cast<size_t>(slot);
  return index < buffers.size() ? buffers[index]
                                : std::get<LoopNest>(body).temporaries.at(index - buffers.size()).buffer;
}

bool is_contraction(const Kernel& kernel) {
  return std::holds_alternative<MatMulKernel>(kernel.body) ||
         std::holds_alternative<ConvolutionKernel>(kernel.body) ||
         std::holds_alternative<AttentionKernel>(kernel.body);
}

std::vector<const Kernel*> stages_in(const Kernel& kernel) {
  const auto* chain = std::get_if<ChainKernel>(&kernel.body);
  return chain != nullptr ? std::vector{chain->first.get(), chain->second.get()} : std::vector{&kernel};
}

bool has_contraction_generator(DType left, DType right, DType accumulator) {
  const auto fits_int16 = [](DType type) {
    return type == DType::Int8 || type == DType::UInt8 || type == DType::Int16;
  };
  if (accumulator == DType::Int32) return fits_int16(left) && fits_int16(right);
  return (accumulator == DType::Float32 || accumulator == DType::Float64) && left == accumulator &&
         right == accumulator;
}

Expr element_offset(const Kernel& kernel, int slot, std::span<const Expr> indices) {
  return indices.size() == 1 ? indices[0] : flat_offset(indices, kernel.buffer(slot).shape);
}

void for_each_expr(const Kernel& kernel, const ExprVisitor& visit) {
  std::visit(Overloaded{[&](const LoopNest& nest) {
                          for_each_statement(nest.body, [&](const Statement& s) { visit_exprs(s, visit); });
                        },
                        [&](const MapKernel& map) { visit(map.value); }, [](const ConcatKernel&) {},
                        [](const ChainKernel&) {}, [](const ColumnsKernel&) {},
                        [&](const AttentionKernel& attention) {
                          visit(attention.score);
                          visit(attention.epilogue.value);
                        },
                        [&](const ConvolutionKernel& c) {
                          for (const auto* stage : stages_of(c)) visit(stage->epilogue.value);
                        },
                        [&](const MatMulKernel& matmul) { visit(matmul.epilogue.value); }},
             kernel.body);
}

std::vector<Dim> free_symbols(const Kernel& kernel) {
  std::vector<Dim> symbols;
  for (const Buffer& buffer : kernel.buffers) {
    for (const Dim& dim : buffer.shape) collect_symbols(dim, symbols);
  }
  for (const Dim& dim : body_dims(kernel)) collect_symbols(dim, symbols);
  for_each_expr(kernel, [&](const Expr& expr) { collect_symbols(expr, symbols); });
  for (const Dim& bound : loop_symbols(kernel)) std::erase(symbols, bound);
  return symbols;
}

std::vector<std::string> check_messages(const Kernel& kernel) {
  std::vector<std::string> messages;
  const auto add = [&](const std::string& message) {
    if (std::ranges::find(messages, message) == messages.end()) messages.push_back(message);
  };
  for_each_expr(kernel, [&](const Expr& expr) {
    for_each_node(expr, [&](const Expr& node) {
      if (node->kind == ExprKind::Check) add(node->text);
    });
  });
  if (const auto* nest = std::get_if<LoopNest>(&kernel.body)) {
    for_each_statement(nest->body, [&](const Statement& statement) {
      if (const auto* assertion = std::get_if<Assertion>(&statement.node)) add(assertion->message);
    });
  }
  return messages;
}

KernelCost cost_of(const Kernel& kernel) {
  KernelCost cost;
  cost.operations = std::visit(
      Overloaded{[](const LoopNest&) { return Dim(0); },
                 [](const MapKernel& map) { return map_operations(map); },
                 [](const ConcatKernel&) { return Dim(0); }, [](const ColumnsKernel&) { return Dim(0); },
                 [](const ChainKernel& chain) {
                   return cost_of(*chain.first).operations + cost_of(*chain.second).operations;
                 },
                 [&](const MatMulKernel&) { return 2 * points_of(loop_symbols(kernel)); },
                 [](const ConvolutionKernel& c) {
                   Dim total = 0;
                   for (const auto* stage : stages_of(c)) {
                     Dim count = 2 * points_of({{stage->pixel, stage->channel}}) *
                                 (stage->input_channels / stage->groups);
                     for (const auto& axis : stage->axes) count = count * axis.window;
                     total = total + count;
                   }
                   return total;
                 },
                 [](const AttentionKernel& a) {
                   return 2 * points_of(joined(a.batch, {a.row, a.position})) *
                          (a.depth.extent() + a.column.extent());
                 }},
      kernel.body);

  if (std::holds_alternative<ConcatKernel>(kernel.body) ||
      std::holds_alternative<ColumnsKernel>(kernel.body)) {
    const Buffer& whole = kernel.outputs()[0];
    cost.bytes = 2 * product(whole.shape) * size_of(whole.dtype);
    return cost;
  }
  // A map with no reduction reads no more of an input than it writes, however large the input is.
  const auto* map = std::get_if<MapKernel>(&kernel.body);
  std::vector<bool> swept(kernel.buffers.size(), map == nullptr);
  if (map != nullptr) {
    for_each_node(map->value, [&](const Expr& outer) {
      if (outer->kind != ExprKind::Reduce) return;
      for_each_node(outer, [&](const Expr& node) {
        if (node->kind == ExprKind::Load) swept[node->slot] = true;
      });
    });
  }
  // An update may touch little of its tensor, so only the other buffers count.
  std::vector<bool> is_updated(kernel.buffers.size());
  if (const auto* nest = std::get_if<LoopNest>(&kernel.body)) {
    for (const auto& [input, output] : nest->updates) is_updated[input] = is_updated[output] = true;
  }
  if (std::holds_alternative<ChainKernel>(kernel.body)) is_updated.back() = true;  // The link stays in cache.
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    if (is_updated[slot]) continue;
    const Buffer& buffer = kernel.buffers[slot];
    const Dim size = product(buffer.shape);
    cost.bytes = cost.bytes + (swept[slot] ? size : min(size, points_of(map->loops))) * size_of(buffer.dtype);
  }
  return cost;
}

}  // namespace relay::compiler
