// Reductions and running totals.

#include <algorithm>
#include <limits>

#include "compiler/ops/common.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

/// In rising order.
core::Axes reduced_axes(const Attrs& attrs, int rank) {
  const core::Axes named = normalize_axes(attrs.integers("axis"), rank);
  core::Axes axes = axis_range(0, rank);
  if (named.empty()) return axes;
  const bool exclude = attrs.flag("exclude");
  std::erase_if(axes, [&](int64_t axis) { return (std::ranges::count(named, axis) != 0) == exclude; });
  return axes;
}

Value reduce_as(Builder& b, Value x, std::string_view kind, const Attrs& attrs) {
  const core::Axes axes = reduced_axes(attrs, b.rank(x));
  return axes.empty() ? x : core::reduce(b, x, kind, axes, attrs.flag("keepdims"));
}

/// The shape of `x`, with a length of 1 on each axis that is kept.
Shape reduced_box(Builder& b, Value x, const Attrs& attrs) {
  Shape box(b.rank(x), 1);
  for (const int64_t axis : reduced_axes(attrs, b.rank(x))) box[axis] = b.shape(x)[axis];
  return box;
}

/// Finds the extreme, then its first or last position: two reductions that both vectorise. NaN is the
/// extreme.
Value find_extreme(Builder& b, Value x, std::string_view kind, const Attrs& attrs) {
  const Shape box = reduced_box(b, x, attrs);
  constexpr int64_t kGreatest = std::numeric_limits<int32_t>::max();
  const Dim count = product(box);
  b.require(count > 0 && count <= kGreatest, "cannot choose among {} elements of {}", count, b.shape(x));
  Value found = b.call("equal", {x, reduce_as(b, x, kind, attrs.with("keepdims", true))});
  if (is_float(b.dtype(x))) found = b.call("logical_or", {found, b.call("isnan", {x})});
  const Value positions = core::reshape(b, core::cast(b, core::iota(b, count), DType::Int32), box);
  const bool last = attrs.flag("select_last_index");
  const Value candidates = b.call("where", {found, positions, b.integer(DType::Int32, last ? 0 : kGreatest)});
  return reduce_as(b, candidates, last ? "max" : "min", attrs);
}

Value variance(Builder& b, const Values& args, const Attrs& attrs) {
  const Value deviation = b.call("subtract", {widen(b, args[0]), widen(b, args[1])});
  const Value square = b.call("multiply", {deviation, deviation});
  if (!attrs.flag("unbiased")) return core::cast(b, reduce_as(b, square, "mean", attrs), b.dtype(args[0]));
  const Value count = core::cast(b, b.from_dim(product(reduced_box(b, square, attrs)) - 1), b.dtype(square));
  return core::cast(b, b.call("divide", {reduce_as(b, square, "sum", attrs), count}), b.dtype(args[0]));
}

/// Undoes a broadcast from `shape` by summing.
Value collapse_sum(Builder& b, Value x, const Shape& shape) {
  expect_min_rank(b.shape(x), static_cast<int>(shape.size()), "data");
  const Shape padded = joined(Shape(b.rank(x) - shape.size(), 1), shape);
  core::Axes axes;
  for (int axis = 0; axis < b.rank(x); ++axis) {
    if (padded[axis] == 1) axes.push_back(axis);
  }
  const Value sum = axes.empty() ? x : core::reduce(b, x, "sum", axes, true);
  b.require(same_shape(b.shape(sum), padded), "cannot sum {} down to {}", b.shape(x), shape);
  return core::reshape(b, sum, shape);
}

enum class Total : uint8_t { Sum, Product, LogSumExp };

Expr empty_total(Total kind, DType dtype) {
  return kind == Total::LogSumExp ? Expr::lowest(dtype)
                                  : Expr::integer(dtype, kind == Total::Product ? 1 : 0);
}

Expr extend_total(Total kind, const Expr& total, const Expr& element) {
  if (kind != Total::LogSumExp) return kind == Total::Product ? total * element : total + element;
  // Equal infinities have no difference.
  const Expr gap = select(total == element, Expr::integer(total.dtype(), 0), abs(total - element));
  return max(total, element) + unary(ExprKind::Log1p, exp(-gap));
}

/// Running totals along the middle axis of three.
void scan(TensorCall& call, LoopBuilder& loops) {
  const Tensor x = call.inputs[0];
  expect_rank(x.shape, 3, "data");
  if (x.dtype == DType::Bool) fail("cannot accumulate in bool; give a dtype");
  const auto kind = static_cast<Total>(call.attrs.choice("kind", {"sum", "prod", "log_sum_exp"}));
  if (kind == Total::LogSumExp) expect_float(x.dtype, "data");
  const bool exclusive = call.attrs.flag("exclusive");
  // A logarithm grows by ever smaller steps, which float32 would soon round away.
  const DType wide = kind == Total::LogSumExp ? DType::Float64 : widened(x.dtype);
  const MutableTensor result = loops.output(x.dtype, x.shape);
  const auto extend = [&](const Expr& total, const Indices& at) {
    const Expr before = loops.variable(total);
    Expr after = loops.variable(extend_total(kind, before, cast(wide, x.at(at))));
    loops.store(result, at, cast(x.dtype, exclusive ? before : after));
    return after;
  };
  // A lone total stays in a register.
  const auto scan_row = [&](const Expr& outer) {
    const Expr total = loops.variable(empty_total(kind, wide));
    loops.loop(x.shape[1], [&](const Expr& step) { loops.assign(total, extend(total, {outer, step, 0})); });
  };
  // Where the row before holds the totals exactly, reading it saves storing them twice.
  const auto scan_from_results = [&](const Expr& outer) {
    loops.loop(x.shape[1], [&](const Expr& step) {
      loops.loop(
          x.shape[2],
          [&](const Expr& inner) {
            extend(guard(step > 0, result(outer, step - 1, inner), empty_total(kind, wide)),
                   {outer, step, inner});
          },
          LoopKind::Vector);
    });
  };
  const auto scan_columns = [&](const Expr& outer) {
    if (wide == x.dtype && !exclusive) return scan_from_results(outer);
    const MutableTensor totals = loops.temporary(wide, {x.shape[2]});
    loops.loop(x.shape[2], [&](const Expr& inner) { loops.store(totals, {inner}, empty_total(kind, wide)); });
    loops.loop(x.shape[1], [&](const Expr& step) {
      loops.loop(
          x.shape[2],
          [&](const Expr& inner) {
            loops.store(totals, {inner}, extend(totals(inner), {outer, step, inner}));
          },
          LoopKind::Vector);
    });
  };
  loops.loop(x.shape[0], x.shape[2] == 1 ? LoopBuilder::LoopBody(scan_row) : scan_columns,
             LoopKind::Parallel);
}

