#include "tests/passes/after.h"

#include "compiler/passes/dead_code.h"

namespace relay::compiler::test {

Module with_weights(const std::string& text, const NamedTensors& weights) {
  Module module = typed_module(text);
  if (!weights.empty()) {
    EXPECT_TRUE(bind_parameters(module, module.find_function("main").value(), weights).empty());
  }
  eliminate_dead_code(module);
  return module;
}

std::string after(const Pass& pass, const std::string& text, const NamedTensors& weights) {
  Module module = with_weights(text, weights);
  pass(module);
  eliminate_dead_code(module);
  return listing_of(module);
}

testing::AssertionResult leaves_alone(const Pass& pass, const std::string& text,
                                      const NamedTensors& weights) {
  const std::string before = listing_of(with_weights(text, weights));
  const std::string result = after(pass, text, weights);
  if (result == before) return testing::AssertionSuccess();
  return testing::AssertionFailure() << before << "became" << result;
}

}  // namespace relay::compiler::test
