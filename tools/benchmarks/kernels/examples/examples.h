#pragma once

// Contraction kernels built straight from their sizes, for benchmarks and tests.

#include <vector>

#include "compiler/tir/kernel.h"

namespace relay::compiler {

struct Example {
  Kernel kernel;
  /// The values of the kernel's sizes.
  std::vector<int64_t> sizes;

  /// `value` as a constant, or as a new size of the kernel.
  Dim size(int64_t value, bool symbolic);
  std::vector<int64_t> shape_of(int slot) const;
};

/// A product's or a convolution's third input is a bias for each column, which is added first.
enum class Activation : uint8_t { None, Relu, Gelu };

struct ContractionTypes {
  DType left = DType::Float32;
  DType right = DType::Float32;
  DType accumulator = DType::Float32;
};

/// (batch, rows, depth) times (batch, depth, columns), unless transposed or shared.
struct MatMulExample {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  bool left_transposed = false;
  bool right_transposed = false;
  /// One right operand serves the whole batch.
  bool right_shared = false;
  /// The batch and the rows; the depth and the columns.
  bool symbolic_rows = false;
  bool symbolic_weights = false;
  ContractionTypes types;
  Activation activation = Activation::None;

  Example build() const;
};

struct ConvolutionExample {
  struct Axis {
    int64_t input = 1;
    int64_t window = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t padding_before = 0;
    int64_t padding_after = 0;

    Dim output(const Dim& length) const;
  };

  int64_t batch = 1;
  std::vector<Axis> axes;
  int64_t input_channels = 1;
  int64_t output_channels = 1;
  int64_t groups = 1;
  /// The batch and the input's axes.
  bool symbolic = false;
  ContractionTypes types;
  Activation activation = Activation::None;

  Example build() const;
};

/// The query, the value and the output are (sequence, head, element), and so is the key unless it is
/// transposed to (head, element, position). Scores are divided by 4, and the fourth input is added to them:
/// (row, position), or (position) alone.
struct AttentionExample {
  int64_t heads = 1;
  int64_t rows = 1;
  int64_t positions = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  bool key_transposed = false;
  bool mask_has_rows = false;
  bool masked_rows_give_zero = false;
  /// The rows and the positions; the other three.
  bool symbolic_lengths = false;
  bool symbolic_heads = false;

  Example build() const;
};

}  // namespace relay::compiler
