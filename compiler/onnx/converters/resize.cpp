// Resize and Upsample.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler::onnx {
namespace {

/// Null for an input that is left out, or given as an empty tensor.
Var unless_empty(Var x) { return x && x.size() != 0 ? x : Var(); }

/// Upsample, and Resize of opset 10.
Var early_resize(const NodeCall& call) {
  const Var scales = call.optional(1) ? call.input(1) : float_vector(call.b, call.numbers("scales"));
  const bool is_nearest = call.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  return call.input(0).call("image.resize", {scales},
                            {{"method", is_nearest ? "nearest" : "linear"},
                             {"coordinate_transformation_mode", "asymmetric"},
                             {"rounding_method", "ceil_if_shrinking"}});
}

Var resize_node(const NodeCall& call) {
  if (call.opset < 11) return early_resize(call);
  const std::string coordinates(
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                   "align_corners", "asymmetric", "tf_crop_and_resize"}));
  Attrs attrs = {
      {"method", std::string(call.choice("mode", {"nearest", "linear", "cubic"}))},
      {"coordinate_transformation_mode", coordinates},
      {"rounding_method", std::string(call.choice(
                              "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))},
      {"cubic_alpha", call.number("cubic_coeff_a", -0.75)},
      {"exclude_outside", call.flag("exclude_outside")},
      {"antialias", call.flag("antialias")},
      {"extrapolation_value", call.number("extrapolation_value", 0)}};
  if (call.has("axes")) attrs.set("axes", call.integers("axes"));
  const Var sizes = unless_empty(call.optional(3));
  const Var scales = call.optional(2);
  if (!sizes && !scales) fail("the node has neither scales nor sizes");
  if (sizes) {
    attrs.set("size", as_sizes(call.b, list_entries(sizes)));
    attrs.set("aspect",
              std::string(call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})));
  }
  const Var region = coordinates == "tf_crop_and_resize" ? call.input(1) : Var();
  return call_leaving_out(call.b, "image.resize", {call.input(0), sizes ? Var() : scales, region}, attrs);
}

}  // namespace

void add_resize_converters(Converters& table) {
  table["Resize"] = resize_node;
  table["Upsample"] = early_resize;
}

}  // namespace relay::compiler::onnx
