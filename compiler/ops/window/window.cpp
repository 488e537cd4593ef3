#include "compiler/ops/window/window.h"

#include "compiler/ops/common.h"

namespace relay::compiler {

std::vector<int64_t> per_axis(const Attrs& attrs, std::string_view name, int count) {
  std::vector<int64_t> values = attrs.integers(name);
  if (values.size() == 1) values.assign(count, int64_t{values[0]});
  if (std::ssize(values) != count) fail_shapes("needs {} values in {}, not {}", count, name, values.size());
  expect_between(to_shape(values), 1, kMaxWindow, name);
  return values;
}

core::Window window_of(const Attrs& attrs, int count, std::string_view dilations) {
  Shape padding = attrs.dims("padding");
  expect_between(padding, -kMaxWindow, kMaxWindow, "padding");
  if (padding.size() == 1) padding = Shape(count, padding[0]);
  if (std::ssize(padding) == count) padding = joined(padding, padding);
  if (std::ssize(padding) != int64_t{2} * count) {
    fail("needs 1, {} or {} values in padding, not {}", count, 2 * count, padding.size());
  }
  return {per_axis(attrs, "strides", count), per_axis(attrs, dilations, count), part(padding, 0, count),
          part(padding, count)};
}

Shape window_places(Builder& b, const Shape& input, const Shape& kernel, const core::Window& window,
                    bool round_up) {
  expect_rank(input, static_cast<int>(kernel.size()) + 2, "data");
  expect_between(kernel, 0, kMaxWindow, "a window's size");
  Shape places;
  for (size_t i = 0; i < kernel.size(); ++i) {
    b.require(window.before[i] >= 0 && window.after[i] >= 0, "cannot pad by {} and {}", window.before,
              window.after);
    const Dim span = (kernel[i] - 1) * window.dilations[i] + 1;
    const Dim padded = input[i + 1] + window.before[i] + window.after[i];
    const int64_t stride = window.strides[i];
    places.push_back((round_up ? ceil_div(padded - span, stride) : floor_div(padded - span, stride)) + 1);
    b.require(places.back() >= 0, "cannot fit a window of {} in a padded length of {}", span, padded);
  }
  return places;
}

}  // namespace relay::compiler
