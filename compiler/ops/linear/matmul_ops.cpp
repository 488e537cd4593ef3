// Matrix products, and Einstein sums. All end in core.matmul.

#include <algorithm>

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

Value swap_last_axes(Builder& b, Value x) {
  const int rank = b.rank(x);
  return rank < 2 ? x : core::transpose(b, x, joined(axis_range(0, rank - 2), {rank - 1, rank - 2}));
}

Value multiply_matrices(Builder& b, const Values& args, bool transpose_left, bool transpose_right,
                        const Attrs& attrs) {
  expect_min_rank(b.shape(args[0]), 1, "data");
  expect_min_rank(b.shape(args[1]), 2, "a second operand");
  const Value left = transpose_left ? swap_last_axes(b, args[0]) : args[0];
  const Value right = transpose_right ? swap_last_axes(b, args[1]) : args[1];
  const Dim depth = b.shape(left).back();
  const Dim right_depth = b.shape(right)[b.rank(right) - 2];
  const Dim columns = b.shape(right).back();
  b.require(equal(depth, right_depth), "cannot multiply {} by {}: the summed axes have lengths {} and {}",
            b.shape(args[0]), b.shape(args[1]), depth, right_depth);
  if (attrs.has("units"))
    b.require(equal(attrs.dim("units"), columns), "has units={}, but its weights give {}", attrs.dim("units"),
              columns);
  const DType dtype = attrs.dtype("out_dtype", b.dtype(left));
  if (b.rank(left) > 1) return core::matmul(b, left, right, dtype);
  const Value row = core::matmul(b, core::reshape(b, left, {1, depth}), right, dtype);
  return core::reshape(b, row, joined(part(b.shape(row), 0, b.rank(row) - 2), {columns}));
}

/// An operand of an Einstein sum, with a label for each axis. The axes of an ellipsis have the labels 1, 2,
/// ... from its end, which no letter has.
struct Labelled {
  Value value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

std::string keep_if(std::string labels, const std::function<bool(char)>& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted(label); });
  return labels;
}

/// The labels of a term. `rank_left` gives the length of an ellipsis from the number of letters.
std::string labels_of(std::string_view term, const std::function<int64_t(int64_t letters)>& rank_left) {
  std::string labels(term);
  const size_t ellipsis = labels.find("...");
  if (ellipsis != std::string::npos) labels.erase(ellipsis, 3);
  for (const char c : labels) {
    if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) fail("cannot read \"{}\" in its equation", term);
  }
  if (ellipsis == std::string::npos) return labels;
  const int64_t count = rank_left(std::ssize(labels));
  for (int64_t i = 1; i <= count; ++i) labels.insert(ellipsis, 1, static_cast<char>(i));
  return labels;
}

/// Transposes to the order of the groups, then merges each group's axes into one. A label that the operand
/// lacks counts as a length of 1.
Value arrange(Builder& b, const Labelled& x, const std::vector<std::string>& groups) {
  core::Axes order;
  Shape shape;
  for (const std::string& group : groups) {
    Dim length = 1;
    for (const char label : group) {
      if (!has(x.labels, label)) continue;
      order.push_back(static_cast<int64_t>(x.labels.find(label)));
      length = length * b.shape(x.value)[order.back()];
    }
    shape.push_back(length);
  }
  return core::reshape(b, std::ranges::is_sorted(order) ? x.value : core::transpose(b, x.value, order),
                       shape);
}

std::vector<std::string> one_by_one(std::string_view labels) {
  std::vector<std::string> groups;
  for (const char label : labels) groups.emplace_back(1, label);
  return groups;
}

Shape lengths_of(Builder& b, const Labelled& x, std::string_view labels) {
  Shape lengths;
  for (const char label : labels) lengths.push_back(b.shape(x.value)[x.labels.find(label)]);
  return lengths;
}

