#include "compiler/ir/builder.h"
#include <gmock/gmock.h>
#include "compiler/ir/core.h"
#include "tests/listing/listing.h"
#include "tests/runtime/helpers.h"

namespace relay::compiler::test {
namespace {

class Building : public testing::Test {
 protected:
  Value input(std::string name, Shape shape, DType dtype = DType::Float32) {
    return b.parameter(TensorType{dtype, std::move(shape)}, std::move(name));
  }

  std::string listing_with_result(Value result) {
    Function function = b.finish("main", result);
    function.exported = true;
    module.functions.push_back(std::move(function));
    return listing_of(module);
  }

  Module module;
  Builder b{module};
};

TEST_F(Building, NamesUnknownSizesAndChecksThatTheyBroadcast) {
  const Value x = input("x", {Dim::any()});
  const Value y = input("y", {Dim::any()});
  EXPECT_EQ(listing_with_result(b.call("add", {x, y})), R"(
def @main(%x: Tensor[(?), float32], %y: Tensor[(?), float32]) -> Tensor[(?), float32] {
  dim d0 = axis_length(%x, 0);
  dim d1 = axis_length(%y, 0);
  check(max(max(equal(d0 - d1, 0), equal(d0, 1)), equal(d1, 1)), "add cannot broadcast (", d0, ") with (", d1, ")\x0asizes must be equal or 1, but one is ", d0, " and the other ", d1);
  let %0: Tensor[(broadcast(d0, d1)), float32] = add(%x, %y);
  %0
}
)");
}

TEST_F(Building, ChecksANamedSizeWhereItStandsAgain) {
  const Dim n = Dim::size("n");
  const Value x = input("x", {n});
  const Value y = input("y", {n});
  EXPECT_EQ(listing_with_result(b.call("add", {x, y})), R"relay(
def @main(%x: Tensor[(n), float32], %y: Tensor[(n), float32]) -> Tensor[(n), float32] {
  dim d0 = axis_length(%y, 0);
  check(equal(n - d0, 0), "%y must have shape (", n, "), but has (", d0, ")");
  let %0: Tensor[(n), float32] = core.reshape(%y, shape=[n]);
  let %1: Tensor[(n), float32] = add(%x, %0);
  %1
}
)relay");
}

TEST_F(Building, ExpandsADecomposition) {
  const Value x = input("x", {3, 4});
  const Value w = input("w", {5, 4});
  EXPECT_EQ(listing_with_result(b.call("nn.dense", {x, w})), R"(
def @main(%x: Tensor[(3, 4), float32], %w: Tensor[(5, 4), float32]) -> Tensor[(3, 5), float32] {
  let %0: Tensor[(4, 5), float32] = core.transpose(%w, axes=[1, 0]);
  let %1: Tensor[(3, 5), float32] = core.matmul(%x, %0, dtype="float32");
  %1
}
)");
}

TEST_F(Building, FoldsSmallConstantsAtOnce) {
  const Value w = b.constant(counting({3}));
  EXPECT_EQ(listing_with_result(b.call("multiply", {w, w})), R"(
def @main() -> Tensor[(3), float32] {
  let %0: Tensor[(3), float32] = [1f, 2f, 3f];
  let %1: Tensor[(3), float32] = [1f, 4f, 9f];
  %1
}
)");
}

TEST_F(Building, FollowsAShapeThroughArithmetic) {
  const Value x = input("x", {Dim::size("n"), 6});
  const Value doubled = b.call("multiply", {b.from_dims(b.shape(x)), b.integer(DType::Int64, 2)});
  EXPECT_EQ(to_string(b.known_dims(doubled).value()), "(2 * n, 12)");
  EXPECT_FALSE(b.known_integers(doubled));
}

TEST_F(Building, ReadsASizeThatComesFromData) {
  const Dim count = b.to_size(input("count", {}, DType::Int64));
  EXPECT_EQ(listing_with_result(core::iota(b, count)), R"(
def @main(%count: int64) -> Tensor[(?), int64] {
  dim d0 = size_from(%count);
  let %0: Tensor[(d0), int64] = core.iota(length=d0);
  %0
}
)");
}

TEST_F(Building, ChecksOnlyWhatItCannotProveAndOnlyOnce) {
  const Value x = input("x", {Dim::size("n")});
  const Dim n = b.shape(x)[0];
  b.require(n >= 0, "a length is never negative");
  b.require(n < 8, "{} is too long", n);
  b.require(n < 8, "{} is still too long", n);
  EXPECT_EQ(listing_with_result(x), R"(
def @main(%x: Tensor[(n), float32]) -> Tensor[(n), float32] {
  check(less(n, 8), "", n, " is too long");
  %x
}
)");
}

TEST_F(Building, GivesABranchTheSizesThatBothSidesHave) {
  const Value condition = input("c", {}, DType::Bool);
  const Value x = input("x", {2, 3});
  const Value y = input("y", {2, 4});
  Block then = b.block([&] { return x; });
  Block otherwise = b.block([&] { return y; });
  EXPECT_EQ(listing_with_result(b.branch(condition, std::move(then), std::move(otherwise))), R"(
def @main(%c: bool, %x: Tensor[(2, 3), float32], %y: Tensor[(2, 4), float32]) -> Tensor[(2, ?), float32] {
  let %0: Tensor[(2, d0), float32] = if (%c) {
    %x
  } else {
    %y
  };
  %0
}
)");
}

TEST_F(Building, ForgetsAnAssumptionAtTheEndOfItsBlock) {
  const Value x = input("x", {Dim::size("n")});
  const Dim is_short = b.shape(x)[0] < 8;
  b.block([&] {
    b.assume(is_short);
    EXPECT_EQ(b.truth_of(is_short), true);
    return x;
  });
  EXPECT_EQ(b.truth_of(is_short), std::nullopt);
}

TEST_F(Building, MakesAClosureThatCapturesAValue) {
  const Value k = input("k", {});
  const Type parameters[] = {TensorType{DType::Float32, {}}};
  const Value scale =
      b.lambda(parameters, {}, [&](Value, const Values& args) { return b.call("multiply", {args[0], k}); });
  EXPECT_EQ(listing_with_result(b.apply(scale, {k})), R"(
def @main(%k: float32) -> float32 {
  let %0 = fn(%1: float32) -> float32 {
    let %2: float32 = multiply(%1, %k);
    %2
  };
  let %3: float32 = %0(%k);
  %3
}
)");
}

TEST_F(Building, StaysUsableAfterAMistake) {
  const Value x = input("x", {2});
  const Value y = input("y", {3});
  EXPECT_THAT(relay::test::error_from([&] { b.call("add", {x, y}); }),
              testing::HasSubstr("add cannot broadcast"));
  EXPECT_EQ(listing_with_result(b.call("exp", {y})), R"(
def @main(%x: Tensor[(2), float32], %y: Tensor[(3), float32]) -> Tensor[(3), float32] {
  let %0: Tensor[(3), float32] = exp(%y);
  %0
}
)");
}

}  // namespace
}  // namespace relay::compiler::test
