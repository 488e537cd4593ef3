#include "compiler/passes/fusion/contractions.h"

#include <algorithm>

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/fusion/separable.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/is_nan.h"

namespace relay::compiler::fusion {
namespace {

constexpr size_t kMaxViews = 16;
constexpr size_t kMaxSpatialAxes = 3;
/// A convolution that is deeper than this takes much longer than transposing its result.
constexpr int64_t kMaxChannelsFirstDepth = 256;
/// Fewer pixels would leave much of a tile's width empty.
constexpr int64_t kMinChannelsFirstPixels = 256;

/// Whether it is larger than any memory, or would be if it were not empty. Planning for it would overflow.
bool is_vast(const TensorType& type) {
  double elements = 1;
  for (const Dim& size : type.shape) elements *= static_cast<double>(std::max<int64_t>(size.bounds().low, 1));
  return elements > 0x1p44;
}

/// The generators copy a stretch of the padded input, so vast strides or padding are left to a map.
bool is_mostly_gaps(const Attrs& convolution) {
  constexpr double kMaxGaps = 1 << 24;
  const std::vector<int64_t> strides = convolution.integers("strides");
  const Shape before = convolution.dims("before");
  const Shape after = convolution.dims("after");
  double gaps = 1;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    gaps *= static_cast<double>(
        std::max({strides[axis], before[axis].constant().value_or(0), after[axis].constant().value_or(0)}));
  }
  return gaps > kMaxGaps;
}

Dim index_of(const Dim& symbol) { return symbol.extent() == 1 ? 0 : symbol; }

/// Whether it has other symbols than the indices of loops.
bool depends_on_sizes(const Dim& offset) {
  return std::ranges::any_of(offset.symbols(), [](const AtomRef& symbol) { return !symbol->extent; });
}

/// Splits off a float32 factor that is near enough to 1 not to matter to the range of a sum.
std::pair<Expr, double> without_scale(const Expr& element) {
  for (size_t side = 0; element->kind == ExprKind::Multiply && element.dtype() == DType::Float32 && side < 2;
       ++side) {
    const Expr& factor = element->operands[side];
    if (factor.is_constant() && factor->number >= 1.0 / 64 && factor->number <= 64)
      return {element->operands[1 - side], factor->number};
  }
  return {element, 1};
}

/// The last two entries replaced.
Shape at_matrix(Shape position, const Dim& row, const Dim& column) {
  position[position.size() - 2] = row;
  position.back() = column;
  return position;
}

/// The loops of a matrix product, and the element of its result that they name.
struct ProductLoops {
  Shape batch;
  Dim row;
  Dim column;
  Dim depth;
  Shape position;
};

class Grouper {
 public:
  Grouper(const Graph& graph, bool fuse, std::vector<bool>& taken)
      : graph_(graph), fuse_(fuse), taken_(taken) {}

  std::optional<Group> group(Value value) {
    const bool is_product = graph_.is_made_by(value, CoreOp::MatMul);
    if (taken_[value.id] || (!is_product && !graph_.is_made_by(value, CoreOp::Conv))) return std::nullopt;
    if (!has_contraction_generator(graph_.type(arg(value, 0)).dtype, graph_.type(arg(value, 1)).dtype,
                                   graph_.type(value).dtype)) {
      return std::nullopt;
    }
    for (const Value tensor : {value, arg(value, 0), arg(value, 1)}) {
      if (is_vast(graph_.type(tensor))) return std::nullopt;
    }
    std::optional<Group> found = is_product ? attention(value) : convolution(value);
    if (is_product && !found) found = product_of(value);
    if (!found) return std::nullopt;
    for (const Value member : found->members) taken_[member.id] = true;
    return found;
  }

 private:
  struct Operand {
    Value base;
    Dim offset;
    /// What the elements are yet to be multiplied by.
    double scale = 1;
  };

