#include "compiler/kernels/pack_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/error.h"
#include "runtime/float16.h"

namespace relay::compiler {
namespace {

/// The part of the source that one panel holds.
template <typename T>
struct Strip {
  const T* first;
  int64_t depth_stride;
  int64_t column_stride;
  int64_t taps;
  int64_t channels;
  int64_t columns;
};

/// `convert` takes an element and its column.
template <int kStepDepth, typename From, typename To, typename Convert>
void fill_panel(const Strip<From>& strip, int64_t width, To* panel, Convert convert) {
  const int64_t padded_channels = round_up(strip.channels, kStepDepth);
  for (int64_t tap = 0; tap < strip.taps; ++tap) {
    for (int64_t channel = 0; channel < strip.channels; ++channel) {
      const From* from = strip.first + (tap * strip.channels + channel) * strip.depth_stride;
      const int64_t depth = tap * padded_channels + channel;
      To* to = panel + depth / kStepDepth * kStepDepth * width + depth % kStepDepth;
      for (int64_t column = 0; column < strip.columns; ++column) {
        to[column * kStepDepth] = convert(from[column * strip.column_stride], column);
      }
    }
  }
}

/// Symmetric, with the largest weight of each column at 127.
void fill_quantized_panel(const Strip<float>& strip, const PanelLayout& layout, int8_t* panel) {
  std::vector<float> scales(layout.width, 0);
  for (int64_t depth = 0; depth < strip.taps * strip.channels; ++depth) {
    const float* from = strip.first + depth * strip.depth_stride;
    for (int64_t column = 0; column < strip.columns; ++column) {
      scales[column] = std::max(scales[column], std::abs(from[column * strip.column_stride]));
    }
  }
  for (float& scale : scales) scale /= 127;
  std::memcpy(panel, scales.data(), layout.header);
  fill_panel<1>(strip, layout.width, panel + layout.header, [&](float weight, int64_t column) {
    if (scales[column] == 0) return int8_t{0};
    const float level = std::clamp(weight / scales[column], -127.0F, 127.0F);
    return static_cast<int8_t>(level + std::copysign(0.5F, level));
  });
}

int64_t origin_of_matrix(const ProductShape& shape, int64_t matrix) {
  const std::vector<Dim> symbols = shape.right_batch();
  const Shape indices = delinearize(matrix, extents_of(symbols));
  Dim origin = shape.right.origin;
  for (size_t i = 0; i < symbols.size(); ++i) origin = substitute(origin, symbols[i], indices[i]);
  return *origin.constant();
}

/// `fill` takes a Strip and its panel.
template <typename From, typename To, typename Fill>
NDArray pack(const NDArray& weights, const ProductShape& shape, const PanelLayout& layout, Fill fill) {
  const int64_t matrices = *product(extents_of(shape.right_batch())).constant();
  const int64_t columns = *shape.columns.constant();
  NDArray packed = NDArray::zeros(layout.stored, {matrices, layout.panels, layout.panel_size});
  Strip<From> strip{.depth_stride = *shape.right.row_stride.constant(),
                    .column_stride = *shape.right.column_stride.constant(),
                    .taps = shape.taps,
                    .channels = *shape.channels.constant()};
  To* panel = packed.data_as<To>();
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    const From* origin = weights.data_as<From>() + origin_of_matrix(shape, matrix);
    for (int64_t column = 0; column < columns; column += layout.width, panel += layout.panel_size) {
      strip.first = origin + column * strip.column_stride;
      strip.columns = std::min<int64_t>(layout.width, columns - column);
      fill(strip, panel);
    }
  }
  return packed;
}

template <typename T, int kStepDepth>
NDArray pack_unchanged(const NDArray& weights, const ProductShape& shape, const PanelLayout& layout) {
  return pack<T, T>(weights, shape, layout, [&](const Strip<T>& strip, T* panel) {
    fill_panel<kStepDepth>(strip, layout.width, panel, [](T weight, int64_t) { return weight; });
  });
}

template <typename From, typename To>
void transpose_into(const NDArray& from, const NDArray& to) {
  const int64_t taps = to.shape()[0];
  const int64_t channels = to.shape()[1];
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      to.data_as<To>()[tap * channels + channel] = from.data_as<From>()[channel * taps + tap];
    }
  }
}

}  // namespace

NDArray pack_panels(const NDArray& weights, const ProductShape& shape, const PanelLayout& layout) {
  if (shape.step_depth() == 4) return pack_unchanged<int8_t, 4>(weights, shape, layout);
  if (weights.dtype() == DType::Int16) return pack_unchanged<int16_t, 2>(weights, shape, layout);
  if (is_integer(weights.dtype())) return pack_unchanged<int8_t, 2>(weights, shape, layout);
  if (layout.stored == DType::BFloat16) {
    return pack<float, uint16_t>(weights, shape, layout, [&](const Strip<float>& strip, uint16_t* panel) {
      fill_panel<1>(strip, layout.width, panel, [](float weight, int64_t) { return to_bfloat16(weight); });
    });
  }
  if (layout.stored == DType::Int8) {
    return pack<float, int8_t>(weights, shape, layout, [&](const Strip<float>& strip, int8_t* panel) {
      fill_quantized_panel(strip, layout, panel);
    });
  }
  return pack_unchanged<float, 1>(weights, shape, layout);
}

NDArray pack_depthwise(const NDArray& weights, const ProductShape& shape) {
  const int64_t channels = *(shape.batch[0].extent() * shape.columns).constant();
  NDArray packed = NDArray::empty(shape.accumulator, {shape.taps, channels});
  switch (weights.dtype()) {
    case DType::Float32: transpose_into<float, float>(weights, packed); break;
    case DType::Int8: transpose_into<int8_t, int32_t>(weights, packed); break;
    case DType::UInt8: transpose_into<uint8_t, int32_t>(weights, packed); break;
    case DType::Int16: transpose_into<int16_t, int32_t>(weights, packed); break;
    default: internal_error("no depthwise generator takes these weights");
  }
  return packed;
}

bool cannot_saturate(const NDArray& weights) {
  constexpr int kLimit = INT16_MAX / (2 * UINT8_MAX);
  const int8_t* first = weights.data_as<int8_t>();
  return std::all_of(first, first + weights.size(), [](int8_t weight) { return std::abs(weight) <= kLimit; });
}

bool all_finite(const NDArray& weights) {
  const float* first = weights.data_as<float>();
  return std::all_of(first, first + weights.size(), [](float weight) { return std::isfinite(weight); });
}

}  // namespace relay::compiler
