#include "tools/benchmarks/kernels/benchmark.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <random>
#include <sstream>

#include "compiler/llvm/catalog.h"
#include "compiler/llvm/generate.h"
#include "compiler/schedule/scheduler.h"
#include "runtime/error.h"
#include "tools/benchmarks/kernels/examples/examples.h"
#include "tools/benchmarks/kernels/peak.h"
#include "vm/kernel_host.h"
#include "vm/kernel_library.h"

namespace relay::compiler {
namespace {

using Clock = std::chrono::steady_clock;

/// More than any last-level cache that one process can count on.
constexpr size_t kColdBytes = size_t{96} << 20;
/// Schedules take turns, so that a busy spell of the machine slows them all.
constexpr double kTurnSeconds = 0.01;
constexpr int kWeightSlot = 1;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// For one thread, leaves out the time that other processes take. With more, the caller may sleep while it
/// waits.
double busy_seconds(int threads) {
  timespec now{};
  clock_gettime(threads == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

Example parse_shape(const std::string& text, const BenchmarkOptions& options) {
  std::istringstream fields(text);
  std::string kind;
  std::getline(fields, kind, ':');
  std::vector<int64_t> n;
  for (int64_t number = 0; fields >> number && number > 0; fields.ignore()) n.push_back(number);
  const ContractionTypes types = options.weights == "integer"
                                     ? ContractionTypes{DType::UInt8, DType::Int8, DType::Int32}
                                     : ContractionTypes{};
  if ((kind == "matmul" || kind == "matmul-gelu") && n.size() == 3) {
    return MatMulExample{
        .rows = n[0],
        .depth = n[1],
        .columns = n[2],
        .right_transposed = true,
        .symbolic_rows = options.dynamic,
        .types = types,
        .activation = kind == "matmul" || options.weights == "integer" ? Activation::None : Activation::Gelu}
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
  // A CPU's clock depends on how many bits change, so every bit should.
  std::minstd_rand engine;
  std::uniform_real_distribution<float> numbers(-0.5F, 0.5F);
  if (dtype == DType::Float32)
    std::generate_n(tensor.data_as<float>(), tensor.size(), [&] { return numbers(engine); });
  return tensor;
}

/// One schedule, compiled.
class Contender {
 public:
  Contender(const Example& example, const Schedule& schedule, std::vector<NDArray> tensors, KnownInputs known,
            const Target& target, bool cold)
      : schedule_(schedule), sizes_(example.sizes), tensors_(std::move(tensors)) {
    Kernel kernel = example.kernel;
    const auto start = Clock::now();
    if (NDArray packed = apply_schedule(kernel, schedule, known, target)[kWeightSlot])
      tensors_[kWeightSlot] = packed;
    const Kernel* const kernels[] = {&kernel};
    library_ = std::make_unique<KernelLibrary>(generate_library(kernels, target), 1);
    compiling_ = seconds_since(start);
    weights_ = {tensors_[kWeightSlot]};
    while (cold && weights_.size() * weights_[0].bytes() < kColdBytes)
      weights_.push_back(weights_[0].clone());
  }

  /// Each call takes the next of the weights' copies.
  void take_turn(KernelHost& host) {
    std::vector<void*> buffers;
    for (const NDArray& tensor : tensors_) buffers.push_back(tensor.data());
    for (const auto begin = Clock::now(); seconds_since(begin) < kTurnSeconds;) {
      const int repeats = least_ < 2e-6 ? 200 : least_ < 5e-5 ? 10 : 1;
      const double start = busy_seconds(host.threads);
      for (int i = 0; i < repeats; ++i) {
        buffers[kWeightSlot] = weights_[calls_++ % weights_.size()].data();
        if (library_->table()[0](buffers.data(), sizes_.data(), &host) != kKernelOk)
          fail("the kernel failed");
      }
      least_ = std::min(least_, (busy_seconds(host.threads) - start) / repeats);
    }
  }

  void report(const std::string& shape, double seconds_at_peak) const {
    fmt::print("{:24} {:9.2f} us {:4.0f}% {:5.1f} GB/s {:4.0f} ms  {}\n", shape, least_ * 1e6,
               100 * seconds_at_peak / least_, static_cast<double>(weights_[0].bytes()) / least_ / 1e9,
               compiling_ * 1e3, to_string(schedule_));
  }

 private:
  Schedule schedule_;
  std::vector<int64_t> sizes_;
  std::vector<NDArray> tensors_;
  std::vector<NDArray> weights_;
  std::unique_ptr<KernelLibrary> library_;
  size_t calls_ = 0;
  double compiling_;
  double least_ = 1e9;
};

void run_shape(const std::string& shape, const BenchmarkOptions& options, const Target& target, double peak) {
  const Example example = parse_shape(shape, options);
  std::vector<NDArray> given;
  for (const Buffer& buffer : example.kernel.buffers) {
    given.push_back(filled(buffer.dtype, example.shape_of(static_cast<int>(given.size()))));
  }
  std::vector<StoredWeights> known(example.kernel.input_count);
  if (options.weights != "run-time") known[kWeightSlot] = given[kWeightSlot];
  const bool rounds = options.weights == "bf16" || options.weights == "int8";
  std::vector<Schedule> schedules =
      candidate_schedules(example.kernel, known, catalog_for(target),
                          {.weights = rounds ? options.weights : "float32", .rounds_operands = options.bf16});
  if (!options.candidates) schedules.resize(1);
  Dim operations = cost_of(example.kernel).operations;
  for (size_t i = 0; i < example.sizes.size(); ++i) {
    operations = substitute(operations, example.kernel.sizes[i], example.sizes[i]);
  }

  if (options.assembly) {
    Kernel kernel = example.kernel;
    apply_schedule(kernel, schedules.back(), known, target);
    const Kernel* const kernels[] = {&kernel};
    return fmt::print("{}", generate_listing(kernels, target, Listing::Assembly));
  }

  std::vector<Contender> contenders;
  for (const Schedule& schedule : schedules)
    contenders.emplace_back(example, schedule, given, known, target, options.cold);
  KernelHost host(options.threads, {});
  for (const auto start = Clock::now(); seconds_since(start) < options.seconds * double(contenders.size());) {
    for (Contender& contender : contenders) contender.take_turn(host);
  }
  for (const Contender& contender : contenders)
    contender.report(shape, double(estimate(operations)) / (peak * options.threads));
}

}  // namespace

void run_benchmark(const BenchmarkOptions& options) {
  const Target target = Target::named(options.target);
  const double peak = measure_peak(target.lanes);
  fmt::print(
      "{}: one core's peak is {:.1f} GFLOP/s. Columns: time, share of the peak, weights read, compile "
      "time.\n",
      target.name, peak / 1e9);
  for (const std::string& shape : options.shapes) run_shape(shape, options, target, peak);
}

}  // namespace relay::compiler
