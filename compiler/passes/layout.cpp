#include "compiler/passes/layout.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

using core::Axes;

Axes inverse(const Axes& axes) {
  Axes result(axes.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) result[axes[axis]] = static_cast<int64_t>(axis);
  return result;
}

template <typename Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Axes& axes) {
  std::vector<Item> result;
  result.reserve(axes.size());
  for (const int64_t axis : axes) result.push_back(items[axis]);
  return result;
}

class LayoutChooser : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr) return copy(binding, args);
    const Value result = rewrite_call(*call->op, args, substitute(call->attrs, symbols()));
    const bool from_image = std::ranges::any_of(args, [&](Value arg) { return images_.contains(arg.id); });
    if (is_op(*call->op, CoreOp::Conv) || (from_image && !is_op(*call->op, CoreOp::MatMul)))
      images_.insert(result.id);
    return result;
  }

  Value rewrite_call(const Op& op, Values args, Attrs attrs) {
    if (is_op(op, CoreOp::Transpose)) return transposed(args[0], attrs.integers("axes"));
    if (is_op(op, CoreOp::Reshape)) return reshaped(args[0], attrs.dims("shape"));
    if (is_op(op, CoreOp::Extremes)) {
      if (const Binding* transpose = made_by(b, args[0], CoreOp::Transpose)) args = transpose->args;
    }
    if (is_op(op, CoreOp::Conv)) {
      absorb_padding(args[0], attrs);
      pad_waveform(args, attrs);
    }

    // The plain call comes first, so that errors show the user's own axes. It is dead if the transpose moves.
    const Value plain = b.call(op, args, attrs);
    const auto axes = order_to_keep(op, attrs, args, plain);
    if (!axes) return plain;
    const Axes back = inverse(*axes);
    // A vector of scales or zero points follows the `axis` attribute.
    const bool has_scales = is_op(op, CoreOp::Quantize, CoreOp::Dequantize);
    for (Value& arg : args) {
      if (b.rank(arg) <= (has_scales ? 1 : 0)) continue;
      Shape shape = b.shape(arg);
      shape.insert(shape.begin(), axes->size() - shape.size(), 1);
      arg = transposed(reshaped(arg, shape), back);
    }
    for (const std::string_view name : {"begin", "step", "shape", "before", "after"}) {
      if (!op.is_elementwise && attrs.has(name)) attrs.set(name, permuted(attrs.dims(name), back));
    }
    const auto moved = [&](int64_t axis) { return (*axes)[normalize_axis(axis, b.rank(plain))]; };
    const auto follows_axis = [&](Value arg) {
      return product(b.shape(arg)) != 1 && (b.rank(arg) == 1 || attrs.integer("block_size") != 0);
    };
    if (is_op(op, CoreOp::Concat) || (has_scales && (follows_axis(args[1]) || follows_axis(args[2]))))
      attrs.set("axis", moved(attrs.integer("axis")));
    if (is_op(op, CoreOp::Reduce)) {
      Axes reduced = attrs.integers("axes");
      std::ranges::transform(reduced, reduced.begin(), moved);
      attrs.set("axes", reduced);
    }
    return transposed(b.call(op, std::move(args), std::move(attrs)), *axes);
  }

  /// The transpose that is better done after the operator than before it, if any.
  std::optional<Axes> order_to_keep(const Op& op, const Attrs& attrs, const Values& args,
                                    Value result) const {
    const bool moves_axes = is_op(op, CoreOp::Concat, CoreOp::Pad, CoreOp::Slice, CoreOp::Reduce);
    const bool is_elementwise = acts_on_each_element(op, attrs);
    if (!is_elementwise && !moves_axes) return std::nullopt;
    std::optional<Axes> shared;
    bool all_agree = is_elementwise;
    for (const Value arg : args) {
      const Binding* transpose = made_by(b, arg, CoreOp::Transpose);
      const bool full_size = moves_axes ? b.rank(arg) > 0 : b.shape(arg) == b.shape(result);
      if (!full_size || b.constant_of(arg)) continue;
      if (transpose == nullptr) {
        all_agree = false;
        continue;
      }
      Axes axes = attrs_of(*transpose).integers("axes");
      if (images_.contains(arg.id)) return axes;
      all_agree = all_agree && (!shared || axes == *shared);
      shared = std::move(axes);
    }
    return all_agree ? shared : std::nullopt;
  }

  Value transposed(Value x, const Axes& axes) {
    if (const Value source = restored_by(x, axes)) return reshaped(source, permuted(b.shape(x), axes));
    const Binding* inner = made_by(b, x, CoreOp::Transpose);
    if (inner == nullptr) return core::transpose(b, x, axes);
    return core::transpose(b, inner->args[0], permuted(attrs_of(*inner).integers("axes"), axes));
  }

  /// If `x` merges axes of a transpose, and `axes` undo that transpose, its operand; else null. This is how a
  /// model turns an image into a sequence.
  Value restored_by(Value x, const Axes& axes) const {
    const Binding* reshape = made_by(b, x, CoreOp::Reshape);
    const Binding* inner = reshape != nullptr ? made_by(b, reshape->args[0], CoreOp::Transpose) : nullptr;
    if (inner == nullptr) return {};
    const Shape& lengths = b.shape(inner->result);
    const Axes sources = attrs_of(*inner).integers("axes");
    std::vector<Axes> groups;
    size_t next = 0;
    for (const Dim& merged : b.shape(x)) {
      Axes& group = groups.emplace_back();
      for (Dim length = 1; length != merged; ++next) {
        if (next == lengths.size()) return {};
        length = length * lengths[next];
        if (lengths[next] != 1) group.push_back(sources[next]);
      }
    }
    Axes order;
    for (const Axes& group : permuted(groups, axes)) order.insert(order.end(), group.begin(), group.end());
    return product(std::span(lengths).subspan(next)) == 1 && std::ranges::is_sorted(order) ? inner->args[0]
                                                                                           : Value{};
  }

  Value reshaped(Value x, const Shape& shape) {
    const Binding* inner = made_by(b, x, CoreOp::Reshape);
    const bool same_size = inner != nullptr && product(b.shape(inner->args[0])) == product(shape) &&
                           product(b.shape(x)) == product(shape);
    return core::reshape(b, same_size ? inner->args[0] : x, shape);
  }

  /// Lets a convolution do the padding that comes just before it.
  void absorb_padding(Value& input, Attrs& attrs) {
    const Binding* pad = made_by(b, input, CoreOp::Pad);
    if (pad == nullptr || attrs_of(*pad).text("mode") != "constant" ||
        b.known_numbers(pad->args[1]) != std::vector{attrs.number("padding_level")})
      return;
    Attrs widened = attrs;
    for (const std::string_view side : {"before", "after"}) {
      const Shape extra = attrs_of(*pad).dims(side);
      if (extra.front() != 0 || extra.back() != 0) return;
      Shape amounts = attrs.dims(side);
      for (size_t axis = 0; axis < amounts.size(); ++axis) {
        if (!provably(extra[axis + 1] >= 0 && amounts[axis] >= 0)) return;
        amounts[axis] = amounts[axis] + extra[axis + 1];
      }
      widened.set(side, amounts);
    }
    input = pad->args[0];
    attrs = std::move(widened);
  }

  /// Pads a signal beforehand if its windows are much smaller than the convolution's result. They are then a
  /// strided matrix, so that fusion can have the result written with its channels first.
  void pad_waveform(Values& args, Attrs& attrs) {
    const Shape weights = b.shape(args[1]);
    const Shape before = attrs.dims("before");
    const Shape after = attrs.dims("after");
    if (before.size() != 1 || attrs.integer("groups") != 1 || !is_float(b.dtype(args[0])) ||
        !provably(2 * weights[1] * weights[2] <= weights[0] && before[0] >= 0 && after[0] >= 0 &&
                  before[0] + after[0] > 0 && before[0] + after[0] <= 2 * weights[1]))
      return;
    args[0] =
        core::pad(b, args[0], {0, before[0], 0}, {0, after[0], 0}, "constant", b.scalar(b.dtype(args[0]), 0));
    attrs.set("before", Shape{0});
    attrs.set("after", Shape{0});
  }

  /// Values that come from a convolution, and are likely to meet another.
  std::unordered_set<int> images_;
};

}  // namespace

void choose_layouts(Module& module) {
  rewrite_module<LayoutChooser>(module, [](const Function&, const Binding& binding) {
    return as_op(binding, CoreOp::Transpose) != nullptr || as_op(binding, CoreOp::Pad) != nullptr;
  });
}

}  // namespace relay::compiler
