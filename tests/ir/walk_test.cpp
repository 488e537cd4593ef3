#include <gtest/gtest.h>

#include <map>

#include "compiler/ir/walk.h"
#include "tests/listing/listing.h"

namespace relay::compiler::test {
namespace {

/// The value's name and a space, or nothing if the text gave it no name.
std::string written_name(const Function& function, Value value) {
  return value && !function.values[value.id].name.empty() ? function.values[value.id].name + " " : "";
}

constexpr const char* kNested = R"(
  def @main(%c: bool, %x: float32) {
    let %first = exp(%x);
    let %branch = if (%c) {
      let %closure = fn() { let %innermost = %first * %first; %innermost };
      let %then = %closure();
      %then
    } else {
      let %otherwise = log(%x);
      %otherwise
    };
    let %last = -%branch;
    %last
  }
)";

TEST(Walk, VisitsEachBindingBeforeThoseInsideIt) {
  const Function function = typed_module(kNested).functions.at(0);
  std::string order;
  for_each_binding(function.body,
                   [&](const Binding& binding) { order += written_name(function, binding.result); });
  EXPECT_EQ(order, "first branch closure innermost then otherwise last ");
}

TEST(Walk, VisitsOnlyTheBlocksDirectlyInsideABinding) {
  const Function function = typed_module(kNested).functions.at(0);
  std::string results;
  for (const Binding& binding : function.body.bindings)
    for_each_block(binding, [&](const Block& block) { results += written_name(function, block.result); });
  EXPECT_EQ(results, "then otherwise ");
}

TEST(Walk, CountsArgumentsAndResultsAsUses) {
  const Function function = typed_module(kNested).functions.at(0);
  const std::vector<int> uses = count_uses(function);
  std::map<std::string, int> by_name;
  for (size_t id = 0; id < uses.size(); ++id) by_name[function.values[id].name] += uses[id];
  EXPECT_EQ(by_name["x"], 2);
  EXPECT_EQ(by_name["first"], 2);
  EXPECT_EQ(by_name["innermost"], 1);
  EXPECT_EQ(by_name["last"], 1);
}

TEST(Walk, FindsTheVariablesOfAPatternInOrder) {
  const Function function = typed_module(R"(
    def @main(%list: List[(int32, int32)]) {
      match? (%list) { Cons((%a, _), Cons((_, %b), %rest)) => %a + %b }
    }
  )")
                                .functions.at(0);
  std::string variables;
  for_each_variable(function.body.bindings.back().as<node::Match>()->clauses.at(0).pattern,
                    [&](Value variable) { variables += written_name(function, variable); });
  EXPECT_EQ(variables, "a b rest ");
}

TEST(Walk, TellsWhichSymbolsABindingDefinesAndUses) {
  const Function function = typed_module(R"(
    def @main(%x: Tensor[(n, m), float32], %unused: Tensor[(k), float32]) { sum(%x, axis=[1]) }
  )")
                                .functions.at(0);
  Shape defined;
  Shape used;
  for (const Binding& binding : function.body.bindings) {
    if (const Dim* symbol = defined_symbol(binding)) defined.push_back(*symbol);
    if (as_op(binding, CoreOp::Reduce) != nullptr) collect_used_symbols(function, binding, used);
  }
  EXPECT_EQ(to_string(defined), "(n, m, k)");
  EXPECT_EQ(to_string(used), "(n, m)");
}

}  // namespace
}  // namespace relay::compiler::test
