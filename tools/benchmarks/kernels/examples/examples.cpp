#include "tools/benchmarks/kernels/examples/examples.h"

#include <numbers>

namespace relay::compiler {
namespace {

Expr biased(DType type, const Dim& column, Activation activation) {
  const Expr sum = Expr::accumulator(type) + Expr::load(type, 2, {column});
  if (activation == Activation::Relu) return max(sum, 0);
  return activation == Activation::Gelu ? sum * 0.5 * (erf(sum / std::numbers::sqrt2) + 1.0) : sum;
}

}  // namespace

Dim Example::size(int64_t value, bool symbolic) {
  if (!symbolic) return value;
  sizes.push_back(value);
  return kernel.sizes.emplace_back(Dim::size());
}

std::vector<int64_t> Example::shape_of(int slot) const {
  Shape shape = kernel.buffers[slot].shape;
  for (Dim& extent : shape) {
    for (size_t i = 0; i < sizes.size(); ++i) extent = substitute(extent, kernel.sizes[i], sizes[i]);
  }
  return *constant_shape(shape);
}

Example MatMulExample::build() const {
  Example example;
  const Dim b = Dim::index(example.size(batch, symbolic_rows && right_shared && batch != 1));
  const Dim m = Dim::index(example.size(rows, symbolic_rows));
  const Dim k = Dim::index(example.size(depth, symbolic_weights));
  const Dim n = Dim::index(example.size(columns, symbolic_weights));
  Kernel& kernel = example.kernel;
  const auto add_buffer = [&](DType type, const Shape& indices) {
    Shape shape;
    for (const Dim& index : indices) shape.push_back(index.extent());
    kernel.buffers.push_back({"", type, shape});
    return MatrixOperand{static_cast<int>(kernel.buffers.size()) - 1, linearize(indices, shape)};
  };
  Shape right_indices = right_transposed ? Shape{n, k} : Shape{k, n};
  if (!right_shared) right_indices.insert(right_indices.begin(), b);
  const MatrixOperand left = add_buffer(types.left, left_transposed ? Shape{b, k, m} : Shape{b, m, k});
  const MatrixOperand right = add_buffer(types.right, right_indices);
  add_buffer(types.accumulator, {n});
  const Epilogue epilogue{biased(types.accumulator, n, activation),
                          add_buffer(types.accumulator, {b, m, n}).offset};
  kernel.input_count = 3;
  kernel.body = MatMulKernel{{b}, m, n, k, left, right, types.accumulator, epilogue};
  return example;
}

Dim ConvolutionExample::Axis::output(const Dim& length) const {
  return max(floor_div(length + padding_before + padding_after - (window - 1) * dilation - 1, stride) + 1, 0);
}

Example ConvolutionExample::build() const {
  Example example;
  ConvolutionKernel body{.batch = example.size(batch, symbolic),
                         .input_channels = input_channels,
                         .groups = groups,
                         .channel = Dim::index(output_channels),
                         .accumulator = types.accumulator};
  Shape input = {body.batch};
  Shape output = {body.batch};
  Shape weights = {output_channels};
  for (const Axis& axis : axes) {
    input.push_back(example.size(axis.input, symbolic));
    output.push_back(axis.output(input.back()));
    weights.push_back(axis.window);
    body.axes.push_back(
        {input.back(), output.back(), axis.padding_before, axis.window, axis.stride, axis.dilation});
  }
  body.pixel = Dim::index(product(output));
  body.epilogue = {biased(types.accumulator, body.channel, activation),
                   body.pixel * output_channels + body.channel};
  input.push_back(input_channels);
  output.push_back(output_channels);
  weights.push_back(input_channels / groups);
  example.kernel.buffers = {{"", types.left, input},
                            {"", types.right, weights},
                            {"", types.accumulator, {output_channels}},
                            {"", types.accumulator, output}};
  example.kernel.input_count = 3;
  example.kernel.body = body;
  return example;
}

Example AttentionExample::build() const {
  Example example;
  const Dim head = Dim::index(example.size(heads, symbolic_heads));
  AttentionKernel body{.batch = {head},
                       .row = Dim::index(example.size(rows, symbolic_lengths)),
                       .position = Dim::index(example.size(positions, symbolic_lengths)),
                       .depth = Dim::index(example.size(depth, symbolic_heads)),
                       .column = Dim::index(example.size(columns, symbolic_heads)),
                       .masked_rows_give_zero = masked_rows_give_zero};
  Kernel& kernel = example.kernel;
  const auto add_buffer = [&](const Shape& indices) {
    Shape shape;
    for (const Dim& index : indices) shape.push_back(index.extent());
    kernel.buffers.push_back({"", DType::Float32, shape});
    return MatrixOperand{static_cast<int>(kernel.buffers.size()) - 1, linearize(indices, shape)};
  };
  body.query = add_buffer({body.row, head, body.depth});
  body.key = add_buffer(key_transposed ? Shape{head, body.depth, body.position}
                                       : Shape{body.position, head, body.depth});
  body.value = add_buffer({body.position, head, body.column});
  const MatrixOperand mask =
      add_buffer(mask_has_rows ? Shape{body.row, body.position} : Shape{body.position});
  const Expr sum = Expr::accumulator(DType::Float32);
  body.score = sum / 4.0 + Expr::load(DType::Float32, mask.buffer, {mask.offset});
  body.epilogue = {sum, add_buffer({body.row, head, body.column}).offset};
  kernel.input_count = 4;
  kernel.body = body;
  return example;
}

}  // namespace relay::compiler
