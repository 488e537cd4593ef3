#include <gmock/gmock.h>

#include "compiler/driver/load.h"
#include "compiler/text/parse.h"
#include "tests/programs/run_everywhere.h"

namespace relay::compiler {
namespace {

using testing::HasSubstr;

std::string refusal_of(const std::string& text) {
  try {
    load_relay_text(text, "test.relay");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(LetPatterns, TakeTuplesApart) {
  EXPECT_EQ(run_everywhere(R"(
    def @main(%k: int32) {
      let (%a, (_, %b: int32), ...%rest) = (%k, (2, 3), 4.5, True);
      let (%a, %b) = (%b, %a);
      let (%first, ...) = %rest;
      let _ = %first;
      let (...%none) = ();
      (%a, %b, %rest, %first, %none)
    })",
                           {int32(1)}),
            "(3, 1, (4.5, true), 4.5, ())");
}

TEST(LetPatterns, GiveAParameterItsType) {
  EXPECT_EQ(run_everywhere("def @swap(%p) { let (%a, %b) = %p; (%b, %a) } def @main() { @swap((1, 2.5)) }"),
            "(2.5, 1)");
}

TEST(Spreads, StandForTheFieldsInAnyCall) {
  EXPECT_EQ(run_everywhere(R"(
    def @digits(%a: int32, %b: int32, %c: int32) { 100 * %a + 10 * %b + %c }
    def @main(%k: int32) {
      let %two = (%k, 2);
      let %f = fn(%x, %y) { %x - %y };
      (@digits(...%two, 3), @digits(...(), 9, ...%two), %f(...%two), maximum(...%two), Cons(...(%k, Nil)), (...%two, ...%two))
    })",
                           {int32(5)}),
            "(523, 952, 3, 5, Cons(5, Nil), (5, 2, 5, 2))");
}

TEST(Spreads, CarryAStateOfUnknownWidthThroughALoop) {
  EXPECT_EQ(run_everywhere(R"(
    def @step(%a: int32, %b: Tensor[(?), int32]) { (%a > 40, %a * 2, concatenate((%b, [7]))) }
    def @loop(%state) {
      let (%done, ...%next) = @step(...%state);
      if (%done) { %state } else { @loop(%next) }
    }
    def @main(%k: int32) { @loop((%k, [1])) })",
                           {int32(11)}),
            "(44, Tensor[(3,), int32] [1, 7, 7])");
}

TEST(MapTuple, CallsAGenericFunctionOnEachFieldInOrder) {
  EXPECT_EQ(run_everywhere(R"(
    def @main(%k: int32) {
      let %calls = ref(0);
      map_tuple(fn(%x) { ref_write(%calls, ref_read(%calls) + 1); (%x * 2, ref_read(%calls)) }, (%k, [0.5, 2]))
    })",
                           {int32(4)}),
            "((8, 1), (Tensor[(2,), float32] [1.0, 4.0], 2))");
}

TEST(NamedOutputs, AreFoundByNameOrPattern) {
  EXPECT_EQ(run_everywhere(R"(
    def @net(%k: int32, output_names=["logits", "present.0", "present.1"]) { (%k, 2, 3) }
    def @main(%k: int32) { let %out = @net(%k); (%out.logits, %out."present.1", @net(0)."present.*") })",
                           {int32(1)}),
            "(1, 3, (2, 3))");
}

TEST(Aliases, StandForTheirTypesAndNameTheUsersSizes) {
  EXPECT_EQ(run_everywhere(R"(
    type Pair[A] = (A, A);
    type Row = Tensor[(n), float32]
    type Box { Full(Pair[int32]) }
    def @main(%x: Row) -> (Pair[Row], Box) { ((%x, ones(shape=[n], dtype="float32")), Full((1, 2))) })",
                           {floats({3, 4})}),
            "((Tensor[(2,), float32] [3.0, 4.0], Tensor[(2,), float32] [1.0, 1.0]), Full((1, 2)))");
}

TEST(Constants, ServeAsValuesSizesAndAttributes) {
  EXPECT_EQ(run_everywhere(R"(
    const @width = @half * 2;
    const @half = 2;
    const @shape = [1, 4];
    const @scales = sqrt([1.0, 4, 9, 16]);
    def @main(%x: Tensor[(@width), float32]) {
      let %two = if (@half > 5) { let %own = @half; %own } else { @half };
      (reshape(%x * @scales * @half, newshape=@shape), topk(%x, k=@half - 1).1, %two)
    })",
                           {floats({1, 1, 3, 1})}),
            "(Tensor[(1, 4), float32] [[2.0, 4.0, 18.0, 8.0]], Tensor[(1,), int32] [2], 2)");
}

