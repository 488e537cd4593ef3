#pragma once

// A kernel's description: everything that its generator needs, and no weights.
// Loop symbols below are made by Dim::index, so each carries its extent. Any extent may be symbolic, or 0.

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/tir/loop_nest.h"

namespace relay::compiler {

/// Stores `value` at each point of the one output, whose axes are `loops`. Elementwise operators, data
/// movement, reductions, pooling, softmax and normalisation are all maps. Fusion counts on the generator to
/// compute a subexpression, a Reduce above all, outside the innermost loops that it does not depend on, and
/// to compute a shared node once.
struct MapKernel {
  std::vector<Dim> loops;
  Expr value;
};

/// Copies each input to its place along one axis of the output. Its code does not grow with the number of
/// inputs, as a map's would. Input i's length on that axis is size i of the kernel.
struct ConcatKernel {
  int axis;
};

/// Row i of the output is the column of buffer 1 that entry i of buffer 0 names. Buffer 1 is a matrix of
/// weights with this many columns. It has the form that the kernel's schedule, if any, gives a product's
/// right operand.
struct ColumnsKernel {
  int64_t columns;
};

/// A matrix in a buffer. The offset is in elements. It is affine in the matrix's own two symbols, and may
/// depend on the batch symbols in any way.
struct MatrixOperand {
  int buffer;
  Dim offset;
};

/// What becomes of each finished sum: `value`, which holds an Accumulator and no Reduce, is stored in the one
/// output at `offset`. The offset is affine with stride 1 in the column (or channel) symbol. The value's type
/// is the output's, and may differ from the accumulator's.
struct Epilogue {
  Expr value;
  Dim offset;
};

/// The sum over `depth` of left(row, depth) * right(depth, column), for each batch, row and column.
struct MatMulKernel {
  std::vector<Dim> batch;
  Dim row;
  Dim column;
  Dim depth;
  MatrixOperand left;
  MatrixOperand right;
  DType accumulator;
  Epilogue epilogue;
  /// Whether the model lets the left operand be rounded. It widens the choice of a schedule, and is no part
  /// of the kernel's description.
  bool may_round_rows = false;
};

/// A convolution over 1 to 3 spatial axes, with padding. Buffer 0 is the input, dense as (batch,
/// input..., channels). Buffer 1 is the weights, dense as (output channels, window..., channels / groups).
struct ConvolutionKernel {
  struct Axis {
    Dim input;
    Dim output;
    Dim padding_before;
    int64_t window;
    int64_t stride;
    int64_t dilation;
  };

  Dim batch;
  std::vector<Axis> axes;
  int64_t input_channels;
  int64_t groups;
  /// Runs over (batch, output...), row-major.
  Dim pixel;
  /// Runs over all the output channels; its extent is a constant.
  Dim channel;
  DType accumulator;
  Epilogue epilogue;
  /// None, or for a pointwise convolution, a depthwise one whose result is its input and never leaves the
  /// cache. Buffer 0 is then that one's input, and buffer kDepthwiseWeights its constant weights. All is
  /// float32.
  std::vector<ConvolutionKernel> depthwise;
  /// Whether the program can tell the last bits of a sum. It limits the choice of a schedule, and is no part
  /// of the kernel's description.
  bool sums_are_examined = false;
  /// What the input is padded with. Only bytes have another than 0: their zero point.
  int64_t padding_level = 0;

  static constexpr int kDepthwiseWeights = 2;
};

/// softmax(score(query * key^T)) * value, in float32, with the softmax over `position`. A row whose scores
/// are all minus infinity gives NaN, as softmax does, unless `masked_rows_give_zero`.
struct AttentionKernel {
  std::vector<Dim> batch;
  Dim row;
  Dim position;
  Dim depth;
  Dim column;
  MatrixOperand query;  // (row, depth)
  /// These two may be stored as float16.
  MatrixOperand key;    // (position, depth)
  MatrixOperand value;  // (position, column)
  /// Scales and masks the Accumulator; depends on batch, row and position.
  Expr score;
  bool masked_rows_give_zero = false;
  Epilogue epilogue;
};

struct Kernel;

/// Two scheduled contractions that take turns on bands of rows, so that the first's result, the *link*, is
/// still in cache when the second reads it as its buffer 0. The chain's inputs are the first's, and then the
/// second's others. Its outputs are the second's, and room for the link, which holds nothing afterwards. Its
/// sizes are those of both.
struct ChainKernel {
  std::shared_ptr<const Kernel> first;
  std::shared_ptr<const Kernel> second;
};

/// Tile sizes and the packed form of the weights; see compiler/schedule/schedule.h.
struct Schedule;

struct Kernel {
  /// Text from the model: never use it as a symbol.
  std::string name;
  /// The source operators fused here, in order.
  std::vector<std::string> operators;
  /// The inputs, then the outputs. An output never overlaps another buffer, but for the input that it
  /// updates.
  std::vector<Buffer> buffers;
  int input_count = 0;
  /// The symbols whose values each call supplies, in the order of the ABI's `sizes`.
  std::vector<Dim> sizes;
  std::variant<LoopNest, MapKernel, ConcatKernel, ColumnsKernel, MatMulKernel, ConvolutionKernel,
               AttentionKernel, ChainKernel>
      body;
  std::shared_ptr<const Schedule> schedule;
  /// Of a user's kernel: its text, from the parameters on.
  std::string source;
  /// Whether the user has exempted it from --compute. It limits the choice of a schedule, and is no part of
  /// the kernel's description.
  bool stays_float32 = false;

  std::span<const Buffer> inputs() const { return std::span(buffers).first(input_count); }
  std::span<const Buffer> outputs() const { return std::span(buffers).subspan(input_count); }
  /// The slot of the input that the output in `slot` updates, if any.
  std::optional<int> input_updated_by(int slot) const;
  /// A buffer or a loop nest's temporary.
  const Buffer& buffer(int slot) const;
};

/// Whether it is a matrix product, a convolution or an attention. These are the kernels that have schedules.
bool is_contraction(const Kernel& kernel);

/// The stages of a chain, or else the kernel itself.
std::vector<const Kernel*> stages_in(const Kernel& kernel);

/// Whether a MatMulKernel or a ConvolutionKernel may have these types.
bool has_contraction_generator(DType left, DType right, DType accumulator);

/// The flat offset that a Load's or a Store's indices mean.
Expr element_offset(const Kernel& kernel, int slot, std::span<const Expr> indices);

/// Calls `visit` on each outermost expression in the body.
void for_each_expr(const Kernel& kernel, const std::function<void(const Expr&)>& visit);

/// The symbols that the buffers and the body use and do not bind, in a fixed order.
std::vector<Dim> free_symbols(const Kernel& kernel);

/// The texts of the body's checks and assertions, each once. Status kFirstKernelCheck + i means entry i.
std::vector<std::string> check_messages(const Kernel& kernel);

/// The body and signature as text, with symbols numbered in order. Kernels with equal descriptions (and
/// schedules) are the same code.
std::string describe(const Kernel& kernel);

/// The work of one call, in terms of the kernel's sizes.
struct KernelCost {
  Dim operations;
  Dim bytes;
};
KernelCost cost_of(const Kernel& kernel);

}  // namespace relay::compiler
