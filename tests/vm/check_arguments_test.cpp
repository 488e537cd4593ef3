#include "vm/check_arguments.h"

#include "runtime/reference.h"
#include "tests/vm/test_program.h"

namespace relay::testing {
namespace {

std::string check(const std::vector<TypeId>& types, const std::vector<ObjectRef>& arguments) {
  TestProgram program;
  const Signature signature = program.define("main", types, kInt, 0, [](Assembler&) {}).signature;
  return error_of([&] { check_arguments(program.types, signature, "@main", arguments); });
}

TEST(Arguments, AreCounted) {
  EXPECT_EQ(check({kInt, kMatrix}, {int32(1)}),
            "@main takes 2 inputs, but got 1\n  its signature is (%a: int32, %b: Tensor[(2, ?), float32]) -> "
            "int32");
}

TEST(Arguments, MustHaveTheElementTypeRankAndFixedSizes) {
  EXPECT_EQ(check({kMatrix}, {floats({2, 0}, {})}), "no error");
  EXPECT_EQ(check({kMatrix}, {floats({1, 2}, {1, 2})}),
            "@main expects %a to be Tensor[(2, ?), float32], but it is Tensor[(1, 2), float32]");
  EXPECT_THAT(check({kMatrix}, {floats({1, 2})}), HasSubstr("but it is Tensor[(2,), float32]"));
  EXPECT_THAT(check({kInt}, {NDArray::zeros(DType::Int64, {})}), HasSubstr("to be int32, but it is int64"));
  EXPECT_THAT(check({kInt}, {nullptr}), HasSubstr("but it is null"));
}

TEST(Arguments, MustAgreeOnANamedDimension) {
  EXPECT_EQ(check({kVector, kVector}, {floats({1}), floats({1, 2})}), "no error");
  EXPECT_EQ(check({kNamedVector, kNamedVector}, {floats({1}), floats({1, 2})}),
            "@main expects one size for the dimension n, but it is 1 in %a and 2 in %b");
}

TEST(Arguments, AreCheckedToTheEndOfALongList) {
  ObjectRef list = ADT::make(kCons, {floats({1}), ADT::make(kNil, {})});
  const NDArray one = int32(1);
  for (int i = 0; i < 300'000; ++i) list = ADT::make(kCons, {one, list});
  EXPECT_EQ(check({kList}, {list}),
            "@main expects %a to be List, but it holds Tensor[(1,), float32] in place of int32");
}

TEST(Arguments, MustBeOfTheRightKind) {
  EXPECT_THAT(check({kPair}, {ADT::tuple({floats({})})}), HasSubstr("but it is a tuple of 1 field"));
  EXPECT_THAT(check({kList}, {ADT::make(7, {})}), HasSubstr("but it is a constructor value of 0 fields"));
  EXPECT_THAT(check({kFunction}, {int32(1)}), HasSubstr("to be fn(int32) -> int32, but it is int32"));
  EXPECT_THAT(check({kCell}, {make_object<Reference>(floats({}))}), HasSubstr("in place of int32"));
}

}  // namespace
}  // namespace relay::testing