  /// What an operand may be read through, besides views: a cast from float16, and then also a product by a
  /// number. PyTorch's attention scales its keys, which would otherwise copy a whole cache for each token.
  enum class Through : uint8_t { Views, Widening, Scaling };

  Value arg(Value value, int index) const { return graph_[value].binding->args[index]; }

  /// The product's operand `side` at `position` in its broadcast shape, read through as many views as keep
  /// the offset affine in the two symbols.
  std::optional<Operand> operand(Value product, int side, const Shape& position, const Dim& first,
                                 const Dim& second, Through through = Through::Views) const {
    const Value x = arg(product, side);
    const TensorType& type = graph_.type(x);
    const Shape shape = at_matrix(graph_.type(product).shape, type.shape[type.rank() - 2], type.shape.back());
    const Tensor tensor = Tensor::buffer(x.id, type.dtype, type.shape);
    return through_views(product, tensor.broadcast_at(to_indices(position), shape), first, second, through);
  }

  /// The same for any `load` of the contraction `product`.
  std::optional<Operand> through_views(Value product, Expr load, const Dim& first, const Dim& second,
                                       Through through = Through::Views) const {
    std::optional<Operand> found;
    double scale = 1;
    for (size_t depth = 0; depth < kMaxViews; ++depth) {
      const Value base = {load->slot};
      const auto offset = offset_of(graph_, load);
      if (!offset) break;
      const auto stride = stride_of(*offset, first);
      const bool affine = stride && stride_of(*offset, second) && !depends_on(*stride, second);
      // A part of narrow weights that the run picks is decoded alone, since it cannot be packed.
      if (found && depends_on_sizes(*offset) && graph_.is_narrow_constant(base)) break;
      if (affine) found = {base, *offset, scale};
      if (!fuse_ || taken_[base.id] || graph_.rule_of(base) == nullptr ||
          graph_[base].block != graph_[product].block)
        break;
      load = graph_.computed(base).at(load->operands);
      if (through == Through::Scaling && scale == 1) std::tie(load, scale) = without_scale(load);
      if (through != Through::Views && load->kind == ExprKind::Cast && load.dtype() == DType::Float32 &&
          load->operands[0].dtype() == DType::Float16)
        load = Expr(load->operands[0]);
      if (load->kind != ExprKind::Load) break;
    }
    return found;
  }

  Operand required_operand(Value product, int side, const Shape& position, const Dim& first,
                           const Dim& second, Through through = Through::Views) const {
    auto found = operand(product, side, position, first, second, through);
    if (!found) internal_error("a matrix is not affine in its own indices");
    return *std::move(found);
  }

  /// The last `merged` batch axes run as part of the rows.
  ProductLoops loops_of(Value product, size_t merged) const {
    const Shape& shape = graph_.type(product).shape;
    const std::span<const Dim> rows = std::span(shape).subspan(shape.size() - 2 - merged, merged + 1);
    const Shape& right = graph_.type(arg(product, 1)).shape;
    const Dim& depth = right[right.size() - 2];
    ProductLoops loops = {
        .row = Dim::index(compiler::product(rows)),
        .column = Dim::index(shape.back()),
        .depth = Dim::index(depth.is_constant() ? depth : graph_.type(arg(product, 0)).shape.back())};
    for (size_t axis = 0; axis + merged + 2 < shape.size(); ++axis) {
      loops.position.push_back(shape[axis] == 1 ? Dim(0) : loops.batch.emplace_back(Dim::index(shape[axis])));
    }
    for (Dim& index : delinearize(index_of(loops.row), rows)) loops.position.push_back(std::move(index));
    loops.position.push_back(index_of(loops.column));
    return loops;
  }

  Chain chain_from(Value value, Shape position, const Dim& column) const {
    return {
        graph_, taken_, {value, std::move(position), Expr::accumulator(graph_.type(value).dtype)}, column};
  }

