// Sorting and searching.

#include "compiler/ops/common.h"
#include "compiler/ops/reduction/keyed_list.h"
#include "compiler/ops/reduction/sorting.h"

namespace relay::compiler {
namespace {

/// Sorts along the middle axis of three.
void top_k_loops(TensorCall& call, LoopBuilder& loops) {
  const Tensor x = call.inputs[0];
  expect_rank(x.shape, 3, "data");
  const Dim k = call.attrs.dim("k");
  const bool ascending = call.attrs.flag("ascending");
  call.require(k >= 0 && k <= x.shape[1], "cannot take {} of {} elements", k, x.shape[1]);
  require_sortable_length(call, x.shape[1]);
  const MutableTensor values = loops.output(x.dtype, with_length(x.shape, 1, k));
  const MutableTensor indices = loops.output(DType::Int64, values.shape);
  loops.loops(
      Shape{x.shape[0], x.shape[2]},
      [&](const Indices& row) {
        const auto element = [&](const Expr& i) { return x(row[0], i, row[1]); };
        KeyedList list(loops, x.dtype, x.shape[1]);
        list.fill([&](const Expr& i) { return sort_key(element(i), ascending); });
        const Tensor order = list.sort_first(k);
        loops.loop(k, [&](const Expr& i) {
          loops.store(values, {row[0], i, row[1]}, element(order(i)));
          loops.store(indices, {row[0], i, row[1]}, order(i));
        });
      },
      LoopKind::Parallel);
}

Ranked sort_by_attrs(Builder& b, Value x, const Dim& k, const Attrs& attrs) {
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(x));
  const Ranked ranked = top_k(b, x, axis, select(k < 1, b.shape(x)[axis], k), attrs.flag("is_ascend"));
  return {ranked.values, core::cast(b, ranked.indices, attrs.dtype("dtype", DType::Int32))};
}

Value relay_top_k(Builder& b, Value x, const Dim& k, const Attrs& attrs) {
  const Ranked ranked = sort_by_attrs(b, x, k, attrs);
  const int wanted = attrs.choice("ret_type", {"values", "indices", "both"});
  if (wanted == 2) return b.tuple({ranked.values, ranked.indices});
  return wanted == 0 ? ranked.values : ranked.indices;
}

void true_positions_loops(TensorCall& call, LoopBuilder& loops) {
  const Tensor mask = call.inputs[0];
  expect_rank(mask.shape, 2, "a mask");
  const MutableTensor positions = loops.output(DType::Int64, mask.shape);
  const MutableTensor counts = loops.output(DType::Int64, {mask.shape[0]});
  loops.loop(
      mask.shape[0],
      [&](const Expr& row) {
        const Expr count = loops.variable(0);
        loops.loop(mask.shape[1], [&](const Expr& i) {
          loops.store(positions, {row, count}, i);
          loops.assign(count, count + to_int64(cast(DType::Bool, mask(row, i))));
        });
        loops.loop(mask.shape[1] - count,
                   [&](const Expr& i) { loops.store(positions, {row, count + i}, 0); });
        loops.store(counts, {row}, count);
      },
      LoopKind::Parallel);
}

Value argwhere(Builder& b, const Values& args, const Attrs&) {
  const Shape& shape = b.shape(args[0]);
  const Partition found =
      true_positions(b, core::reshape(b, core::cast(b, args[0], DType::Bool), {1, product(shape)}));
  const Dim count = b.to_size(found.counts);
  const Value offsets = core::slice_axis(b, flatten(b, found.positions), 0, 0, count);
  Values columns;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Value outer = b.call("divide", {offsets, b.from_dim(product(part(shape, axis + 1)))});
    columns.push_back(
        core::cast(b, axis == 0 ? outer : b.call("mod", {outer, b.from_dim(shape[axis])}), DType::Int32));
  }
  return columns.empty() ? core::full(b, DType::Int32, {count, 0}, 0)
                         : b.call("stack", {b.tuple(columns)}, {{"axis", 1}});
}

/// Emits a comparison of two rows, and gives -1, 0 or 1.
Expr compare_rows(LoopBuilder& loops, const Tensor& x, const Expr& i, const Expr& j) {
  const Expr result = loops.variable(0);
  const Expr column = loops.variable(0);
  loops.while_loop(result == 0 && column < x.shape[1], [&] {
    loops.assign(result, to_int64(sorts_before(x(j, column), x(i, column))) -
                             to_int64(sorts_before(x(i, column), x(j, column))));
    loops.assign(column, column + 1);
  });
  return result;
}

