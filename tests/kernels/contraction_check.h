#pragma once

// Shared by the tests of matrix products, convolutions and attention.

#include <functional>

#include "compiler/llvm/catalog.h"
#include "compiler/schedule/scheduler.h"
#include "tests/kernels/compiled_kernel.h"
#include "tools/benchmarks/kernels/examples/examples.h"

namespace relay::compiler {

/// Seeded choices.
struct Dice {
  std::mt19937 engine;

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
};

using Numbers = std::vector<double>;
/// Plain loops from the inputs' elements to the output's.
using Reference = std::function<Numbers(const std::vector<Numbers>& inputs)>;

Reference plain_loops(const MatMulExample& e);
Reference plain_loops(const ConvolutionExample& e);
Reference plain_loops(const AttentionExample& e);

inline constexpr ContractionTypes kFloat64Types = {DType::Float64, DType::Float64, DType::Float64};

/// Each target that this CPU can run, and that has micro-kernels or registers of its own.
std::vector<Target> runnable_targets();

double activate(double sum, Activation activation);
ContractionTypes random_integer_types(Dice& dice);
/// For Options::narrow_weights.
std::pair<StoredWeights, NDArray> random_float16(const std::vector<int64_t>& shape);

/// A kernel, scheduled and compiled once, to be run at any sizes.
class ContractionCheck {
 public:
  struct Options {
    bool constant_weights = true;
    ScheduleOptions schedule;
    /// If set, the schedule is the first that uses this, in preference to any of the catalog's.
    std::optional<MicroKernel> micro_kernel;
    /// Whether each sum is held to the rounding error of its own terms, instead of that of the largest sum.
    bool is_strict = false;
    /// Alters the default schedule.
    std::function<void(Schedule&)> adjust;
    /// Alters the random inputs. Constant weights are those of the first call.
    std::function<void(std::vector<NDArray>&)> prepare;
    /// Gives constant weights of this shape in a narrow form, and the float32 values that they stand for.
    std::function<std::pair<StoredWeights, NDArray>(const std::vector<int64_t>& shape)> narrow_weights;
  };

  ContractionCheck(const Example& example, const Target& target, Dice& dice, Options options);

  template <typename Kind>
  const Kind& schedule() const {
    return std::get<Kind>(schedule_);
  }
  const NDArray& packed_weights() const { return packed_; }
  /// Expects the reference's values, and the same bits from one thread as from three. `example` may differ
  /// from the compiled one in its sizes.
  void expect_agreement(const Example& example, const Reference& reference) const;

 private:
  std::vector<NDArray> make_inputs(const Example& example) const;

  Dice& dice_;
  Options options_;
  Schedule schedule_;
  NDArray weights_;
  NDArray packed_;
  std::unique_ptr<CompiledKernel> compiled_;
};

/// Blocks so small that matrices of a test's size have several of each kind.
std::function<void(Schedule&)> small_blocks(Dice& dice);

}  // namespace relay::compiler
