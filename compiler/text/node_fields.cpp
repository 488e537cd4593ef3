#include "compiler/text/node_fields.h"

#include <algorithm>
#include <utility>

namespace relay::compiler::text {
namespace {

// clang-format off
/// No class holds a plain number under these names.
constexpr std::string_view kAlwaysNodes[] = {
    // Lists.
    "axes", "begin", "block_shape", "crop_size", "crops", "dilation", "dilations", "end",
    "indices_or_sections", "kernel_size", "newshape", "offsets", "out_shape", "output_padding",
    "output_shape", "output_size", "pad_width", "padding", "paddings", "pool_size", "pooled_size", "ratios",
    "reps", "roi", "scales", "shape", "sizes", "steps", "strides", "target_shape", "variances", "window_shape",
    // Text, which is a node in some classes and written in place in others.
    "compiler", "data_layout", "equation", "kernel_layout", "layout", "method", "mode", "out_layout",
    "pad_mode", "reduction", "slice_mode", "weight_layout",
    // Boxed numbers.
    "batch_axis", "batch_dims", "channels", "exclusive", "index_rank", "inverse", "k", "lhs_end",
    "num_samples", "repeats", "rhs_end", "seq_axis", "units",
    // Expressions and devices.
    "dst_virtual_device", "src_virtual_device", "start", "step", "stop", "virtual_device"};

/// Other classes hold a plain number under the same name.
constexpr std::pair<std::string_view, std::string_view> kNodesOfOneClass[] = {
    {"ArgReduceAttrs", "axis"}, {"GatherAttrs", "axis"}, {"L2NormalizeAttrs", "axis"}, {"ReduceAttrs", "axis"},
    {"RepeatAttrs", "axis"}, {"ReverseAttrs", "axis"}, {"ScanopAttrs", "axis"},
    {"ScatterElementsAttrs", "axis"}, {"SqueezeAttrs", "axis"}, {"StackAttrs", "axis"}, {"TakeAttrs", "axis"},
    {"VarianceAttrs", "axis"},
    {"Resize1DAttrs", "size"}, {"Resize2DAttrs", "size"}, {"Resize3DAttrs", "size"},
    {"GetValidCountsAttrs", "score_threshold"}, {"YoloReorgAttrs", "stride"}};
// clang-format on

}  // namespace

bool is_node_field(std::string_view attribute_class, std::string_view field) {
  return std::ranges::count(kAlwaysNodes, field) > 0 ||
         std::ranges::count(kNodesOfOneClass, std::pair(attribute_class, field)) > 0;
}

}  // namespace relay::compiler::text
