// --check-with: runs a model in float32 and as the options have it, and then with one layer lowered at a
// time.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/tir/scalar.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relayc/commands.h"
#include "vm/value_walk.h"

namespace relay {
namespace {

constexpr size_t kMostLayersShown = 10;

using Tensors = std::vector<NDArray>;

class TensorCollector : public ValueVisitor {
 public:
  void tensor(const NDArray& tensor) override { tensors.push_back(tensor); }
  void function() override {}
  void cycle() override {}
  void open(const ObjectRef& /*container*/) override {}

  Tensors tensors;
};

Tensors run_main(const Ref<Executable>& executable, const std::vector<std::string>& inputs) {
  const uint32_t main = executable->find_function("main");
  const std::vector<ObjectRef> arguments =
      read_inputs({inputs}, executable->types(), executable->function(main).signature, "@main");
  TensorCollector collector;
  walk_value(VirtualMachine(executable).call(main, arguments), collector);
  return collector.tensors;
}

double number_at(const NDArray& tensor, int64_t index) {
  const compiler::Scalar element = compiler::read_element(tensor.data(), tensor.dtype(), index);
  return is_float(tensor.dtype()) ? element.number : static_cast<double>(element.bits);
}

/// In the Euclidean norm. Infinite if the shapes differ, or if only one of two elements is finite.
double relative_error(const NDArray& got, const NDArray& expected) {
  if (!std::ranges::equal(got.shape(), expected.shape())) return HUGE_VAL;
  double difference = 0;
  double size = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double a = number_at(got, i);
    const double b = number_at(expected, i);
    if (std::isfinite(a) != std::isfinite(b)) return HUGE_VAL;
    if (!std::isfinite(a)) continue;
    difference += (a - b) * (a - b);
    size += b * b;
  }
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

double worst_error(const Tensors& got, const Tensors& expected) {
  double worst = got.size() == expected.size() ? 0 : HUGE_VAL;
  for (size_t i = 0; i < std::min(got.size(), expected.size()); ++i)
    worst = std::max(worst, relative_error(got[i], expected[i]));
  return worst;
}

/// Where the executable keeps each probe's share. Null for a layer whose result is never used.
std::vector<NDArray> shares_in(const Executable& executable, std::span<const compiler::LayerProbe> probes) {
  const std::vector<NDArray>& constants = executable.program().constants;
  std::vector<NDArray> shares;
  for (const compiler::LayerProbe& probe : probes) {
    const auto found = std::ranges::find_if(constants, [&](const NDArray& constant) {
      return constant.bytes() == probe.share.bytes() &&
             std::memcmp(constant.data(), probe.share.data(), constant.bytes()) == 0;
    });
    shares.push_back(found == constants.end() ? NDArray() : *found);
  }
  return shares;
}

void print_worst_layers(const compiler::Module& module, compiler::CompileOptions options,
                        const std::vector<std::string>& inputs) {
  std::vector<compiler::LayerProbe> probes;
  options.probes = &probes;
  const Ref<Executable> executable = Executable::from_program(compiler::compile(module, options));
  const std::vector<NDArray> shares = shares_in(*executable, probes);
  const auto set = [](const NDArray& share, float value) {
    if (share) std::fill_n(share.data_as<float>(), share.size(), value);
  };
  for (const NDArray& share : shares) set(share, 0);
  const Tensors expected = run_main(executable, inputs);

  std::vector<std::pair<double, std::string>> errors;
  for (size_t i = 0; i < shares.size(); ++i) {
    set(shares[i], 1);
    const double error = worst_error(run_main(executable, inputs), expected);
    if (error > 0) errors.emplace_back(error, probes[i].name);
    set(shares[i], 0);
  }
  if (errors.empty())
    return print(fmt::format("\nno layer with weights computes in {} on this CPU\n", options.compute));
  std::ranges::stable_sort(errors, std::greater(), [](const auto& entry) { return entry.first; });
  print(fmt::format("\n{:>10}  layer, if it alone computes in {}\n", "error", options.compute));
  for (size_t i = 0; i < std::min(errors.size(), kMostLayersShown); ++i)
    print(fmt::format("{:>10.2e}  {}\n", errors[i].first, errors[i].second));
}

}  // namespace

void check_precision(const compiler::Module& module, const BuildOptions& options) {
  compiler::CompileOptions lowered = options.compile;
  lowered.after_pass = nullptr;
  lowered.warn = nullptr;
  compiler::CompileOptions exact = lowered;
  exact.compute = exact.weights = "float32";
  const auto results_with = [&](const compiler::CompileOptions& chosen) {
    return run_main(Executable::from_program(compiler::compile(module, chosen)), options.check_with);
  };
  const Tensors expected = results_with(exact);
  const Tensors got = results_with(lowered);

  const std::vector<std::string>& names = module.functions[*module.find_function("main")].output_names;
  print(fmt::format("{:>10}  output, against float32\n", "error"));
  for (size_t i = 0; i < expected.size(); ++i) {
    print(fmt::format("{:>10.2e}  {}\n",
                      got.size() == expected.size() ? relative_error(got[i], expected[i]) : HUGE_VAL,
                      i < names.size() ? names[i] : std::to_string(i)));
  }
  if (lowered.compute != "float32") print_worst_layers(module, lowered, options.check_with);
}

}  // namespace relay
