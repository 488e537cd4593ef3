#include "tools/kernel_benchmark/benchmark.h"

#include <algorithm>
#include <chrono>
#include <sstream>

#include "compiler/kernels/schedule.h"
#include "compiler/llvm/generate.h"
#include "runtime/error.h"
#include "tools/kernel_benchmark/examples/examples.h"
#include "tools/kernel_benchmark/peak.h"
#include "vm/kernel_host.h"
#include "vm/kernel_library.h"

namespace relay::compiler {
namespace {

using Clock = std::chrono::steady_clock;

/// More than any last-level cache that one process can count on.
constexpr size_t kColdBytes = size_t{192} << 20;
constexpr int kWeightSlot = 1;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Example parse_shape(const std::string& text, const BenchmarkOptions& options) {
  std::istringstream fields(text);
  std::string kind;
  std::getline(fields, kind, ':');
  std::vector<int64_t> n;
  for (int64_t number = 0; fields >> number && number > 0; fields.ignore()) n.push_back(number);
  const OperandTypes types =
      options.weights == "integer" ? OperandTypes{DType::UInt8, DType::Int8, DType::Int32} : OperandTypes{};
  if (kind == "matmul" && n.size() == 3) {
    return MatMulExample{.rows = n[0],
                         .depth = n[1],
                         .columns = n[2],
                         .right_transposed = true,
                         .symbolic_rows = options.dynamic,
                         .types = types}
        .build();
  }
  if (kind == "conv" && n.size() == 6 && n[1] % n[5] == 0 && n[2] % n[5] == 0) {
    const ConvolutionExample::Axis axis{n[0], n[3], n[4], 1, n[3] / 2, n[3] / 2};
    return ConvolutionExample{1, {axis, axis}, n[1], n[2], n[5], options.dynamic, types, Activation::Relu}
        .build();
  }
  if (kind == "attention" && n.size() == 4) {
    return AttentionExample{n[0], n[1], n[2], n[3], n[3], false, false, false, options.dynamic}.build();
  }
  fail("'{}' is not a shape; see --help", text);
}

NDArray filled(DType dtype, const std::vector<int64_t>& shape) {
  NDArray tensor = NDArray::zeros(dtype, shape);
  if (dtype != DType::Float32) std::memset(tensor.data(), 1, tensor.bytes());
  for (int64_t i = 0; dtype == DType::Float32 && i < tensor.size(); ++i) {
    tensor.data_as<float>()[i] = static_cast<float>(i % 17 - 8) / 16;
  }
  return tensor;
}

/// The least time of a call. Each call takes the next of the weights' copies.
double time_calls(KernelFunction function, const Example& example, const std::vector<NDArray>& tensors,
                  const BenchmarkOptions& options) {
  std::vector<NDArray> copies = {tensors[kWeightSlot]};
  while (options.cold && copies.size() * copies[0].bytes() < kColdBytes) copies.push_back(copies[0].clone());
  std::vector<void*> buffers;
  for (const NDArray& tensor : tensors) buffers.push_back(tensor.data());
  KernelHost host(options.threads, {});
  double least = 1e9;
  size_t call = 0;
  for (const auto begin = Clock::now(); seconds_since(begin) < options.seconds || call < 3;) {
    const int repeats = least < 2e-6 ? 100 : 1;
    const auto start = Clock::now();
    for (int i = 0; i < repeats; ++i) {
      buffers[kWeightSlot] = copies[call++ % copies.size()].data();
      if (function(buffers.data(), example.sizes.data(), &host) != kKernelOk) fail("the kernel failed");
    }
    least = std::min(least, seconds_since(start) / repeats);
  }
  return least;
}

void run_shape(const std::string& shape, const BenchmarkOptions& options, const Target& target, double peak) {
  const Example example = parse_shape(shape, options);
  std::vector<NDArray> given;
  for (const Buffer& buffer : example.kernel.buffers) {
    given.push_back(filled(buffer.dtype, example.shape_of(static_cast<int>(given.size()))));
  }
  std::vector<NDArray> constants(example.kernel.input_count);
  if (options.weights != "run-time") constants[kWeightSlot] = given[kWeightSlot];
  const WeightFormat format = options.weights == "bf16"   ? WeightFormat::BFloat16
                              : options.weights == "int8" ? WeightFormat::Int8
                                                          : WeightFormat::Float32;
  std::vector<Schedule> schedules = candidate_schedules(example.kernel, constants, target, {format});
  if (!options.candidates) schedules.resize(1);
  for (const std::string& text : options.schedules) {
    const std::optional<Schedule> schedule = parse_schedule(text);
    if (!schedule) fail("'{}' is not a schedule", text);
    schedules.push_back(*schedule);
  }
  Dim operations = cost_of(example.kernel).operations;
  for (size_t i = 0; i < example.sizes.size(); ++i) {
    operations = substitute(operations, example.kernel.sizes[i], example.sizes[i]);
  }

  for (const Schedule& schedule : schedules) {
    Kernel kernel = example.kernel;
    std::vector<NDArray> tensors = given;
    const auto start = Clock::now();
    apply_schedule(kernel, schedule, tensors, target);
    const Kernel* const kernels[] = {&kernel};
    if (options.assembly) return fmt::print("{}", generate_listing(kernels, target, Listing::Assembly));
    const KernelLibrary library(generate_library(kernels, target), 1);
    const double compiling = seconds_since(start);
    const double seconds = time_calls(library.table()[0], example, tensors, options);
    const double rate = static_cast<double>(estimate(operations)) / seconds;
    fmt::print("{:26} {:9.2f} us {:4.0f}% {:5.1f} GB/s {:4.0f} ms  {}\n", shape, seconds * 1e6,
               100 * rate / (peak * options.threads),
               static_cast<double>(tensors[kWeightSlot].bytes()) / seconds / 1e9, compiling * 1e3,
               to_string(schedule));
  }
}

}  // namespace

void run_benchmark(const BenchmarkOptions& options) {
  const Target target = Target::native();
  const double peak = measure_peak(target.lanes);
  fmt::print(
      "{}: one core's peak is {:.1f} GFLOP/s. Columns: time, share of the peak, weights read, compile "
      "time.\n",
      target.name, peak / 1e9);
  for (const std::string& shape : options.shapes) run_shape(shape, options, target, peak);
}

}  // namespace relay::compiler
