#include "tools/cli/common/expect.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "runtime/adt.h"
#include "runtime/error.h"
#include "runtime/wording.h"
#include "tools/cli/common/inputs.h"
#include "vm/elements.h"
#include "vm/value_walk.h"

namespace relay {
namespace {

std::string format_index(std::span<const int64_t> shape, int64_t flat) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) index[axis] = flat % shape[axis];
  return "[" + comma_separated(index) + "]";
}

class ElementMatcher {
 public:
  ElementMatcher(const NDArray& expected, const Tolerance& tolerance) : expected_(expected) {
    double largest = 0;
    for (int64_t i = 0; i < expected.size(); ++i) {
      if (const double value = element_as_double(expected, i); std::isfinite(value))
        largest = std::max(largest, std::abs(value));
    }
    const bool half = size_of(expected.dtype()) == 2;
    relative_ = tolerance.relative.value_or(half ? 1e-2 : 1e-3);
    absolute_ = tolerance.absolute.value_or(1e-7 + (largest * (half ? 2e-3 : 5e-5)));
  }

  bool matches(const NDArray& actual, int64_t index) const {
    if (!is_float(actual.dtype())) {
      const int64_t width = size_of(actual.dtype());
      return std::memcmp(actual.data_as<char>() + (index * width),
                         expected_.data_as<char>() + (index * width), width) == 0;
    }
    const double got = element_as_double(actual, index);
    const double wanted = element_as_double(expected_, index);
    if (!std::isfinite(wanted)) return got == wanted || (std::isnan(got) && std::isnan(wanted));
    return std::abs(got - wanted) <= absolute_ + (relative_ * std::abs(wanted));
  }

 private:
  const NDArray& expected_;
  double relative_;
  double absolute_;
};

std::optional<std::string> difference(const NDArray& actual, const NDArray& expected,
                                      const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || !std::ranges::equal(actual.shape(), expected.shape())) {
    return fmt::format("it is {}, not {}", format_tensor_type(actual.dtype(), actual.shape()),
                       format_tensor_type(expected.dtype(), expected.shape()));
  }
  const ElementMatcher matcher(expected, tolerance);
  int64_t count = 0;
  int64_t worst = 0;
  double worst_gap = -1;
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (matcher.matches(actual, i)) continue;
    ++count;
    const double gap = std::abs(element_as_double(actual, i) - element_as_double(expected, i));
    if (gap <= worst_gap || std::isnan(worst_gap)) continue;
    worst = i;
    worst_gap = gap;
  }
  if (count == 0) return std::nullopt;
  const std::string values =
      fmt::format("it is {}, not {}", format_element(actual, worst), format_element(expected, worst));
  if (actual.rank() == 0) return values;
  return fmt::format("{} of {} elements differ, most at {}, where {}", count, actual.size(),
                     format_index(actual.shape(), worst), values);
}

/// The tags of a value's tuples and constructors, depth first.
std::vector<uint32_t> outline(const ObjectRef& value) {
  struct Outliner final : ValueVisitor {
    std::vector<uint32_t> tags;
    void tensor(const NDArray& /*tensor*/) override {}
    void function() override {}
    void cycle() override {}
    void open(const ObjectRef& container) override {
      if (const auto* adt = container.as<ADT>()) tags.push_back(adt->tag());
    }
  } outliner;
  walk_value(value, outliner);
  return outliner.tags;
}

/// By name if the archive has every result's name, when it may hold the inputs too. Otherwise in order.
std::vector<NamedTensor> expected_from_archive(const std::string& path,
                                               const std::vector<NamedTensor>& actual) {
  std::unordered_map<std::string, size_t> position;
  for (const NamedTensor& named : actual) position.emplace(named.name, position.size());
  const auto is_output = [&](const std::string& name) {
    return position.contains(name) || name.starts_with("output_");
  };
  std::vector<NamedTensor> outputs = read_tensors(path, is_output);
  const auto is_result = [&](const NamedTensor& named) { return position.contains(named.name); };
  if (std::ranges::count_if(outputs, is_result) == std::ssize(actual)) {
    if (outputs.size() == actual.size()) {
      std::ranges::sort(outputs, {}, [&](const NamedTensor& named) { return position.at(named.name); });
    }
    return outputs;
  }
  return outputs.empty() ? read_tensors(path) : outputs;
}

}  // namespace

void check_expected(const ObjectRef& result, const ResultOptions& options, const TypeTable& types,
                    const Signature& signature) {
  const std::string& source = options.expected;
  const std::vector<NamedTensor> actual = result_tensors(result, signature);
  std::vector<NamedTensor> expected;
  if (holds_named_tensors(source)) {
    expected = expected_from_archive(source, actual);
  } else {
    const ObjectRef value = read_value(source, types, signature.result);
    if (!value.is<NDArray>() && outline(value) != outline(result)) {
      fail("the result differs from {}\n  their constructors are not the same", source);
    }
    expected = result_tensors(value, {});
  }
  if (expected.size() != actual.size()) {
    fail("the result differs from {}\n  it has {}, not {}", source, count_of(actual.size(), "tensor"),
         expected.size());
  }

  constexpr int kMostReported = 10;
  std::string report;
  int differing = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::optional<std::string> text =
        difference(actual[i].tensor, expected[i].tensor, options.tolerance);
    if (text && ++differing <= kMostReported) report += fmt::format("\n  {}: {}", actual[i].name, *text);
  }
  if (differing > kMostReported) report += fmt::format("\n  and {} more", differing - kMostReported);
  if (differing != 0) fail("the result differs from {}{}", source, report);
}

}  // namespace relay