  /// Batch axes that the right operand does not vary along become rows, so that its panels are reused.
  Group product_of(Value value) const {
    const Shape& right_shape = graph_.type(arg(value, 1)).shape;
    const bool may_round_rows = attrs_of(*graph_[value].binding).flag("rounds_rows");
    size_t merged = 0;
    while (merged + 2 < graph_.type(value).shape.size() &&
           (merged + 2 >= right_shape.size() || right_shape.rbegin()[merged + 2] == 1))
      ++merged;
    for (;; --merged) {
      const ProductLoops loops = loops_of(value, merged);
      const Dim k = index_of(loops.depth);
      const auto left =
          operand(value, 0, at_matrix(loops.position, loops.position.rbegin()[1], k), loops.row, loops.depth);
      if (!left && merged > 0) continue;
      if (!left) internal_error("a matrix is not affine in its own indices");
      const Operand right = required_operand(value, 1, at_matrix(loops.position, k, loops.position.back()),
                                             loops.depth, loops.column);
      Chain chain = chain_from(value, loops.position, loops.column);
      const Epilogue epilogue = chain.finish(fuse_);
      MatMulKernel body = {loops.batch,
                           loops.row,
                           loops.column,
                           loops.depth,
                           {0, left->offset},
                           {1, right.offset},
                           graph_.type(value).dtype,
                           epilogue,
                           may_round_rows};
      return {chain.last().value, chain.members(), {left->base, right.base}, std::move(body)};
    }
  }

  std::optional<Group> convolution(Value value) const {
    const Attrs& attrs = attrs_of(*graph_[value].binding);
    const Shape& input = graph_.type(arg(value, 0)).shape;
    const Shape& output = graph_.type(value).shape;
    const auto weights = constant_shape(graph_.type(arg(value, 1)).shape);
    const Shape before = attrs.dims("before");
    const bool crops =
        std::ranges::any_of(before, [](const Dim& amount) { return amount.bounds().high < 0; });
    if (!weights || element_count(*weights) == 0 || before.empty() || before.size() > kMaxSpatialAxes ||
        crops || is_mostly_gaps(attrs))
      return std::nullopt;

    const std::span<const Dim> pixels = std::span(output).first(output.size() - 1);
    const int64_t groups = attrs.integer("groups");
    ConvolutionKernel body = {.batch = input[0],
                              .input_channels = weights->back() * groups,
                              .groups = groups,
                              .pixel = Dim::index(product(pixels)),
                              .channel = Dim::index(output.back()),
                              .accumulator = graph_.type(value).dtype,
                              .padding_level = attrs.integer("padding_level")};
    for (size_t axis = 0; axis < before.size(); ++axis) {
      body.axes.push_back({input[axis + 1], output[axis + 1], before[axis], (*weights)[axis + 1],
                           attrs.integers("strides")[axis], attrs.integers("dilations")[axis]});
    }
    Shape position = delinearize(index_of(body.pixel), pixels);
    position.push_back(index_of(body.channel));
    Chain chain = chain_from(value, std::move(position), body.channel);
    body.epilogue = chain.finish(fuse_);
    if (auto swapped = channels_first(value, body, chain)) return swapped;
    return Group{chain.last().value, chain.members(), graph_[value].binding->args, std::move(body)};
  }

  /// Whether a convolution that ends with `chain` is shallow, has no padding, and is followed by a transpose.
  bool may_go_channels_first(Value value, const ConvolutionKernel& body, const Chain& chain) const {
    const Graph::Vertex& end = graph_[chain.last().value];
    const auto has_no_padding = [&](std::string_view side) {
      return std::ranges::all_of(attrs_of(*graph_[value].binding).dims(side),
                                 [](const Dim& amount) { return amount == 0; });
    };
    return fuse_ && is_float(body.accumulator) && graph_.constant(arg(value, 1)) && !end.escapes &&
           end.users.size() == 1 && graph_.is_made_by(end.users[0], CoreOp::Transpose) &&
           has_no_padding("before") && has_no_padding("after");
  }

