#include "compiler/ir/rewriter.h"
#include <gtest/gtest.h>
#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "tests/listing/listing.h"

namespace relay::compiler::test {
namespace {

template <typename Pass>
std::string rewritten_by(const std::string& text) {
  Module module = typed_module(text);
  Builder builder(module);
  Function rewritten = Pass(module.functions.at(0), builder).rewrite_function();
  module.functions[0] = std::move(rewritten);
  return listing_of(module);
}

/// Replaces each call of `exp` by one of `log`.
class ExpToLog : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto* call = binding.as<node::OpCall>();
    return call != nullptr && call->op == find_op("exp") ? b.call("log", args) : copy(binding, args);
  }
};

/// The listing of a function that passes the text's function the arguments that `make_arguments` builds.
std::string inlined(const std::string& text, const std::function<Values(Builder&)>& make_arguments) {
  Module module = typed_module(text);
  Builder builder(module);
  const Value result = Rewriter(module.functions.at(0), builder).rewrite_body(make_arguments(builder));
  Function caller = builder.finish("caller", result);
  module.functions = {std::move(caller)};
  return listing_of(module);
}

TEST(Rewriter, CopiesAFunctionUnchanged) {
  const std::string text = R"(
    def @main(%x: Tensor[(n), float32], %y: Tensor[(?), float32], %list: List[int32], %cell: ref(int32)) {
      let %count = fn(%rest: List[int32]) -> int32 {
        match (%rest) { Cons(_, %tail) => %count(%tail) + 1, Nil => ref_read(%cell) }
      };
      ref_write(%cell, %count(%list));
      (%x + %y, Cons(1, %list))
    }
  )";
  EXPECT_EQ(rewritten_by<Rewriter>(text), listing_of(typed_module(text)));
}

TEST(Rewriter, ReplacesABindingInEveryBlock) {
  EXPECT_EQ(rewritten_by<ExpToLog>(R"(
    def @main(%c: bool, %x: float32) {
      let %later = fn() { exp(%x) };
      if (%c) { -exp(%x) } else { %later() }
    }
  )"),
            R"(
def @main(%c: bool, %x: float32) -> float32 {
  let %later = fn() -> float32 {
    let %0: float32 = log(%x);
    %0
  };
  let %1: float32 = if (%c) {
    let %2: float32 = log(%x);
    let %3: float32 = negative(%2);
    %3
  } else {
    let %4: float32 = %later();
    %4
  };
  %1
}
)");
}

TEST(Rewriter, DerivesSizesAnewAndDropsTheChecksThatTheyProve) {
  const auto arguments = [](Builder& b) -> Values {
    return {b.parameter(TensorType{DType::Float32, {3}}, "a"),
            b.parameter(TensorType{DType::Float32, {1}}, "b")};
  };
  EXPECT_EQ(inlined("def @main(%x: Tensor[(?), float32], %y: Tensor[(?), float32]) { %x + %y }", arguments),
            R"(
def @caller(%a: Tensor[(3), float32], %b: Tensor[(1), float32], exported=False) -> Tensor[(3), float32] {
  let %0: Tensor[(3), float32] = add(%a, %b);
  %0
}
)");
}

TEST(Rewriter, KeepsOnlyTheSideThatAConstantConditionTakes) {
  const auto arguments = [](Builder& b) -> Values {
    return {b.integer(DType::Bool, 0), b.parameter(TensorType{DType::Float32, {}}, "a")};
  };
  EXPECT_EQ(inlined("def @main(%c: bool, %x: float32) { if (%c) { exp(%x) } else { log(%x) } }", arguments),
            R"(
def @caller(%a: float32, exported=False) -> float32 {
  let %0: float32 = log(%a);
  %0
}
)");
}

}  // namespace
}  // namespace relay::compiler::test