TEST(TensorLiterals, HaveTheTypeThatTheirElementsShow) {
  EXPECT_EQ(
      run_everywhere(
          "def @main() { ([[1, -2], [3, 4],], [1, 0.5], [1, 2i64], [True], [1, 4294967296], [0.1, 1f64]) }"),
      "(Tensor[(2, 2), int32] [[1, -2], [3, 4]], Tensor[(2,), float32] [1.0, 0.5], Tensor[(2,), int64] [1, "
      "2], "
      "Tensor[(1,), bool] [true], Tensor[(2,), int64] [1, 4294967296], Tensor[(2,), float64] [0.1, 1.0])");
}

TEST(Literals, TakeTheOtherOperandsTypeAtFullPrecision) {
  EXPECT_EQ(run_everywhere(R"(
    def @main(%x: Tensor[(2), float32]) {
      (%x * 2, 1 - %x, 1f64 * 0.1, 3i64 * 2000000000, 250u8 + 10, 1 + 0.5, where(%x > 1, %x, 0), power(%x, 2) + [1, 0])
    })",
                           {floats({1, 3})}),
            "(Tensor[(2,), float32] [2.0, 6.0], Tensor[(2,), float32] [0.0, -2.0], 0.1, 6000000000, 4, 1.5, "
            "Tensor[(2,), float32] [0.0, 3.0], Tensor[(2,), float32] [2.0, 9.0])");
}

TEST(Literals, StayLiteralsThroughArithmetic) {
  EXPECT_EQ(run_everywhere("const @k = 3; def @main() { (1f64 * (1.0 / @k), 2 * -@k * 1f, 1i64 * (65536 * "
                           "65536), 65536 * 65536) }"),
            "(0.3333333333333333, -6.0, 4294967296, 0)");
}

TEST(Logic, SkipsTheRightSideOfScalars) {
  EXPECT_EQ(run_everywhere(R"(
    def @even(%n: int32) { %n == 0 || !(%n == 1) && @even(%n - 2) }
    def @main(%k: int32) { (%k != 0 && 10 / %k > 1, %k == 0 || fail("ran"), @even(%k + 100), @even(%k + 7), !True) })",
                           {int32(0)}, {.max_call_depth = 5}),
            "(false, true, true, false, false)");
}

TEST(Logic, WorksOnEachElementOfTensors) {
  EXPECT_EQ(run_everywhere(
                "def @main(%x: Tensor[(?), float32]) { (%x > 1 && %x < 3 || %x == 0, False || !(%x > 1)) }",
                {floats({0, 1, 2, 3})}),
            "(Tensor[(4,), bool] [true, false, true, false], Tensor[(4,), bool] [true, true, false, false])");
}

TEST(Print, WritesInOrderWithOtherEffects) {
  std::string printed;
  const std::string result =
      run_everywhere(R"(
    def @main(%k: int32) {
      let %cell = ref([1, 2]);
      print("before", %cell);
      ref_write(%cell, scatter_elements(ref_read(%cell), [0], [9]));
      print("after", %cell, Some(0.5));
      print(@nth(Cons(%k, Nil), 0));
      print("never", 1 / %k)
    })",
                     {int32(0)}, {.print = [&](std::string_view line) { printed += line; }});
  EXPECT_THAT(result, testing::StartsWith("test.relay:8:24: error: integer division by zero"));
  EXPECT_EQ(
      printed,
      "before: ref(Tensor[(2,), int32] [1, 2])\nafter: (ref(Tensor[(2,), int32] [9, 2]), Some(0.5))\n0\n");
}

TEST(Print, ShowsAnUpdatedListAsAPlainOne) {
  std::string printed;
  EXPECT_EQ(run_everywhere(R"(
    def @main(%k: int32) { print("", @update(@iterate(fn(%rest) { Cons(0, %rest) }, %k)(Nil), %k - 1, 1)) })",
                           {int32(40)}, {.print = [&](std::string_view line) { printed += line; }}),
            "()");
  std::string expected;
  for (int i = 0; i < 39; ++i) expected += "Cons(0, ";
  EXPECT_EQ(printed, expected + "Cons(1, Nil" + std::string(40, ')') + "\n");
}

TEST(Shorthands, PrintAsTheyReadBack) {
  const std::string printed = print_module(parse_module(R"(
    def @net(output_names=["a b"]) { 1 }
    def @main(%t: (int64, float32, bool)) {
      let (%a, ...%rest) = %t;
      let (_, %c) = %rest;
      print("x", map_tuple(@id, (...%rest, @net()."a b")));
      %a > 2 && %c || [1, 2] == [1.5, 2]
    })",
                                                        "test.relay"));
  EXPECT_EQ(print_module(parse_module(printed, "test.relay")), printed);
}

