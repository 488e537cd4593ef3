#include "compiler/passes/quantize_layers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "compiler/ir/var.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/layer_weights.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

constexpr double kTopLevel = 255;
constexpr float kTopWeight = 127;
/// A deeper sum could overflow int32.
constexpr int64_t kMaxIntegerDepth = 1 << 16;
/// Quantising an element costs about as much as 32 products. With fewer channels, the instructions are half
/// empty.
constexpr int64_t kMinUsesOfAnElement = 64;
constexpr int64_t kMinIntegerChannels = 32;

struct WeightLevels {
  NDArray levels;
  /// For each output channel: its scale, and the sum of its weights as they were rounded.
  NDArray scales;
  NDArray sums;
};

/// The tensor is a matrix with the output channels along `axis`. None if a weight is not finite.
std::optional<WeightLevels> quantize_weights(const NDArray& weights, int64_t outputs, int axis) {
  const int64_t rows = axis == 0 ? outputs : weights.size() / outputs;
  const int64_t columns = weights.size() / rows;
  const auto for_each = [&](const auto& visit) {
    for (int64_t row = 0, i = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, ++i) {
        visit(i, axis == 0 ? row : column,
              weights.dtype() == DType::Float32
                  ? weights.data_as<float>()[i]
                  : float(read_element(weights.data(), weights.dtype(), i).number));
      }
    }
  };
  const WeightLevels result = {NDArray::empty(DType::Int8, weights.shape()),
                               NDArray::zeros(DType::Float32, {outputs}),
                               NDArray::zeros(DType::Float32, {outputs})};
  float* const scales = result.scales.data_as<float>();
  bool all_finite = true;
  for_each([&](int64_t, int64_t output, float weight) {
    all_finite &= std::isfinite(weight);
    scales[output] = std::max(scales[output], std::abs(weight) / kTopWeight);
  });
  if (!all_finite) return std::nullopt;
  for_each([&](int64_t i, int64_t output, float weight) {
    const float level =
        scales[output] == 0 ? 0 : std::clamp(weight / scales[output], -kTopWeight, kTopWeight);
    const auto rounded = static_cast<int8_t>(level + std::copysign(0.5F, level));
    result.levels.data_as<int8_t>()[i] = rounded;
    result.sums.data_as<float>()[output] += static_cast<float>(rounded);
  });
  return result;
}

/// By the weights' address and shape. Each entry keeps its weights alive, so that no others get their
/// address.
using KnownLevels =
    std::map<std::pair<const void*, std::vector<int64_t>>, std::pair<NDArray, std::optional<WeightLevels>>>;

class LayerQuantizer : public Rewriter {
 public:
  LayerQuantizer(const Function& source, Builder& builder, const FloatLayers& exempt,
                 const bool& has_byte_products, KnownLevels& known)
      : Rewriter(source, builder), exempt_(exempt), has_byte_products_(has_byte_products), known_(known) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const NDArray weights = is_heavy_call(source, binding) ? float_weights_of(b, args[1]) : NDArray();
    if (!weights || !gains(binding, weights) || b.dtype(args[0]) != DType::Float32 ||
        attrs_of(binding).dtype("dtype") != DType::Float32 || exempt_.has(binding.location))
      return copy(binding, args);
    const bool is_convolution = as_op(binding, CoreOp::Conv) != nullptr;
    auto [entry, is_new] = known_.try_emplace(
        {weights.data(), {weights.shape().begin(), weights.shape().end()}}, weights, std::nullopt);
    std::optional<WeightLevels>& levels = entry->second.second;
    if (is_new)
      levels = quantize_weights(weights, weights.shape()[is_convolution ? 0 : 1], is_convolution ? 0 : 1);
    return levels ? in_integers(binding, Var(b, args[0]), *levels) : copy(binding, args);
  }

  bool gains(const Binding& binding, const NDArray& weights) const {
    const auto shape = weights.shape();
    if (as_op(binding, CoreOp::MatMul) != nullptr) {
      return shape.size() == 2 && shape[0] >= kMinIntegerChannels && shape[0] <= kMaxIntegerDepth &&
             shape[1] >= kMinUsesOfAnElement;
    }
    const Attrs& attrs = attrs_of(binding);
    const std::vector<int64_t> strides = attrs.integers("strides");
    const int64_t spacing = std::accumulate(strides.begin(), strides.end(), int64_t{1}, std::multiplies());
    if (attrs.integer("groups") != 1 || shape.back() < kMinIntegerChannels || shape[0] == 0) return false;
    const int64_t depth = weights.size() / shape[0];
    const bool suits_winograd = strides.size() == 2 && spacing == 1 && shape[1] == 3 && shape[2] == 3;
    return depth <= kMaxIntegerDepth && weights.size() / shape.back() / spacing >= kMinUsesOfAnElement &&
           (has_byte_products_ || !suits_winograd);
  }

  Value in_integers(const Binding& binding, Var x, const WeightLevels& weights) {
    const bool is_convolution = as_op(binding, CoreOp::Conv) != nullptr;
    Axes axes(is_convolution ? x.rank() - 1 : 1);
    std::iota(axes.begin(), axes.end(), x.rank() - std::ssize(axes));
    // The range holds 0, which must stay exact. A NaN or an infinity makes every result that shares it NaN.
    const Var low = minimum(x.reduce("min", axes), x.number(0)) * (1 / kTopLevel);
    const Var high = maximum(x.reduce("max", axes), x.number(0)) * (1 / kTopLevel);
    const Var scale = maximum(high - low, x.number(std::numeric_limits<float>::min()));
    const Var zero = (low / scale * -kTopLevel).call("round");

    const Attrs& attrs = attrs_of(binding);
    Value sums;
    const auto levels_of = [&](Var values) {
      const Var shifted = values * (x.number(1) / scale) + zero;
      return x.with(b.call(op_of(CoreOp::Quantize), {shifted, x.number(1), b.scalar(DType::UInt8, 0)}));
    };
    if (is_convolution) {
      const auto with_ends = [&](std::string_view side) {
        Shape amounts = {0};
        for (const Dim& amount : attrs.dims(side)) amounts.push_back(mapped(amount));
        amounts.emplace_back(0);
        return amounts;
      };
      // Each image has its own zero point, so the padding is quantised with it.
      const Var padded =
          x.with(core::pad(b, x, with_ends("before"), with_ends("after"), "constant", x.number(0)));
      const Shape none(x.rank() - 2, 0);
      sums =
          core::conv(b, levels_of(padded), b.constant(weights.levels),
                     {attrs.integers("strides"), attrs.integers("dilations"), none, none}, 1, DType::Int32);
    } else {
      sums = core::matmul(b, levels_of(x), b.constant(weights.levels), DType::Int32);
    }
    const Var centred = x.with(sums).cast(DType::Float32) - zero * x.with(b.constant(weights.sums));
    return centred * scale * x.with(b.constant(weights.scales));
  }

  const FloatLayers& exempt_;
  bool has_byte_products_;
  KnownLevels& known_;
};

}  // namespace

void quantize_layers(Module& module, const FloatLayers& exempt, bool has_byte_products) {
  KnownLevels known;
  rewrite_module<LayerQuantizer>(module, is_heavy_call, exempt, has_byte_products, known);
}

}  // namespace relay::compiler