  /// A convolution as the product of its weights and its windows, in that order, which leaves the channels
  /// first. None unless that saves transposing, and the windows are a strided matrix, as those of a pointwise
  /// convolution or of a waveform are.
  std::optional<Group> channels_first(Value value, const ConvolutionKernel& body, const Chain& usual) const {
    if (!may_go_channels_first(value, body, usual)) return std::nullopt;
    const Shape& weights = graph_.type(arg(value, 1)).shape;
    const Shape& output = graph_.type(value).shape;
    const std::span<const Dim> window = std::span(weights).subspan(1);
    const std::span<const Dim> image = std::span(output).subspan(1, body.axes.size());
    const int64_t length = *product(window).constant();
    const int64_t filters = *weights[0].constant() / body.groups;
    if (length > kMaxChannelsFirstDepth || provably(product(image) < kMinChannelsFirstPixels))
      return std::nullopt;

    const Shape batch = {Dim::index(body.batch), Dim::index(body.groups)};
    const Dim row = Dim::index(filters);
    const Dim column = Dim::index(product(image));
    const Dim depth = Dim::index(length);
    const Dim channel = index_of(batch[1]) * filters + index_of(row);
    const Shape pixel = delinearize(index_of(column), image);
    const Shape tap = delinearize(index_of(depth), window);
    Shape source = {index_of(batch[0])};
    Shape position = source;
    for (size_t axis = 0; axis < pixel.size(); ++axis) {
      source.push_back(pixel[axis] * body.axes[axis].stride + tap[axis] * body.axes[axis].dilation);
      position.push_back(pixel[axis]);
    }
    source.push_back(index_of(batch[1]) * weights.back() + tap.back());
    position.push_back(channel);

    const Value x = arg(value, 0);
    const Tensor input = Tensor::buffer(x.id, body.accumulator, graph_.type(x).shape);
    const auto windows = through_views(value, input.at(to_indices(source)), depth, column);
    // Windows whose pixels are not neighbours are transposed in their turn, so they must be the smaller.
    if (!windows || (stride_of(windows->offset, column) != Dim(1) && 2 * length > filters))
      return std::nullopt;
    Chain chain = chain_from(value, std::move(position), column);
    const std::optional<Epilogue> epilogue = chain.try_finish(true);
    if (!epilogue || chain.members().size() <= usual.members().size()) return std::nullopt;
    const MatMulKernel swapped = {batch,
                                  row,
                                  column,
                                  depth,
                                  {0, channel * length + index_of(depth)},
                                  {1, windows->offset},
                                  body.accumulator,
                                  *epilogue};
    return Group{chain.last().value, chain.members(), {arg(value, 1), windows->base}, swapped};
  }

  /// Grows the chain until its last link has one use, by the operator `op`, and gives that use.
  Value grow_until(Chain& chain, CoreOp op) const {
    do {
      const Graph::Vertex& end = graph_[chain.last().value];
      if (chain.is_closed() && !end.escapes && end.users.size() == 1 && graph_.is_made_by(end.users[0], op)) {
        return taken_[end.users[0].id] ? Value{} : end.users[0];
      }
    } while (chain.grow());
    return {};
  }

  /// Whether the link's last two axes are exactly the rows and the columns of the scores.
  bool keeps_matrix(const Chain::Link& link, const ProductLoops& loops) const {
    const Shape& shape = graph_.type(link.value).shape;
    return shape.size() >= 2 && shape == at_matrix(shape, loops.row.extent(), loops.column.extent()) &&
           link.position == at_matrix(link.position, index_of(loops.row), index_of(loops.column));
  }