TEST(BadIndices, AreShownWithTheirBound) {
  for (const char* index : {"%k", "full(%k, shape=[1], dtype=\"int32\")", "stack((0, %k, 1), axis=0)",
                            "where(arange(0, 70, 1, dtype=\"int32\") == 37, %k, 1)"}) {
    const std::string text = fmt::format(
        "def @main(%x: Tensor[(?), float32], %k: int32) {{ take(%x, {}, mode=\"fast\") }}", index);
    for (const int bad : {3, -9}) {
      EXPECT_THAT(run_everywhere(text, {floats({1, 2, 3}), int32(bad)}),
                  testing::AllOf(testing::StartsWith("test.relay"),
                                 HasSubstr(fmt::format("it is {}, and the length is 3", bad))));
    }
  }
}

TEST(Mistakes, GetAHint) {
  const std::pair<const char*, const char*> cases[] = {
      {"def @main(%x: float32) { softmax(%x) }", "did you mean nn.softmax?"},
      {"def @main(%x: float32) { nn.rleu(%x) }", "did you mean nn.relu?"},
      {"def @helper() { 1 } def @main() { helper() }", "did you mean @helper?"},
      {"def @main(%tokens: int32) { %token }", "did you mean %tokens?"},
      {"def @main() { @lenght(Nil) }", "did you mean @length?"},
      {"def @main(%x: float32) { @exp(%x) }", "the operator exp is written without @"},
      {"def @main(%x: flaot32) { %x }", "did you mean float32?"},
      {"def @main() { sum([1], axes=0) }", "did you mean axis?"},
      {"def @main(%i: int32) { topk([1, 2], k=%i) }", "dim n = size_from(%i);"},
      {"def @main() { let (%a, %b) = (1, 2, 3); %a }", "a tuple of 2 fields, but is given one of 3"},
      {"def @main() { let (%a, %b, ...) = (1,); %a }", "at least 2 fields"},
      {"def @main() { let (%a, %a) = (1, 2); %a }", "names %a twice"},
      {"def @main() { let (...%a, %b) = (1, 2); %a }", "nothing can follow"},
      {"def @main() { add(...1) }", "expected a tuple, but this is int32"},
      {"def @main() { Cons(...(1,)) }", "Cons takes 2 fields, but is given 1"},
      {"def @main() { (1, 2).logits }", "only what an imported model has just returned has names"},
      {"def @f(output_names=[\"logits\"]) { 1 } def @main() { @f().logit }", "did you mean logits?"},
      {"def @main() { [[1], [2, 3]] }", "this list has the length 2, but those before it have 1"},
      {"def @main() { [1, [2]] }", "nested equally deep"},
      {"def @main() { [[1], 2] }", "nested equally deep"},
      {"def @main() { [] }", "an empty list has no element type"},
      {"def @main() { [1i8, 2f] }", "this is float32, but another element is int8"},
      {"def @main() { [1i8, 2.5] }", "expected an integer"},
      {"def @main(%x: int32) { [%x] }", "stack("},
      {"def @main(%x: uint8) { %x + 300 }", "300 is outside the range of uint8"},
      {"def @main(%x: uint64) { %x * -1 }", "-1 is outside the range of uint64"},
      {"def @main(%x: float16) { %x * 1e9 }", "outside the range of float16"},
      {"def @main(%x: int32) { %x * 0.5 }", "cannot combine int32 with float32"},
      {"def @main(%x: float32) { %x * 2i32 }", "cannot combine float32 with int32"},
      {"def @main(%x: float32) { %x * (1 / 2) }", "cannot combine float32 with int32"},
      {"def @main() { 1 && True }", "logical_and"},
      {"const @a = @b; const @b = @a + 1;", "is defined in terms of itself"},
      {"const @a = ref(1);", "a constant can hold only"},
      {"const @a = 1 2;", "expected ';'"},
      {"type A = (A, A)", "A is defined in terms of itself"},
      {"import \"no such file.relay\"", "cannot import"},
  };
  for (const auto& [text, hint] : cases) EXPECT_THAT(refusal_of(text), HasSubstr(hint)) << text;
}

TEST(Aliases, CannotTakeExponentialTime) {
  std::string types = "type A0 = int32\n";
  std::string sizes = "const @s0 = 1;\n";
  for (int i = 1; i < 60; ++i) {
    types += fmt::format("type A{0} = (A{1}, A{1})\n", i, i - 1);
    sizes += fmt::format("const @s{0} = @s{1} - @s{1};\n", i, i - 1);
  }
  EXPECT_NE(refusal_of(types), "no error");
  EXPECT_THAT(refusal_of(sizes + "def @main(%x: Tensor[(@s59), int8]) { %x }"), HasSubstr("stand for over"));
}

}  // namespace
}  // namespace relay::compiler
