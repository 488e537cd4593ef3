#include "compiler/ir/expand.h"
#include <gtest/gtest.h>
#include "compiler/ir/core.h"
#include "tests/listing/listing.h"

namespace relay::compiler::test {
namespace {

struct LastCall {
  std::vector<TensorType> inputs;
  Expansion expansion;
};

LastCall expand_last_call(const std::string& text) {
  const Function function = typed_module(text).functions.at(0);
  const Binding& binding = function.body.bindings.back();
  const node::OpCall& call = std::get<node::OpCall>(binding.node);
  std::vector<TensorType> inputs;
  for (const Value arg : binding.args) inputs.push_back(*function.type_of(arg).as<TensorType>());
  return {inputs, expand(*call.op, inputs, call.attrs)};
}

/// The rule for the elements of the program's last operator, as the description of a kernel.
std::string rule_of(const std::string& text) {
  const auto [inputs, expansion] = expand_last_call(text);
  Kernel kernel = {.input_count = static_cast<int>(inputs.size()),
                   .body = MapKernel{expansion.loops, expansion.element}};
  for (const TensorType& input : inputs)
    kernel.buffers.push_back({.dtype = input.dtype, .shape = input.shape});
  const TensorType& result = *expansion.type.as<TensorType>();
  kernel.buffers.push_back({.dtype = result.dtype, .shape = result.shape});
  kernel.sizes = free_symbols(kernel);
  return "\n" + describe(kernel);
}

TEST(Expansion, BroadcastsAnElementwiseOperator) {
  EXPECT_EQ(rule_of("def @main(%x: Tensor[(2, 1), float32], %y: Tensor[(3), float32]) { %x - %y }"), R"(
in b0: float32[2, 1]
in b1: float32[3]
out b2: float32[2, 3]
map i0 < 2, i1 < 3
t0 = b0(i0, 0)
t1 = b1(i1)
t2 = subtract(t0, t1)
store t2
)");
}

TEST(Expansion, PermutesTheIndicesOfATranspose) {
  EXPECT_EQ(rule_of("def @main(%x: Tensor[(2, 3, 4), int8]) { transpose(%x, axes=[2, 0, 1]) }"), R"(
in b0: int8[2, 3, 4]
out b1: int8[4, 2, 3]
map i0 < 4, i1 < 2, i2 < 3
t0 = b0(i1, i2, i0)
store t0
)");
}

TEST(Expansion, ReducesOverAnUnknownLength) {
  EXPECT_EQ(rule_of("def @main(%x: Tensor[(2, n), int32]) { sum(%x, axis=[1], keepdims=True) }"), R"(
in b0: int32[2, n0]
out b1: int32[2, 1]
map i0 < 2, i1 < 1
t0 = b0(i0, i2)
t1 = reduce<sum, i2>(n0, t0)
store t1
)");
}

TEST(Expansion, RequiresOnlyWhatTheTypesDoNotProve) {
  const auto requirements = [](const std::string& x, const std::string& y) {
    const std::string text =
        "def @main(%x: Tensor[(" + x + "), int8], %y: Tensor[(" + y + "), int8]) { %x + %y }";
    return expand_last_call(text).expansion.requirements.size();
  };
  EXPECT_EQ(requirements("n", "1"), 0);
  EXPECT_EQ(requirements("n", "m"), 1);
}

TEST(Expansion, KnowsWhenTheResultIsAViewOfAnInput) {
  const auto viewed = [](const Shape& shape) {
    const TensorType inputs[] = {{DType::Int8, shape}};
    return expand(op_of(CoreOp::Transpose), inputs, {{"axes", core::Axes{1, 0}}}).viewed_input(inputs);
  };
  EXPECT_EQ(viewed({1, 3}), 0);
  EXPECT_EQ(viewed({2, 3}), std::nullopt);
}

TEST(Expansion, GivesAKernelForAnOperatorThatIsALoopNest) {
  const Expansion expansion =
      expand_last_call("def @main(%x: Tensor[(1, 5, 1), float32]) { prim.scan(%x, kind=\"sum\") }").expansion;
  EXPECT_FALSE(expansion.tensor);
  EXPECT_TRUE(std::holds_alternative<LoopNest>(expansion.kernel.value().body));
}

}  // namespace
}  // namespace relay::compiler::test