/// Emits a sort, and gives the rows' numbers in its order.
Tensor order_of_rows(LoopBuilder& loops, const Tensor& x) {
  const Dim& count = x.shape[0];
  if (x.shape[1] == 1) {
    KeyedList list(loops, x.dtype, count);
    list.fill([&](const Expr& i) { return sort_key(x(i, 0), true); });
    return list.sort();
  }
  const MutableTensor order = loops.temporary(DType::Int64, {count});
  loops.loop(count, [&](const Expr& i) { loops.store(order, {i}, i); });
  emit_sort(loops, order, count,
            [&](const Expr& i, const Expr& j) { return compare_rows(loops, x, i, j) < 0; });
  return order;
}

void unique_rows_loops(TensorCall& call, LoopBuilder& loops) {
  const Tensor x = call.inputs[0];
  expect_rank(x.shape, 2, "data");
  const Dim n = x.shape[0];
  const bool sorted = call.attrs.flag("sorted");
  const MutableTensor first = loops.output(DType::Int64, {n});
  const MutableTensor inverse = loops.output(DType::Int64, {n});
  const MutableTensor counts = loops.output(DType::Int64, {n});
  const MutableTensor total = loops.output(DType::Int64, {});
  const MutableTensor leader = loops.temporary(DType::Int64, {n});
  require_sortable_length(call, n);
  const Tensor order = order_of_rows(loops, x);
  // A row's leader is the first row that equals it.
  const Expr current = loops.variable(0);
  loops.loop(n, [&](const Expr& i) {
    const Expr comparison = compare_rows(loops, x, order(i), current);
    loops.assign(current, select(i == 0 || comparison != 0, order(i), current));
    loops.store(leader, {order(i)}, current);
    loops.store(first, {i}, n);
    loops.store(counts, {i}, 0);
  });
  const Expr count = loops.variable(0);
  loops.loop(n, [&](const Expr& i) {
    const Expr row = loops.variable(sorted ? order(i) : i);
    loops.when(leader(row) == row, [&] {
      loops.store(first, {count}, row);
      loops.store(inverse, {row}, count);
      loops.assign(count, count + 1);
    });
    const Expr group = loops.variable(inverse(leader(row)));
    loops.store(inverse, {row}, group);
    loops.store(counts, {group}, counts(group) + 1);
  });
  loops.store(total, {}, count);
}

Value unique(Builder& b, const Values& args, const Attrs& attrs) {
  expect_rank(b.shape(args[0]), 1, "data");
  const UniqueRows rows =
      unique_rows(b, core::reshape(b, args[0], {b.shape(args[0])[0], 1}), attrs.flag("sorted"));
  Values results{core::take(b, args[0], rows.first, 0, "clip")};
  for (const Value value : {rows.first, rows.inverse, flatten(b, rows.count), rows.counts})
    results.push_back(core::cast(b, value, DType::Int32));
  if (!attrs.flag("return_counts")) results.pop_back();
  return b.tuple(results);
}

void searchsorted(TensorCall& call, LoopBuilder& loops) {
  const Tensor sorted = call.inputs[0];
  const Tensor values = call.inputs[1];
  expect_min_rank(sorted.shape, 1, "a sorted sequence");
  expect_same_type(sorted.dtype, values.dtype, "a sequence and values");
  const size_t batch = sorted.shape.size() - 1;
  if (batch > 0) {
    expect_rank(values.shape, sorted.rank(), "values");
    call.require(same_shape(part(sorted.shape, 0, batch), part(values.shape, 0, batch)),
                 "cannot search {} for {}", sorted.shape, values.shape);
  }
  const bool right = call.attrs.flag("right");
  const MutableTensor result = loops.output(call.attrs.dtype("dtype"), values.shape);
  loops.loops(
      values.shape,
      [&](const Indices& at) {
        const Expr low = loops.variable(0);
        const Expr high = loops.variable(sorted.shape.back());
        loops.while_loop(low < high, [&] {
          const Expr middle = loops.variable((low + high) >> 1);
          const Expr probe = sorted.at(joined(part(at, 0, batch), {middle}));
          loops.when(
              right ? !sorts_before(values.at(at), probe) : sorts_before(probe, values.at(at)),
              [&] { loops.assign(low, middle + 1); }, [&] { loops.assign(high, middle); });
        });
        loops.store(result, at, cast(result.dtype, low));
      },
      LoopKind::Parallel);
}

}  // namespace

