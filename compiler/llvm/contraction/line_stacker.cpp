#include "compiler/llvm/contraction/line_stacker.h"

#include <array>

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/micro_kernels/int16_pairs.h"
#include "compiler/llvm/micro_kernels/vnni_bytes.h"

namespace relay::compiler::codegen {
namespace {

// These bound the code, which is unrolled, and the line of padding.
constexpr int64_t kMaxStackedWindow = 7;
constexpr int64_t kMaxStackedGap = 64;

/// Null if the target's vectors have none.
const char* byte_shuffle_instruction(const Target& target) {
  if (target.lanes == 16 && target.has("avx512bw")) return "llvm.x86.avx512.pshuf.b.512";
  return target.lanes == 8 && target.has("avx2") ? "llvm.x86.avx2.pshuf.b" : nullptr;
}

}  // namespace

bool LineStacker::suits(const KernelCode& code, const ConvolutionKernel& convolution) {
  const auto is_compact = [](const ConvolutionKernel::Axis& axis) {
    return axis.window <= kMaxStackedWindow && axis.stride <= kMaxStackedGap &&
           axis.dilation <= kMaxStackedGap;
  };
  return byte_shuffle_instruction(code.target()) != nullptr && code.buffer(0).dtype() == DType::UInt8 &&
         convolution.groups == convolution.input_channels &&
         convolution.channel.extent() == convolution.groups && convolution.axes.size() == 2 &&
         convolution.axes[0].window > 1 && is_compact(convolution.axes[0]) && is_compact(convolution.axes[1]);
}

LineStacker::LineStacker(const ConvolutionKernel& convolution, Pointer given, int64_t columns)
    : lanes_(current_target().lanes),
      height_(has_vnni(current_target()) && given.dtype() == DType::Int8 ? 4 : 2) {
  const int64_t lines = convolution.axes[0].window;
  const int64_t line_length = convolution.axes[1].window * convolution.input_channels;
  const int64_t count = divide_up(lines, height_) * line_length;
  const int64_t padding_bytes = columns * convolution.input_channels;
  weights_ = scratch(DType::Int32, count + divide_up(padding_bytes, size_of(DType::Int32)));
  padding_ = (weights_ + count).as(DType::UInt8);
  fill_elements(padding_, padding_bytes, convolution.padding_level);
  for (int64_t top = 0; top < lines; top += height_) {
    vector_loop(0, line_length, lanes_, [&](Value at, Value mask) {
      Value stacked = Value::zero(DType::Int32, lanes_);
      for (int64_t i = 0; i < std::min<int64_t>(height_, lines - top); ++i) {
        const Value weight = cast(DType::Int32, (given + (at + (top + i) * line_length)).load(lanes_, mask));
        stacked = stacked | ((weight & ((1 << line_bits()) - 1)) << (i * line_bits()));
      }
      (weights_ + (at + top / height_ * line_length)).store(stacked, mask);
    });
  }
}

Value LineStacker::stack(std::span<const Pointer> lines, Value mask) const {
  // Bytes move freely only within 16 of them. So each 16 get a copy of the line, which the load makes.
  constexpr int kLaneBytes = 4;
  constexpr int kGivesZero = 0x80;
  const int bytes = lanes_ * kLaneBytes;
  const Value place = Value::iota(DType::UInt8, bytes);
  Value stacked = Value::zero(DType::Int32, lanes_);
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    const Value words = bitcast(DType::Int64, lines[i].load(lanes_, mask));
    const Value copies =
        words.lanes() == 1 ? splat(words, kLaneBytes) : concatenate(std::vector(kLaneBytes, words));
    const Value picks = select(place % kLaneBytes == i * line_bits() / 8, place / kLaneBytes, kGivesZero);
    stacked =
        stacked | bitcast(DType::Int32, intrinsic(byte_shuffle_instruction(current_target()), DType::UInt8,
                                                  bytes, std::array{bitcast(DType::UInt8, copies), picks}));
  }
  return stacked;
}

Value LineStacker::filled_with(int64_t level) const {
  return Value::integer(DType::Int32, level * (height_ == 4 ? 0x01010101 : 0x00010001), lanes_);
}

Value LineStacker::add_products(Value inputs, Value weights, Value sums) const {
  if (height_ == 4)
    return add_mixed_products(bitcast(DType::UInt8, inputs), bitcast(DType::Int8, weights), sums);
  return sums + multiply_pairs(bitcast(DType::Int16, inputs), bitcast(DType::Int16, weights));
}

}  // namespace relay::compiler::codegen
