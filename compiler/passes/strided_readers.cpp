#include "compiler/passes/strided_readers.h"

#include <algorithm>

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// Fusion reads through more views than this.
constexpr int kMaxFollowedViews = 12;

/// `view` gives the elements of `value` as loads from a buffer of shape `buffer`.
struct StridedView {
  Value value;
  Tensor view;
  const Shape& buffer;
  int depth = 0;
  /// Whether fusion would store this or an earlier view in any case, since it is sliced or reduced.
  bool ends_epilogue = false;
};

bool is_strided_matrix(const StridedView& x) {
  const Shape loops = index_symbols(x.view.shape);
  const Expr load = x.view.at(point_at(loops));
  if (!fusion::is_view(load)) return false;
  const Dim offset = flat_offset(load->operands, x.buffer)->dim;
  const auto row_stride = stride_of(offset, loops.rbegin()[1]);
  return row_stride && stride_of(offset, loops.back()) && !depends_on(*row_stride, loops.back());
}

bool readers_take_strides(const fusion::Graph& graph, const StridedView& x) {
  const fusion::Graph::Vertex& vertex = graph[x.value];
  if (vertex.escapes || x.depth > kMaxFollowedViews) return false;
  const auto could_be_epilogue = [&](Value user) {
    return acts_on_each_element(*graph.rule_of(user), attrs_of(*graph[user].binding));
  };
  const auto could_be_link = [&](Value user) {
    return could_be_epilogue(user) || is_op(*graph.rule_of(user), CoreOp::Reshape, CoreOp::Transpose);
  };
  const bool ends_epilogue = x.ends_epilogue || !std::ranges::all_of(vertex.users, could_be_link);
  return std::ranges::all_of(vertex.users, [&](Value user) {
    const Op& op = *graph.rule_of(user);
    if (is_op(op, CoreOp::Reshape, CoreOp::Transpose, CoreOp::Slice, CoreOp::Broadcast)) {
      return readers_take_strides(
          graph, {user, graph.computed(user, {x.view}), x.buffer, x.depth + 1, ends_epilogue});
    }
    if (is_op(op, CoreOp::MatMul)) return is_strided_matrix(x);
    return !is_op(op, CoreOp::Conv) && (ends_epilogue || !could_be_epilogue(user));
  });
}

}  // namespace

bool is_read_by_strides(const fusion::Graph& graph, Value result) {
  const TensorType& type = graph.type(result);
  Shape wider = type.shape;
  wider.back() = 2 * wider.back();
  Tensor columns = Tensor::buffer(result.id, type.dtype, wider);
  columns.shape = type.shape;
  return readers_take_strides(graph, {result, std::move(columns), wider});
}

}  // namespace relay::compiler