Ranked top_k(Builder& b, Value x, int axis, const Dim& k, bool ascending) {
  const Values results =
      b.fields(b.call("prim.top_k", {around_axis(b, x, axis)}, {{"k", k}, {"ascending", ascending}}));
  const Shape shape = with_length(b.shape(x), axis, k);
  return {core::reshape(b, results[0], shape), core::reshape(b, results[1], shape)};
}

Partition true_positions(Builder& b, Value mask) {
  const Values results = b.fields(b.call("prim.true_positions", {mask}));
  return {results[0], results[1]};
}

UniqueRows unique_rows(Builder& b, Value matrix, bool sorted) {
  const Values results = b.fields(b.call("prim.unique_rows", {matrix}, {{"sorted", sorted}}));
  return {results[0], results[1], results[2], results[3]};
}

void define_sort_ops(OpTable& ops) {
  ops.add("prim.top_k", 1)
      .describes("data",
                 "Gives (values, int64 indices) of the first `k` elements in sorted order, along the middle "
                 "axis of three.")
      .attr("k")
      .attr("ascending")
      .loops(top_k_loops);
  ops.add("prim.true_positions", 1)
      .describes("mask",
                 "Gives (the positions of each row's true elements and then zeros, how many each row has).")
      .loops(true_positions_loops);
  ops.add("prim.unique_rows", 1)
      .describes("matrix",
                 "Gives (where each distinct row first occurs, each row's number among them, how often each "
                 "occurs, how many there are).")
      .attr("sorted")
      .loops(unique_rows_loops);

  const auto sorter = [&](const char* name, int inputs, bool ascending) -> Op& {
    return ops.add(name, inputs).attr("axis", -1).attr("is_ascend", ascending).attr("dtype", "");
  };
  sorter("sort", 1, true)
      .describes("data", "Sorts along `axis`, with NaN as the greatest value.")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return sort_by_attrs(b, args[0], 0, attrs).values;
      });
  sorter("argsort", 1, true)
      .describes("data",
                 "Gives the indices that sort `data` along `axis`, in int32 unless `dtype` is given; equal "
                 "elements keep their order.")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return sort_by_attrs(b, args[0], 0, attrs).indices;
      });
  sorter("topk", 1, false)
      .describes("data",
                 "Gives (values, indices) of the `k` greatest elements along `axis`, in order, or of the "
                 "least if `is_ascend`; `ret_type` may ask for only \"values\" or \"indices\".")
      .warns("A `k` below 1 gives all the elements. The indices are int32 unless `dtype` is given.")
      .attr("k")
      .attr("ret_type", "both")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return relay_top_k(b, args[0], attrs.dim("k"), attrs);
      });
  sorter("dyn.topk", 2, false)
      .describes("data, k", "As `topk`, with `k` in an integer scalar.")
      .attr("k", std::nullopt)
      .attr("ret_type", "both")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return relay_top_k(b, args[0], b.to_dim(core::cast(b, args[1], DType::Int64)), attrs);
      });
  ops.add("argwhere", 1)
      .describes("data", "Gives the int32 coordinates of the elements that are not zero, as (count, rank).")
      .warns("ONNX's NonZero gives the transpose of this.")
      .decomposes(argwhere);
  ops.add("unique", 1)
      .describes("vector",
                 "Gives (distinct values, where each first occurs, each element's index among them, how many "
                 "there are), and how often each occurs if `return_counts`.")
      .warns(
          "The vectors keep the length of the input: only as many entries as the fourth field says are "
          "distinct values.")
      .attr("sorted", true)
      .attr("return_counts", false)
      .decomposes(unique);
  ops.add("searchsorted", 2)
      .describes("sorted, values",
                 "Gives the index along the last axis of `sorted` at which each value would be inserted: "
                 "before its equals, or after them if `right`.")
      .alike_from(0)
      .attr("right", false)
      .attr("dtype", "int32")
      .loops(searchsorted);
}

}  // namespace relay::compiler
