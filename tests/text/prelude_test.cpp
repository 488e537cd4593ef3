#include "tests/text/programs.h"

namespace relay::compiler {
namespace {

TEST(Prelude, CombinesFunctions) {
  EXPECT_EQ(eval(R"(
    let %twice = fn(%v) { %v * 2 };
    (@id(1), @compose(%twice, fn(%v) { %v + 1 })(3), @flip(subtract)(1, 10), @iterate(%twice, 10)(1))
  )"),
            "(1, 8, 9, 1024)");
}

TEST(Prelude, FoldsInTheStatedDirection) {
  EXPECT_EQ(eval(R"(
    let %xs = Cons(1, Cons(2, Cons(3, Nil)));
    (@foldl(subtract, 0, %xs), @foldr(subtract, 0, %xs), @foldr1(subtract, %xs), @foldr(Cons, Nil, %xs))
  )"),
            "(-6, 2, 2, Cons(1, Cons(2, Cons(3, Nil))))");
}

TEST(Prelude, SaysWhatWasWrong) {
  EXPECT_THAT(run_error("def @main() -> int32 { @hd(Nil) }"), HasSubstr("the list is empty"));
  EXPECT_THAT(run_error("def @main() { @nth(Cons(1, Nil), -1) }"), HasSubstr("outside the list"));
}

TEST(Prelude, YieldsToTheTextButDoesNotCallIt) {
  EXPECT_EQ(run(R"(
    type List[T] { Nil, Cons(T, List[T]) }
    def @rev(%x: int32) { 0 - %x }
    def @main() { (@rev(1), @concat(Cons(1, Cons(2, Nil)), Cons(3, Nil))) }
  )"),
            "(-1, Cons(1, Cons(2, Cons(3, Nil))))");
  EXPECT_THAT(compile_error("type List[T] { Empty } def @main() { @length(Empty) }"),
              HasSubstr("need List to have the constructor"));
}

TEST(Prelude, CostsNothingUnused) {
  const Module module = typed(R"(
    type List[A] { Cons(A, List[A]), Nil, }
    type tensor_int8_t { tensor_nil_int8, }
    def @tensor_array_int8(%n: int32) -> List[tensor_int8_t[]] { Nil }
    def @hd[A](%xs: List[A]) -> A { match? (%xs) { Cons(%x: A, _) => %x, } }
    def @main() { 1 }
  )");
  EXPECT_EQ(module.functions.size(), 1);
  EXPECT_TRUE(module.types.empty());
}

TEST(TensorArrays, MoveRows) {
  const std::string start = R"(
    let %x = reshape(arange(0, 6, 1, dtype="int32"), newshape=[3, 2]);
    let %rows = @tensor_array_unstack_tensor2_int32(%x);
    let %two_one = arange(2, 0, -1, dtype="int32");
  )";
  EXPECT_EQ(eval(start + "(@tensor_array_stack_int32(%rows), @tensor_array_concat_int32(%rows))"),
            "(tensor2_int32([0 1 2 3 4 5]), tensor1_int32([0 1 2 3 4 5]))");
  EXPECT_EQ(eval(start + "@tensor_array_gather_int32(%rows, %two_one)"), "tensor2_int32([4 5 2 3])");
  EXPECT_EQ(eval(start + "@tensor_array_scatter_int32(@tensor_array_int32(3), %two_one, %rows)"),
            "Cons(tensor_nil_int32, Cons(tensor1_int32([2 3]), Cons(tensor1_int32([0 1]), Nil)))");
  EXPECT_EQ(eval(start + "@tensor_array_split_int32(@tensor_array_int32(3), tensor2_int32(%x), %two_one)"),
            "Cons(tensor2_int32([0 1 2 3]), Cons(tensor2_int32([4 5]), Cons(tensor_nil_int32, Nil)))");
}

TEST(TensorArrays, ExistForEveryElementType) {
  for (int i = 0; i < kDTypeCount; ++i) {
    EXPECT_EQ(result_type(fmt::format("def @main(%x: Tensor[(1, 2, 3, 4, 5, 6), {0}]) {{"
                                      "  @tensor_array_unstack_tensor6_{0}(%x) }}",
                                      to_string(static_cast<DType>(i)))),
              fmt::format("List[tensor_{}_t[]]", to_string(static_cast<DType>(i))));
  }
}

}  // namespace
}  // namespace relay::compiler
