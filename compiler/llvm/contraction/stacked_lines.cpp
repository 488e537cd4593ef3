#include "compiler/llvm/contraction/stacked_lines.h"

#include <array>

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/micro_kernels/vnni_bytes.h"

namespace relay::compiler::codegen {
namespace {

// These bound the code, which is unrolled, and the line of padding.
constexpr int64_t kMaxStackedWindow = 7;
constexpr int64_t kMaxStackedGap = 64;

}  // namespace

bool can_stack_lines(const KernelCode& code, const ConvolutionKernel& convolution) {
  const auto is_compact = [](const ConvolutionKernel::Axis& axis) {
    return axis.window <= kMaxStackedWindow && axis.stride <= kMaxStackedGap &&
           axis.dilation <= kMaxStackedGap;
  };
  return has_vnni(code.target()) && code.buffer(0).dtype() == DType::UInt8 &&
         code.buffer(1).dtype() == DType::Int8 && convolution.groups == convolution.input_channels &&
         convolution.channel.extent() == convolution.groups && convolution.axes.size() == 2 &&
         convolution.axes[0].window > 1 && is_compact(convolution.axes[0]) && is_compact(convolution.axes[1]);
}

Value stack_lines(std::span<const Pointer> lines, Value mask) {
  // Bytes move freely only within 16 of them. So each 16 get a copy of the line, which the load makes.
  constexpr int kShuffledBytes = 16;
  const int lanes = current_target().lanes;
  const int bytes = lanes * kLinesInStack;
  const Value place = Value::iota(DType::UInt8, bytes);
  Value stack = Value::zero(DType::Int32, lanes);
  for (size_t i = 0; i < lines.size(); ++i) {
    const Value words = bitcast(DType::Int64, lines[i].load(lanes, mask));
    const Value copies =
        words.lanes() == 1 ? splat(words, kLinesInStack) : concatenate(std::vector(kLinesInStack, words));
    const Value picks =
        select((place & 3) == static_cast<int64_t>(i), (place >> 2) & (kShuffledBytes - 1), 0x80);
    stack = stack | bitcast(DType::Int32,
                            intrinsic(lanes == 16 ? "llvm.x86.avx512.pshuf.b.512" : "llvm.x86.avx2.pshuf.b",
                                      DType::UInt8, bytes, std::array{bitcast(DType::UInt8, copies), picks}));
  }
  return bitcast(DType::UInt8, stack);
}

StackedWeights::StackedWeights(const ConvolutionKernel& convolution, Pointer given, int64_t columns) {
  const int lanes = current_target().lanes;
  const int64_t lines = convolution.axes[0].window;
  const int64_t line_length = convolution.axes[1].window * convolution.input_channels;
  const int64_t count = divide_up(lines, kLinesInStack) * line_length;
  const int64_t padding_bytes = columns * convolution.input_channels;
  weights = scratch(DType::Int32, count + divide_up(padding_bytes, size_of(DType::Int32)));
  padding = (weights + count).as(DType::UInt8);
  fill_elements(padding, padding_bytes, convolution.padding_level);
  for (int64_t first = 0; first < lines; first += kLinesInStack) {
    vector_loop(0, line_length, lanes, [&](Value at, Value mask) {
      std::vector<Pointer> parts;
      for (int64_t line = first; line < std::min(first + kLinesInStack, lines); ++line)
        parts.push_back((given + (at + line * line_length)).as(DType::UInt8));
      (weights + (at + first / kLinesInStack * line_length))
          .store(bitcast(DType::Int32, stack_lines(parts, mask)), mask);
    });
  }
}

}  // namespace relay::compiler::codegen
