#include "compiler/driver/kernel_listing.h"

#include <fmt/core.h>

#include <numeric>

namespace relay::compiler {
namespace {

/// The loop symbols, with 0 for each that takes no other value.
Shape without_single_steps(Shape symbols) {
  for (Dim& symbol : symbols) {
    if (symbol.extent() == Dim(1)) symbol = 0;
  }
  return symbols;
}

/// `shape` must have been made with the schedule. Each right operand of a batch has its own panels.
Dim offset_in_panels(const ProductShape& shape, const ProductSchedule& schedule, const Target& target,
                     const Dim& depth, const Dim& column) {
  const PanelLayout layout(shape, schedule, target);
  const std::vector<Dim> batch = shape.right_batch();
  const int64_t matrix_size = layout.panels * layout.bytes / size_of(layout.encoding.stored);
  return linearize(without_single_steps(batch), extents_of(batch)) * matrix_size +
         packed_offset(layout, depth, column);
}

/// A line for weights that are transposed to (tap, input, channel).
std::string depthwise_weights_line(const ConvolutionKernel& convolution, int buffer) {
  const int64_t inputs = convolution.input_channels / convolution.groups;
  const Dim outputs = floor_div(convolution.channel.extent(), convolution.groups);
  int64_t taps = 1;
  for (const ConvolutionKernel::Axis& axis : convolution.axes) taps *= axis.window;
  const Shape symbols = {Dim::index(taps, "tap"), Dim::index(inputs, "input"),
                         Dim::index(convolution.groups, "group"), Dim::index(outputs, "output")};
  const Dim offset = linearize(without_single_steps(symbols), extents_of(symbols));
  return fmt::format("weights b{}({})\n", buffer, to_string(offset));
}

/// A convolution's description has no offset for its weights, which are dense until they are packed. The
/// offset is in terms of a `group`, an `output` and an `input` channel within it, and a `tap` of the window.
std::string packed_weights_lines(const Kernel& kernel, const ConvolutionKernel& convolution,
                                 const Target& target) {
  std::string lines;
  for (const ConvolutionKernel& first : convolution.depthwise)
    lines += "depthwise " + depthwise_weights_line(first, ConvolutionKernel::kDepthwiseWeights);
  if (std::holds_alternative<WinogradSchedule>(*kernel.schedule))
    return lines + "weights b1, in Winograd's form\n";
  if (const auto* depthwise = std::get_if<DepthwiseSchedule>(kernel.schedule.get()))
    return depthwise->packed ? depthwise_weights_line(convolution, 1) : "";
  const auto& product = std::get<ProductSchedule>(*kernel.schedule);
  if (!product.packing) return lines;
  const ProductShape shape(kernel, product);
  const Dim tap = Dim::index(shape.taps * shape.joined_taps, "tap");
  const Dim input = Dim::index(floor_div(shape.channels, shape.joined_taps), "input");
  const Dim depth = floor_div(tap, shape.joined_taps) * shape.padded_channels() +
                    floor_mod(tap, shape.joined_taps) * input.extent() + input;
  const Dim output = Dim::index(shape.columns, "output");
  const Dim offset = offset_in_panels(shape, product, target, depth, output);
  return lines + fmt::format("weights b1({})\n", to_string(offset));
}

}  // namespace

Dim packed_offset(const PanelLayout& layout, const Dim& depth, const Dim& column) {
  const int stored_bytes = size_of(layout.encoding.stored);
  // A column has this much of its depth side by side.
  const int64_t run = std::lcm(layout.step_depth, layout.encoding.group_depth);
  const Dim element =
      (floor_div(depth, run) * layout.width + floor_mod(column, layout.width)) * run + floor_mod(depth, run);
  return floor_div(column, layout.width) * (layout.bytes / stored_bytes) + layout.side_bytes / stored_bytes +
         floor_div(element * layout.encoding.bits, 8 * stored_bytes);
}

std::string kernel_listing(const Kernel& kernel, const Target& target) {
  if (const auto* chain = std::get_if<ChainKernel>(&kernel.body))
    return fmt::format("in bands, first:\n{}and then, from its result:\n{}",
                       kernel_listing(*chain->first, target), kernel_listing(*chain->second, target));
  if (!kernel.schedule) return describe(kernel);
  Kernel shown = kernel;
  std::string weights;
  const auto* product = std::get_if<ProductSchedule>(kernel.schedule.get());
  if (const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body)) {
    weights = packed_weights_lines(kernel, *convolution, target);
  } else if (product != nullptr && product->packing && is_contraction(kernel)) {
    auto& matmul = std::get<MatMulKernel>(shown.body);
    matmul.right.offset =
        offset_in_panels(ProductShape(kernel, *product), *product, target, matmul.depth, matmul.column);
  }
  return fmt::format("{}{}schedule {}\n", describe(shown), weights, to_string(*kernel.schedule));
}

}  // namespace relay::compiler