/// Takes the diagonal wherever a label repeats, and sums over the labels that are not `needed`.
Labelled simplify(Builder& b, Labelled x, std::string_view needed) {
  std::string distinct;
  core::Axes sources;
  for (const char label : x.labels) {
    if (!has(distinct, label)) distinct += label;
    sources.push_back(static_cast<int64_t>(distinct.find(label)));
  }
  if (distinct != x.labels) x = {b.call("prim.diagonal", {x.value}, {{"axes", sources}}), distinct};
  core::Axes summed;
  for (size_t axis = 0; axis < x.labels.size(); ++axis) {
    if (!has(needed, x.labels[axis])) summed.push_back(static_cast<int64_t>(axis));
  }
  if (summed.empty()) return x;
  return {core::reduce(b, x.value, "sum", summed, false),
          keep_if(x.labels, [&](char label) { return has(needed, label); })};
}

Labelled contract(Builder& b, Labelled left, Labelled right, std::string_view needed) {
  const auto shared = [&](char label) { return has(left.labels, label) && has(right.labels, label); };
  const std::string batch =
      keep_if(left.labels, [&](char label) { return shared(label) && has(needed, label); });
  const std::string summed =
      keep_if(left.labels, [&](char label) { return shared(label) && !has(needed, label); });
  const std::string rows = keep_if(left.labels, std::not_fn(shared));
  const std::string columns = keep_if(right.labels, std::not_fn(shared));
  const std::string labels = batch + rows + columns;
  if (summed.empty())
    return {b.call("multiply", {arrange(b, left, one_by_one(labels)), arrange(b, right, one_by_one(labels))}),
            labels};

  for (const char label : summed) {
    const int left_axis = static_cast<int>(left.labels.find(label));
    const int right_axis = static_cast<int>(right.labels.find(label));
    const Dim first = b.shape(left.value)[left_axis];
    const Dim second = b.shape(right.value)[right_axis];
    if (first == 1) {
      left.value = core::broadcast_to(b, left.value, with_length(b.shape(left.value), left_axis, second));
    } else if (second == 1) {
      right.value = core::broadcast_to(b, right.value, with_length(b.shape(right.value), right_axis, first));
    } else {
      b.require(equal(first, second), "cannot sum over axes of lengths {} and {}", first, second);
    }
  }
  const Value result =
      core::matmul(b, arrange(b, left, joined(one_by_one(batch), {rows, summed})),
                   arrange(b, right, joined(one_by_one(batch), {summed, columns})), b.dtype(left.value));
  return {core::reshape(b, result,
                        joined(part(b.shape(result), 0, batch.size()), lengths_of(b, left, rows),
                               lengths_of(b, right, columns))),
          labels};
}

/// The result's labels: those after the arrow, or else the ellipsis and then the letters used once, in order.
std::string result_labels(std::optional<std::string_view> term, const std::string& used) {
  const auto in_ellipsis = [](char label) { return label < 'A'; };
  const std::string broadcast = keep_if(used, in_ellipsis);
  const int64_t ellipsis_rank = broadcast.empty() ? 0 : std::ranges::max(broadcast);
  std::string once =
      keep_if(used, [&](char label) { return !in_ellipsis(label) && std::ranges::count(used, label) == 1; });
  std::ranges::sort(once);
  const std::string implied = "..." + once;
  const std::string labels = labels_of(term.value_or(implied), [&](int64_t) { return ellipsis_rank; });
  for (const char label : labels) {
    if (!has(used, label) || std::ranges::count(labels, label) > 1)
      fail("cannot give the result's label '{}' one axis", label);
  }
  return labels;
}