Value cumulative(Builder& b, Value data, const char* kind, const Attrs& attrs) {
  const Value x =
      core::cast(b, attrs.has("axis") ? data : flatten(b, data), attrs.dtype("dtype", b.dtype(data)));
  const int axis = attrs.has("axis") ? normalize_axis(attrs.integer("axis"), b.rank(x)) : 0;
  const bool exclusive = attrs.has("exclusive") && attrs.flag("exclusive");
  const Value totals =
      b.call("prim.scan", {around_axis(b, x, axis)}, {{"kind", kind}, {"exclusive", exclusive}});
  return core::reshape(b, totals, b.shape(x));
}

constexpr const char* kOverAxes =
    "over the axes in `axis`, or over the others if `exclude`, or by default over all";

struct PlainReduction {
  const char* kind;
  const char* noun;
  const char* warning = "";
};

constexpr PlainReduction kPlainReductions[] = {
    {"sum", "sum",
     "The result has the type of `data`: narrow integers wrap, and bools give whether any is true. Cast a "
     "mask before counting it."},
    {"prod", "product"},
    {"min", "least element"},
    {"max", "greatest element"},
    {"mean", "mean", "Integers give an integer, rounded towards zero."}};

}  // namespace

void define_reduce_ops(OpTable& ops) {
  const auto reduction = [&](const std::string& name, int inputs) -> Op& {
    return ops.add(name, inputs).attr("axis", std::nullopt).attr("keepdims", false).attr("exclude", false);
  };
  for (const auto& [kind, noun, warning] : kPlainReductions) {
    reduction(kind, 1)
        .describes("data", fmt::format("Gives the {} {}.", noun, kOverAxes))
        .warns(warning)
        .decomposes([kind = kind](Builder& b, const Values& args, const Attrs& attrs) {
          return reduce_as(b, args[0], kind, attrs);
        });
  }
  for (const auto& [name, kind] : {std::pair{"all", "min"}, std::pair{"any", "max"}}) {
    reduction(name, 1)
        .describes("data", fmt::format("Tells whether {} of the elements are true, {}.", name, kOverAxes))
        .decomposes([kind = kind](Builder& b, const Values& args, const Attrs& attrs) {
          return reduce_as(b, core::cast(b, args[0], DType::Bool), kind, attrs);
        });
  }
  for (const char* kind : {"min", "max"}) {
    reduction(std::string("arg") + kind, 1)
        .describes("data", fmt::format("Gives the int32 index of the first {}imum along `axis`, or of the "
                                       "last if `select_last_index`.",
                                       kind))
        .warns(
            "Without `axis`, the index is into the flattened tensor. ONNX takes axis 0, keeps that axis, and "
            "gives int64.")
        .attr("select_last_index", false)
        .decomposes([kind](Builder& b, const Values& args, const Attrs& attrs) {
          return find_extreme(b, args[0], kind, attrs);
        });
  }
  reduction("variance", 2)
      .describes(
          "data, mean",
          fmt::format(
              "Gives the mean square of `data - mean` {}; `unbiased` divides by one less than the count.",
              kOverAxes))
      .warns("The mean is an input, and must broadcast against `data`: compute it with `keepdims=True`.")
      .attr("unbiased", false)
      .decomposes(variance);

  ops.add("collapse_sum_like", 2)
      .describes("data, like",
                 "Sums `data` down to the shape of `like`, over the axes that a broadcast would have added "
                 "or stretched.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return collapse_sum(b, args[0], b.shape(args[1]));
      });
  ops.add("collapse_sum_to", 2)
      .describes("data, shape", "As `collapse_sum_like`, with the shape in an integer vector.")
      .attr("shape", std::nullopt)
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return collapse_sum(b, args[0], b.to_dims(args[1]));
      });

  ops.add("prim.scan", 1)
      .describes("data",
                 "Gives the running \"sum\", \"prod\" or \"log_sum_exp\" along the middle axis of three.")
      .attr("kind")
      .attr("exclusive", false)
      .loops(scan);
  for (const char* kind : {"sum", "prod"}) {
    ops.add(std::string("cum") + kind, 1)
        .describes(
            "data",
            fmt::format(
                "Gives the running `{}` along `axis`; `exclusive` leaves out each element's own value.",
                kind))
        .warns(
            "Without `axis`, `data` is flattened. Narrow integers stay narrow and wrap, unless `dtype` is "
            "given.")
        .attr("axis", std::nullopt)
        .attr("dtype", "")
        .attr("exclusive", false)
        .decomposes([kind](Builder& b, const Values& args, const Attrs& attrs) {
          return cumulative(b, args[0], kind, attrs);
        });
  }
}

}  // namespace relay::compiler
