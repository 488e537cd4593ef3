#include "tests/listing/listing.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/walk.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"
#include "compiler/text/tensor_literal.h"
#include "compiler/tir/scalar.h"
#include "compiler/types/infer.h"
#include "runtime/error.h"

namespace relay::compiler::test {
namespace {

constexpr int64_t kShownElements = 12;

std::string elements_text(const NDArray& tensor) {
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), kShownElements); ++i) {
    const Scalar element = read_element(tensor.data(), tensor.dtype(), i);
    text += i > 0 ? " " : "";
    text += is_float(tensor.dtype()) ? fmt::format("{}", element.number) : fmt::format("{}", element.bits);
  }
  return "[" + text + (tensor.size() > kShownElements ? " ...]" : "]");
}

/// The constants that the printer numbers, in its order.
std::vector<NDArray> numbered_constants(const Module& module) {
  std::vector<NDArray> constants;
  for (const Function& function : module.functions) {
    for_each_binding(function.body, [&](const Binding& binding) {
      const auto* constant = binding.as<node::Constant>();
      if (constant == nullptr || text::format_tensor_literal(constant->value)) return;
      const auto is_same = [&](const NDArray& other) { return other.get() == constant->value.get(); };
      if (std::ranges::none_of(constants, is_same)) constants.push_back(constant->value);
    });
  }
  return constants;
}

}  // namespace

Module typed_module(const std::string& text) { return infer_types(parse_module(text, "test.relay")); }

std::string tidied(const std::string& printed) {
  std::string text = printed.substr(printed.find('\n') + 1);
  for (size_t at = text.find(" \n"); at != std::string::npos; at = text.find(" \n", at)) text.erase(at, 1);
  return text;
}

std::string listing_of(const Module& module) {
  std::string listing = tidied(print_module(module));
  listing = listing.substr(0, listing.find("\n#[metadata]"));
  const std::vector<NDArray> constants = numbered_constants(module);
  for (size_t i = 0; i < constants.size(); ++i) {
    const std::string reference = fmt::format("meta[relay.Constant][{}]", i);
    for (size_t at = listing.find(reference); at != std::string::npos; at = listing.find(reference))
      listing.replace(at, reference.size(), elements_text(constants[i]));
  }
  return listing;
}

NDArray floats(const std::vector<int64_t>& shape, const std::vector<float>& values) {
  ensure(element_count(shape) == std::ssize(values), "a test's tensor has the wrong number of elements");
  return NDArray::copy_of(DType::Float32, shape, values.data());
}

NDArray counting(const std::vector<int64_t>& shape) {
  std::vector<float> values(element_count(shape));
  std::iota(values.begin(), values.end(), 1.0F);
  return floats(shape, values);
}

}  // namespace relay::compiler::test
