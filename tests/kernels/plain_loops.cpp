#include <cmath>

#include "tests/kernels/contraction_check.h"

namespace relay::compiler {

Reference plain_loops(const MatMulExample& e) {
  return [e](const std::vector<Numbers>& in) {
    Numbers out;
    for (int64_t b = 0; b < e.batch; ++b) {
      const double* left = in[0].data() + b * e.rows * e.depth;
      const double* right = in[1].data() + (e.right_shared ? 0 : b * e.depth * e.columns);
      for (int64_t m = 0; m < e.rows; ++m) {
        for (int64_t n = 0; n < e.columns; ++n) {
          double sum = in[2][n];
          for (int64_t k = 0; k < e.depth; ++k) {
            sum += left[e.left_transposed ? k * e.rows + m : m * e.depth + k] *
                   right[e.right_transposed ? n * e.depth + k : k * e.columns + n];
          }
          out.push_back(activate(sum, e.activation));
        }
      }
    }
    return out;
  };
}

Reference plain_loops(const ConvolutionExample& e) {
  return [e](const std::vector<Numbers>& in) {
    std::vector<int64_t> outputs;
    int64_t pixels = e.batch;
    int64_t taps = 1;
    for (const auto& axis : e.axes) {
      pixels *= outputs.emplace_back(*axis.output(axis.input).constant());
      taps *= axis.window;
    }
    // The input pixel under a tap, or -1 for padding.
    const auto source = [&](int64_t pixel, int64_t tap) -> int64_t {
      int64_t offset = 0;
      int64_t pitch = 1;
      for (size_t i = e.axes.size(); i-- > 0;) {
        const auto& axis = e.axes[i];
        const int64_t index =
            pixel % outputs[i] * axis.stride + tap % axis.window * axis.dilation - axis.padding_before;
        if (index < 0 || index >= axis.input) return -1;
        offset += index * pitch;
        pitch *= axis.input;
        pixel /= outputs[i];
        tap /= axis.window;
      }
      return offset + pixel * pitch;
    };
    const int64_t depth = e.input_channels / e.groups;
    Numbers out;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      Numbers sums = in[2];
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t from = source(pixel, tap);
        for (int64_t o = 0; from >= 0 && o < e.output_channels; ++o) {
          const double* x = &in[0][from * e.input_channels + o / (e.output_channels / e.groups) * depth];
          const double* w = &in[1][(o * taps + tap) * depth];
          double sum = 0;
          for (int64_t c = 0; c < depth; ++c) sum += x[c] * w[c];
          sums[o] += sum;
        }
      }
      for (const double sum : sums) out.push_back(activate(sum, e.activation));
    }
    return out;
  };
}

Reference plain_loops(const AttentionExample& e) {
  return [e](const std::vector<Numbers>& in) {
    Numbers out;
    for (int64_t row = 0; row < e.rows; ++row) {
      for (int64_t head = 0; head < e.heads; ++head) {
        Numbers weights;
        double total = 0;
        for (int64_t p = 0; p < e.positions; ++p) {
          double dot = 0;
          for (int64_t d = 0; d < e.depth; ++d) {
            dot += in[0][(row * e.heads + head) * e.depth + d] *
                   in[1][e.key_transposed ? (head * e.depth + d) * e.positions + p
                                          : (p * e.heads + head) * e.depth + d];
          }
          total +=
              weights.emplace_back(std::exp(dot / 4 + in[3][e.mask_has_rows ? row * e.positions + p : p]));
        }
        for (int64_t column = 0; column < e.columns; ++column) {
          double sum = 0;
          for (int64_t p = 0; p < e.positions && (total != 0 || !e.masked_rows_give_zero); ++p) {
            sum += weights[p] / total * in[2][(p * e.heads + head) * e.columns + column];
          }
          out.push_back(sum);
        }
      }
    }
    return out;
  };
}

}  // namespace relay::compiler