  std::optional<Group> attention(Value scores) const {
    if (!fuse_ || graph_.type(scores).dtype != DType::Float32 || graph_.is_weights(arg(scores, 1)))
      return std::nullopt;
    const ProductLoops loops = loops_of(scores, 0);
    Chain scoring = chain_from(scores, loops.position, loops.column);
    const Value softmax = grow_until(scoring, CoreOp::Softmax);
    if (!softmax || !keeps_matrix(scoring.last(), loops) || graph_.type(softmax).dtype != DType::Float32)
      return std::nullopt;
    const int rank = graph_.type(softmax).rank();
    if (normalize_axis(attrs_of(*graph_[softmax].binding).integer("axis"), rank) != rank - 1)
      return std::nullopt;

    Chain weighting = chain_from(softmax, scoring.last().position, loops.column);
    const Value mixed = grow_until(weighting, CoreOp::MatMul);
    if (!mixed || arg(mixed, 0) != weighting.last().value || !keeps_matrix(weighting.last(), loops))
      return std::nullopt;
    const Expr weight = Expr::accumulator(DType::Float32);
    const bool zeroes_nan = identical(weighting.last().element, select(is_nan(weight), 0, weight));
    const Shape& shape = graph_.type(mixed).shape;
    if ((!zeroes_nan && !identical(weighting.last().element, weight)) || graph_.is_weights(arg(mixed, 1)) ||
        graph_.type(mixed).dtype != DType::Float32 ||
        graph_.type(arg(mixed, 0)).shape != at_matrix(shape, loops.row.extent(), loops.column.extent())) {
      return std::nullopt;
    }

    const Dim column = Dim::index(shape.back());
    const Dim row = index_of(loops.row);
    const Dim position = index_of(loops.column);
    const Dim k = index_of(loops.depth);
    const Shape& at = weighting.last().position;
    const Operand query =
        required_operand(scores, 0, at_matrix(loops.position, row, k), loops.row, loops.depth);
    const Operand key = required_operand(scores, 1, at_matrix(loops.position, k, position), loops.depth,
                                         loops.column, Through::Scaling);
    const auto value =
        operand(mixed, 1, at_matrix(at, position, index_of(column)), loops.column, column, Through::Widening);
    if (!value) return std::nullopt;
    Chain chain = chain_from(mixed, at_matrix(at, row, index_of(column)), column);
    const Dim start = linearize(chain.last().position, shape);
    if (depends_on(start, loops.column)) return std::nullopt;
    const Epilogue epilogue = chain.finish(fuse_);
    const Expr score = transform(scoring.last().element, [&](const Expr& node) {
      return node->kind == ExprKind::Accumulator && key.scale != 1 ? node * key.scale : node;
    });
    const AttentionKernel body = {loops.batch, loops.row,         loops.column,    loops.depth,
                                  column,      {0, query.offset}, {1, key.offset}, {2, value->offset},
                                  score,       zeroes_nan,        epilogue};
    std::vector<Value> members = scoring.members();
    for (const Chain* part : {&weighting, &chain})
      std::ranges::copy(part->members(), std::back_inserter(members));
    return Group{chain.last().value, std::move(members), {query.base, key.base, value->base}, body};
  }

  const Graph& graph_;
  bool fuse_;
  std::vector<bool>& taken_;
};

}  // namespace

std::vector<Group> group_contractions(Graph& graph, const Block& block, bool fuse, std::vector<bool>& taken) {
  Grouper grouper(graph, fuse, taken);
  std::vector<Group> groups;
  for (const Binding& binding : block.bindings) {
    auto group = binding.result ? grouper.group(binding.result) : std::nullopt;
    if (!group) continue;
    // An attention's values may come from a later contraction, whose epilogue must then stop at them.
    if (std::holds_alternative<AttentionKernel>(group->body)) graph.keep_stored(group->operands.back());
    groups.push_back(*std::move(group));
  }
  if (fuse) join_separable_pairs(graph, groups);
  return groups;
}

}  // namespace relay::compiler::fusion
