#include "tests/kernels/contraction_check.h"

#include <gtest/gtest.h>

#include <cmath>

#include "runtime/float16.h"

namespace relay::compiler {
namespace {

constexpr int kWeightSlot = 1;
/// As a share of the largest expected value.
constexpr double kTolerance = 1e-5;
constexpr double kFloat64Tolerance = 1e-13;

template <typename T>
Numbers widen(const NDArray& tensor) {
  return Numbers(tensor.data_as<T>(), tensor.data_as<T>() + tensor.size());
}

Numbers to_numbers(const NDArray& tensor) {
  switch (tensor.dtype()) {
    case DType::Int8: return widen<int8_t>(tensor);
    case DType::UInt8: return widen<uint8_t>(tensor);
    case DType::Int16: return widen<int16_t>(tensor);
    case DType::Int32: return widen<int32_t>(tensor);
    case DType::Float64: return widen<double>(tensor);
    default: return widen<float>(tensor);
  }
}

/// What rounding may do to each sum in float32: a few units in the last place of its terms' magnitudes, and
/// half the least subnormal for each of at most 256 terms.
Numbers rounding_errors(const Reference& reference, std::vector<Numbers> inputs) {
  for (Numbers& input : inputs) {
    for (double& element : input) element = std::abs(element);
  }
  Numbers errors = reference(inputs);
  for (double& error : errors) error = error * 0x1p-21 + 0x1p-142;
  return errors;
}

}  // namespace

double activate(double sum, Activation activation) {
  if (activation == Activation::Relu) return std::max(sum, 0.0);
  return activation == Activation::Gelu ? sum / 2 * (std::erf(sum / std::sqrt(2.0)) + 1) : sum;
}

std::pair<StoredWeights, NDArray> random_float16(const std::vector<int64_t>& shape) {
  Dice dice;
  const NDArray halves = random_tensor(DType::Float16, shape, dice.engine);
  const NDArray values = NDArray::empty(DType::Float32, shape);
  for (int64_t i = 0; i < halves.size(); ++i)
    values.data_as<float>()[i] = from_float16(halves.data_as<uint16_t>()[i]);
  return {halves, values};
}

std::vector<Target> runnable_targets() {
  std::vector<Target> targets;
  for (const char* name : {"x86-64", "x86-64-v3", "x86-64-v3+vnni", "x86-64-v4", "x86-64-v4+vnni",
                           "x86-64-v4+vnni+amx", "aarch64", "aarch64+dotprod", "aarch64+i8mm"}) {
    if (Target::named(name).runs_on_host()) targets.push_back(Target::named(name));
  }
  return targets;
}

ContractionTypes random_integer_types(Dice& dice) {
  const auto types = {DType::Int8, DType::UInt8, DType::Int16};
  return {dice.pick(types), dice.pick(types), DType::Int32};
}

ContractionCheck::ContractionCheck(const Example& example, const Target& target, Dice& dice, Options options)
    : dice_(dice), options_(std::move(options)) {
  Kernel kernel = example.kernel;
  std::vector<StoredWeights> known(kernel.input_count);
  if (options_.narrow_weights) {
    std::tie(known[kWeightSlot], weights_) = options_.narrow_weights(example.shape_of(kWeightSlot));
  } else if (options_.constant_weights) {
    known[kWeightSlot] = weights_ = make_inputs(example)[kWeightSlot];
  }
  Catalog catalog = catalog_for(target);
  if (options_.micro_kernel)
    catalog.micro_kernels.insert(catalog.micro_kernels.begin(), *options_.micro_kernel);
  std::vector<Schedule> candidates = candidate_schedules(kernel, known, catalog, options_.schedule);
  std::erase_if(candidates, [&](const Schedule& candidate) {
    return options_.micro_kernel &&
           to_string(candidate).find(options_.micro_kernel->name) == std::string::npos;
  });
  schedule_ = candidates.at(0);
  if (options_.adjust) options_.adjust(schedule_);
  packed_ = apply_schedule(kernel, schedule_, known, target)[kWeightSlot];
  compiled_ = std::make_unique<CompiledKernel>(std::move(kernel), target);
}

std::vector<NDArray> ContractionCheck::make_inputs(const Example& example) const {
  std::vector<NDArray> inputs = random_inputs(example.kernel, example.sizes, dice_.engine);
  if (options_.prepare) options_.prepare(inputs);
  if (weights_) inputs[kWeightSlot] = weights_;
  return inputs;
}

void ContractionCheck::expect_agreement(const Example& example, const Reference& reference) const {
  SCOPED_TRACE(describe(example.kernel) + to_string(schedule_) + ", sizes " + format_shape(example.sizes));
  std::vector<NDArray> inputs = make_inputs(example);
  std::vector<Numbers> numbers;
  for (const NDArray& input : inputs) numbers.push_back(to_numbers(input));
  const Numbers expected = reference(numbers);
  if (packed_) inputs[kWeightSlot] = packed_;
  const NDArray alone = compiled_->run(inputs, example.sizes, 1)[0];
  const Numbers actual = to_numbers(alone);

  ASSERT_EQ(actual.size(), expected.size());
  double scale = 1;
  for (const double value : expected) scale = std::isinf(value) ? scale : std::fmax(scale, std::abs(value));
  const double tolerance = alone.dtype() == DType::Float64 ? kFloat64Tolerance * scale
                           : is_float(alone.dtype())       ? kTolerance * scale
                                                           : 0;
  const Numbers tolerances =
      options_.is_strict ? rounding_errors(reference, numbers) : Numbers(actual.size(), tolerance);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::isnan(expected[i])   ? std::isnan(actual[i])
        : std::isinf(expected[i]) ? actual[i] == expected[i]
                                  : std::abs(actual[i] - expected[i]) <= tolerances[i])
      continue;
    FAIL() << "element " << i << " is " << actual[i] << ", not " << expected[i];
  }
  const NDArray shared = compiled_->run(inputs, example.sizes, 3)[0];
  EXPECT_TRUE(alone.size() == 0 || std::memcmp(alone.data(), shared.data(), alone.bytes()) == 0)
      << "threads change the result";
}

std::function<void(Schedule&)> small_blocks(Dice& dice) {
  return [&dice](Schedule& schedule) {
    if (auto* attention = std::get_if<AttentionSchedule>(&schedule)) {
      attention->panel_block = dice.between(1, 3);
      attention->position_block = dice.between(1, 30);
    } else if (auto* product = std::get_if<ProductSchedule>(&schedule)) {
      product->row_block = dice.between(1, product->tile.micro_kernel.unit ? 100 : 30);
      product->panel_block = dice.between(1, 3);
      product->rows_outermost = dice.one_in(3) && (product->packing || !product->tile.micro_kernel.unit);
      int unit = product->packing ? std::max(product->packing->encoding.group_depth, 4) : 4;
      if (const auto& matrix_unit = product->tile.micro_kernel.unit) unit = matrix_unit->steps;
      product->depth_block = unit * dice.pick({0, 1, 5});
    }
  };
}

}  // namespace relay::compiler
