#include "compiler/passes/partial_eval.h"

#include <gtest/gtest.h>

#include <map>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "tests/programs/run_everywhere.h"

namespace relay::compiler {
namespace {

Function evaluated_main(const TestProgram& program) {
  Module module = load_with_weights(program);
  partial_evaluate(module);
  eliminate_dead_code(module);
  return module.functions[module.find_function("main").value()];
}

/// The operators and control that are left in @main, in order. Constants, sizes and tuples are not shown, but
/// an operator has a * for each constant that it reads.
std::string left_of(const TestProgram& program) {
  const Function main = evaluated_main(program);
  std::vector<bool> is_constant(main.values.size());
  std::string text;
  for_each_binding(main.body, [&](const Binding& binding) {
    const std::map<size_t, std::string> names = {{Node(node::Construct{}).index(), "construct"},
                                                 {Node(node::Match{}).index(), "match"},
                                                 {Node(node::If{}).index(), "if"},
                                                 {Node(node::Call{}).index(), "call"},
                                                 {Node(node::Apply{}).index(), "apply"},
                                                 {Node(node::Lambda{}).index(), "fn"},
                                                 {Node(node::RefNew{}).index(), "ref"},
                                                 {Node(node::RefRead{}).index(), "read"},
                                                 {Node(node::RefWrite{}).index(), "write"}};
    if (binding.as<node::Constant>() != nullptr) is_constant[binding.result.id] = true;
    if (names.contains(binding.node.index())) text += " " + names.at(binding.node.index());
    if (const auto* call = binding.as<node::OpCall>(); call != nullptr && call->op->name != "core.reshape") {
      text += " " + call->op->name;
      for (const Value arg : binding.args) text += is_constant[arg.id] ? "*" : "";
    }
  });
  return text.empty() ? text : text.substr(1);
}

TestInput weights(const std::string& name) { return {name, NDArray::zeros(DType::Float32, {8, 8}), true}; }

TEST(PartialEvaluation, MapsAKnownFunctionOverAKnownList) {
  EXPECT_EQ(left_of({R"(
    def @main(%a: Tensor[(4), float32], %b: Tensor[(4), float32]) {
      let %all = @map(fn(%x: Tensor[(4), float32]) { tanh(%x) }, Cons(%a, Cons(%b, Nil)));
      @foldl(fn(%x: Tensor[(4), float32], %y: Tensor[(4), float32]) { %x + %y }, %a, %all)
    })"}),
            "tanh tanh add add");
}

TEST(PartialEvaluation, FollowsReferencesAndReturnedClosures) {
  EXPECT_EQ(left_of({R"(
    def @counter(%start: int32) { let %cell = ref(%start); fn(%step: int32) { ref_write(%cell, ref_read(%cell) + %step); ref_read(%cell) } }
    def @main(%n: int32) { let %next = @counter(%n); %next(1); %next(%n) })"}),
            "add* add");
}

TEST(PartialEvaluation, KeepsAWriteThatUnknownCodeMaySee) {
  EXPECT_EQ(left_of({"def @main(%f: fn(ref(int32)) -> ()) { let %r = ref(1); ref_write(%r, 2); %f(%r); "
                     "ref_read(%r) }"}),
            "ref write apply read");
}

const std::string kFib =
    "def @fib(%n: int32) -> int32 { if (%n < 2) { %n } else { @fib(%n - 1) + @fib(%n - 2) } }";

TEST(PartialEvaluation, RunsAShortRecursionAndLeavesALongOne) {
  EXPECT_EQ(left_of({kFib + "def @main() { @fib(8) }"}), "");
  EXPECT_EQ(run_everywhere(kFib + "def @main() { @fib(8) }"), "21");
  EXPECT_EQ(left_of({kFib + "def @main() { @fib(30) }"}), "call");
  EXPECT_EQ(left_of({"def @spin(%n: int32) -> int32 { @spin(%n + 1) } def @main() { @spin(0) }"}), "call");
}

TEST(PartialEvaluation, SpecialisesALoopOnItsWeightsWithoutUnrollingIt) {
  for (const char* const turns : {"%n", "20", "100000000"}) {
    EXPECT_EQ(left_of({fmt::format(R"(
      def @steps(%left: int32, %h: Tensor[(1, k), float32], %w: Tensor[(k, k), float32]) -> Tensor[(1, k), float32] {{
        if (%left > 0) {{ @steps(%left - 1, tanh(nn.dense(%h, %w, units=None)), %w) }} else {{ %h }}
      }}
      def @main(%n: int32, %h: Tensor[(1, 8), float32], %w: Tensor[(8, 8), float32]) {{ @steps({}, %h, %w) }})",
                                   turns),
                       {weights("w")}}),
              "fn greater* if subtract* core.matmul* tanh apply apply");
  }
}

TEST(PartialEvaluation, SpecialisesMutualRecursion) {
  EXPECT_EQ(left_of({R"(
    def @ping(%n: int32, %x: Tensor[(8, 8), float32], %w: Tensor[(8, 8), float32]) -> Tensor[(8, 8), float32] {
      if (%n > 0) { @pong(%w, %x * %w, %n) } else { %x }
    }
    def @pong(%w: Tensor[(8, 8), float32], %x: Tensor[(8, 8), float32], %n: int32) -> Tensor[(8, 8), float32] { @ping(%n - 1, %x + %w, %w) }
    def @main(%n: int32, %x: Tensor[(8, 8), float32], %w: Tensor[(8, 8), float32]) { @ping(%n, %x, %w) })",
                     {weights("w")}}),
            "fn greater* if multiply* fn subtract* add* apply apply apply");
}

TEST(PartialEvaluation, InlinesAClosureIntoTheLoopThatItIsPassedTo) {
  EXPECT_EQ(left_of({R"(
    def @main(%list: List[Tensor[(8, 8), float32]], %w: Tensor[(8, 8), float32]) {
      @map(fn(%x: Tensor[(8, 8), float32]) { %x * %w }, %list)
    })",
                     {weights("w")}}),
            "fn match construct multiply* apply construct apply");
}

TEST(PartialEvaluation, DoesNotLetCodeDoubleAtEveryLevel) {
  std::string functions = "def @f0(%x: float32) { tanh(%x) }";
  std::string closures = "let %f0 = fn(%x: float32) { tanh(%x) };";
  for (int i = 1; i <= 40; ++i) {
    functions += fmt::format("def @f{0}(%x: float32) {{ @f{1}(@f{1}(%x)) }}", i, i - 1);
    closures += fmt::format("let %f{0} = fn(%x: float32) {{ %f{1}(%f{1}(%x)) }};", i, i - 1);
  }
  EXPECT_LT(left_of({functions + "def @main(%x: float32) { @f40(%x) }"}).size(), 1000);
  EXPECT_LT(left_of({"def @main(%x: float32) { " + closures + "%f40(%x) }"}).size(), 10'000);
}

TEST(PartialEvaluation, TakesALongChainOfCallsAndALongList) {
  std::string chain = "def @f0(%x: int32) -> int32 { %x }";
  std::string list = "let %l0: List[int32] = Nil;";
  for (int i = 1; i <= 1500; ++i) {
    chain += fmt::format("def @f{}(%x: int32) -> int32 {{ @f{}(%x) }}", i, i - 1);
    list += fmt::format("let %l{} = Cons(%x, %l{});", i, i - 1);
  }
  EXPECT_EQ(left_of({chain + "def @main(%x: int32) { @f1500(%x) }"}), "call");
  EXPECT_EQ(run_everywhere("def @main(%x: int32) { " + list + "@sum(%l1500) }", {int32(2)}), "3000");
}

}  // namespace
}  // namespace relay::compiler