Value einsum(Builder& b, const Values& args, const Attrs& attrs) {
  const std::string equation = keep_if(attrs.text("equation"), [](char c) { return c != ' '; });
  const size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);
  const Values tensors = tensors_of(b, args[0]);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(tensors))
    fail("cannot apply \"{}\" to {} operands", equation, tensors.size());

  std::vector<Labelled> operands;
  std::string used;
  for (const Value tensor : tensors) {
    expect_same_type(b.dtype(tensors[0]), b.dtype(tensor), "operands");
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const std::string labels = labels_of(term, [&](int64_t letters) { return b.rank(tensor) - letters; });
    if (std::ssize(labels) != b.rank(tensor))
      fail_shapes("cannot label {} with \"{}\"", to_string(b.shape(tensor)), term);
    // A 16-bit partial result could overflow where the whole does not.
    operands.push_back({widen(b, tensor), labels});
    used += labels;
  }
  const std::string wanted = result_labels(
      arrow == std::string::npos ? std::nullopt : std::optional(std::string_view(equation).substr(arrow + 2)),
      used);

  std::string_view later = std::string_view(used).substr(operands[0].labels.size());
  Labelled result = simplify(b, operands[0], wanted + std::string(later));
  for (const Labelled& operand : part(operands, 1)) {
    later.remove_prefix(operand.labels.size());
    const std::string needed = wanted + std::string(later);
    result = contract(b, result, simplify(b, operand, needed + result.labels), needed);
  }
  return core::cast(b, arrange(b, result, one_by_one(wanted)), b.dtype(tensors[0]));
}

/// Axis i of the input follows axis `axes[i]` of the result.
Tensor diagonal(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const core::Axes axes = call.attrs.integers("axes");
  expect_rank(x.shape, static_cast<int>(axes.size()), "data");
  Shape shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] == std::ssize(shape)) shape.push_back(x.shape[i]);
    if (axes[i] < 0 || axes[i] >= std::ssize(shape)) fail("needs each new axis to follow the last");
    call.require(equal(shape[axes[i]], x.shape[i]), "cannot take a diagonal across lengths {} and {}",
                 shape[axes[i]], x.shape[i]);
  }
  return {x.dtype, shape, [=](const Indices& at) {
            Indices source;
            for (const int64_t axis : axes) source.push_back(at[axis]);
            return x.at(source);
          }};
}

}  // namespace

void define_matmul_ops(OpTable& ops) {
  ops.add("nn.dense", 2)
      .describes("data, weight",
                 "Multiplies (..., depth) by the transpose of (units, depth), in the type of `data` unless "
                 "`out_dtype` is given.")
      .warns("The weight has a row for each output. `nn.matmul` takes it as (depth, units).")
      .attr("units", std::nullopt)
      .attr("out_dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        expect_rank(b.shape(args[1]), 2, "weights");
        return multiply_matrices(b, args, false, true, attrs);
      });
  const auto product_op = [&](const char* name) -> Op& {
    return ops.add(name, 2)
        .attr("out_dtype", "")
        .attr("transpose_a", false)
        .attr("transpose_b", false)
        .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
          return multiply_matrices(b, args, attrs.flag("transpose_a"), attrs.flag("transpose_b"), attrs);
        });
  };
  product_op("nn.matmul")
      .describes("a, b",
                 "Multiplies (..., m, k) by (..., k, n), after any transposes of the last two axes, and "
                 "broadcasts the leading axes; `a` may be a vector.")
      .attr("units", std::nullopt);
  product_op("nn.batch_matmul")
      .describes("a, b",
                 "Multiplies (batch, m, k) by (batch, k, n), after any transposes of the last two axes, and "
                 "broadcasts the leading axes.")
      .warns(
          "It does not transpose `b` unless `transpose_b=True`, although TVM's Python function of this name "
          "does.");
  ops.add("einsum", 1)
      .describes("tensors",
                 "Sums products of a tuple of tensors as `equation` says, in NumPy's notation, such as "
                 "\"ij,jk->ik\".")
      .attr("equation")
      .decomposes(einsum);
  ops.add("prim.diagonal", 1)
      .describes("data", "Takes diagonals, so that axis i of `data` follows axis `axes[i]` of the result.")
      .attr("axes")
      .computes(diagonal);
}

}  // namespace relay::compiler
