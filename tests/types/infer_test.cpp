#include "tests/text/programs.h"

namespace relay::compiler {
namespace {

TEST(Polymorphism, InstantiatesGlobalsAndLocalsAtEachUse) {
  EXPECT_EQ(run(R"(
    def @pair[A](%a: A) -> (A, A) { (%a, %a) }
    def @double(%x) { %x + %x }
    def @main() {
      let %same = fn[T](%v: T) -> T { %v };
      let %first = fn(%t) { %t.0 };
      let %alias = @double;
      (%first(@pair(%same(1))), %first(%same(@pair(2.5f))), %alias(2), %alias(0.25f))
    })"),
            "(1, 2.5, 4, 0.5)");
}

TEST(Polymorphism, SharesAnInstanceBetweenUsesAtOneType) {
  std::string text = "def @f0(%x) { %x + 1 }";
  for (int i = 0; i < 40; ++i) text += fmt::format("def @f{0}(%x) {{ @f{1}(@f{1}(%x)) }}", i + 1, i);
  EXPECT_EQ(typed(text + "def @main() { @f40(0) }").functions.size(), 42);

  std::string locals = "def @main() { let %f = fn(%x) { %x + 1 };";
  for (int i = 0; i < 100; ++i) locals += "let %g = %f; let %f = fn(%x) { %g(%g(%x)) };";
  EXPECT_EQ(result_type(locals + "%f(0) }"), "int32");
}

TEST(Polymorphism, LearnsFromFunctionsPassedAsArguments) {
  EXPECT_EQ(run(R"(
    def @after(%f, %x) { %f(%x + 1) }
    def @main() { (@after(fn(%v) { (%v, %v * 2) }, 1), @map(Some, @map(fn(%v) { %v > 1 }, Cons(2, Nil)))) }
  )"),
            "((2, 4), Cons(Some(1), Nil))");
}

TEST(Inference, TypesNilFromALaterUse) {
  EXPECT_EQ(
      result_type("def @main() { let %r = ref(Nil); ref_write(%r, Cons(1f, ref_read(%r))); ref_read(%r) }"),
      "List[float32]");
  EXPECT_EQ(eval("(@length(Nil) + 1, None)"), "(1, None)");
  EXPECT_EQ(result_type("def @f(%x: int8) { %x } def @main(%x) { @f(%x) }"), "int8");
}

TEST(Inference, TypesAParameterFromItsUse) {
  EXPECT_EQ(result_type("def @f(%x: int8) { %x } def @g(%y) { @f(%y) } def @main() { fn(%v) { @g(%v) } }"),
            "fn (int8) -> int8");
}

TEST(Inference, FindsRecursiveResults) {
  EXPECT_EQ(run(R"(
    def @factorial(%n) { if (%n > 0) { %n * @factorial(%n - 1) } else { 1 } }
    def @ping(%n: int32) { if (%n > 0) { @pong(%n - 1) * 2f } else { @pong(-1) } }
    def @pong(%n: int32) { if (%n >= 0) { @ping(%n) } else { 1.5f } }
    def @main() {
      let %count = fn(%n) { if (%n > 0) { Cons(%n, %count(%n - 1)) } else { Nil } };
      (@factorial(5), @ping(2), %count(2))
    })"),
            "(120, 6, Cons(2, Cons(1, Nil)))");
}

TEST(Inference, DoesNotRecurseOnAChainOfCalls) {
  std::string text = "def @main() { @f5000(1) } def @f0(%x: int32) { %x }";
  for (int i = 0; i < 5000; ++i) text += fmt::format("def @f{}(%x: int32) {{ @f{}(%x) }}", i + 1, i);
  EXPECT_EQ(run_main(typed(text)), "1");
}

TEST(Inference, ExportsWhatCanBeTypedAlone) {
  const Module module = typed("def @a(%x: int32) { @b(%x) } def @b(%x) { @id(%x) } def @c[A](%x: A) { %x }");
  std::string exported;
  for (const Function& function : module.functions)
    exported += function.name + (function.exported ? "+" : "-");
  EXPECT_EQ(exported, "a+b-id-");
}

const std::string kTwoAndThree =
    "def @main(%c: bool, %a: Tensor[(2, 4), float32], %b: Tensor[(3, 4), float32])";

TEST(Lengths, WidenWhereTheyDiffer) {
  EXPECT_EQ(result_type(kTwoAndThree + "{ if (%c) { (%a, %a) } else { (%b, %a) } }"),
            "(Tensor[(?, 4), float32], Tensor[(2, 4), float32])");
  EXPECT_EQ(result_type(kTwoAndThree + "{ (Cons(%a, Cons(%b, Nil)), Some(%a)) }"),
            "(List[Tensor[(?, 4), float32]], Option[Tensor[(2, 4), float32]])");
  EXPECT_EQ(result_type(kTwoAndThree + "{ if (%c) { fn() { %a } } else { fn() { %b } } }"),
            "fn () -> Tensor[(?, 4), float32]");
}

TEST(Lengths, WidenInARecursion) {
  EXPECT_EQ(run(R"(
    def @grow(%x, %n) { if (%n == 0) { %x } else { @grow(concatenate((%x, %x + 1)), %n - 1) } }
    def @main() {
      let %one = full(0, shape=[1]);
      (@grow(%one, 2), @iterate(fn(%v) { concatenate((%v, %one)) }, 2)(%one))
    })"),
            "([0 1 1 2], [0 0 0])");
}

TEST(Lengths, WidenInAReferenceBeforeItsFirstReadIsJudged) {
  EXPECT_EQ(eval(R"(
    let %r = ref(full(1, shape=[2]));
    let %use = fn() { ref_read(%r) + full(1, shape=[3]) };
    ref_write(%r, full(5, shape=[3]));
    %use()
  )"),
            "[6 6 6]");
}

TEST(Lengths, AreCheckedAtRunTimeWhereverAFixedOneIsNeeded) {
  for (
      const char* use : {
          "let %x: Tensor[(2), float32] = @iota({}); %x",
          "let %l: List[Tensor[(2), float32]] = @rev(Cons(@iota(2), Cons(@iota({}), Nil))); @hd(%l)",
          "let %f: fn() -> Tensor[(2), float32] = fn() {{ @iota({}) }}; %f()",
          R"(let %f: fn(Tensor[(?), float32]) -> Tensor[(?), float32] = fn(%x: Tensor[(2), float32]) {{ %x }};
              %f(@iota({})))",
          "let %r: ref(Tensor[(2), float32]) = ref(@iota(2)); ref_write(%r, @iota({})); ref_read(%r)",
      }) {
    const auto program = [&](int n) {
      return kIota + "def @main() {" + fmt::format(fmt::runtime(use), n) + "}";
    };
    EXPECT_EQ(run(program(2)), "[0 1]") << use;
    EXPECT_THAT(run_error(program(3)), HasSubstr("must have shape (2)")) << use;
  }
}

TEST(Lengths, WithOneNameAreEqual) {
  const std::string join = R"(
    def @join(%a: Tensor[(n), float32], %b: Tensor[(n), float32]) { concatenate((%a, %b)) }
  )";
  EXPECT_EQ(result_type(join + "def @main(%x: Tensor[(k), float32]) { @join(%x, %x) }"),
            "Tensor[(2 * k), float32]");
  EXPECT_THAT(run_error(kIota + join + "def @main() { @join(@iota(1), @iota(2)) }"),
              HasSubstr("(1), but has (2)"));
}

TEST(Options, SetTheShapesOfMain) {
  const std::string text = R"(
    def @main(%x: Tensor[(n, 2), int8], %y: Tensor[(n), int8]) -> (Tensor[(n, 2), int8], Tensor[(n), int8]) { (%x, %y) })";
  EXPECT_EQ(result_type(text, {.dims = {{"n", 5}}}), "(Tensor[(5, 2), int8], Tensor[(5), int8])");
  EXPECT_EQ(result_type(text, {.input_shapes = {{"x", {7, 3}}}}),
            "(Tensor[(7, 3), int8], Tensor[(7), int8])");
  EXPECT_EQ(result_type(text, {.input_shapes = {{"x", {Dim::any(), Dim::any()}}}}),
            "(Tensor[(n, ?), int8], Tensor[(n), int8])");
  EXPECT_THAT(compile_error(text, {.dims = {{"m", 5}}}), HasSubstr("name only (n)"));
  EXPECT_THAT(compile_error(text, {.input_shapes = {{"z", {1}}}}), HasSubstr("it has: x, y"));
  EXPECT_THAT(compile_error(text, {{{"y", {1}}}, {{"n", 2}}}), HasSubstr("both 2 and 1"));
}

TEST(Matches, NameAMissingCase) {
  const auto error = [](const std::string& clauses) {
    return compile_error("def @main(%l: List[Option[int32]]) { match (%l, %l) {" + clauses + "} }");
  };
  EXPECT_THAT(error("(Nil, _) => 0"), HasSubstr("does not cover (Cons(_, _), _)"));
  EXPECT_THAT(error("(Nil, _) => 0, (_, Nil) => 1, (Cons(None, _), _) => 2, (_, Cons(Some(%x), _)) => %x"),
              HasSubstr("does not cover (Cons(Some(_), _), Cons(None, _))"));
  EXPECT_EQ(error("(Nil, _) => 0, (_, Nil) => 1, (Cons(_, _), Cons(_, _)) => 2"), "no error");
  EXPECT_NE(run_error("def @main() { match? (Some(1)) { None => 0 } }"), "no error");
}

TEST(TypeErrors, SayWhatWasFoundAndWhatWouldFit) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"def @main() { if (1) { 1 } else { 2 } }", "the condition is int32, but must be bool"},
      {"def @main() { if (True) { 1 } else { 2f } }", "gives float32, but another gives int32"},
      {"def @main() -> int32 { 1f }", "the result of @main is float32, but must be int32"},
      {"def @main() { Cons(1, Cons(2f, Nil)) }", "field 2 of Cons is List[float32], but must be List[int32]"},
      {"def @main() { @length(1) }", "argument 1 of @length is int32, but must be List[_]"},
      {"def @main() { @length(Nil, 1) }", "@length takes 1 argument, but is given 2"},
      {"def @main() { let %x = 1; %x(2) }", "only a function can be called"},
      {"def @main() { (1, 2).2 }", "field 2"},
      {"def @main() { ref_read(1) }", "expected a reference"},
      {"def @main() { match (Some(1)) { Nil => 0, _ => 1 } }", "cannot match Option[int32]"},
      {"def @main(%x) { %x + 1 }", "cannot infer the type of the parameter %x"},
      {"def @main(%x: Tensor[(3), int8]) { let %y: Tensor[(4), int8] = %x; %y }", "%y is Tensor[(3), int8]"},
      {"def @main(%r: ref(Tensor[(3), int8])) -> ref(Tensor[(?), int8]) { %r }",
       "must be ref(Tensor[(?), int8])"},
      {"def @main() { let %r = ref(Nil); ref_write(%r, Cons(ref_read(%r), Nil)) }", "the new content is"},
      {"def @f(%x) { %x + 1i8 }\ndef @main() { @f(1f) }", "in @f, as used at test.relay:2:15"},
      {"def @main() { let %f = fn[A](%x: A) { %0 = fn(%y: A) { %y }; %0 }; %0(1) }", "A is used outside"},
      {"kernel @k(out y: Buffer[(1), int8]) {} def @main() { call_tir(@k, (), fn[A](A) -> A) }",
       "A is used outside"},
      {R"(def @main() { zeros(shape=[?], dtype="int8") })", "a named size, not ?"},
  };
  for (const auto& [text, cause] : mistakes) EXPECT_THAT(compile_error(text), HasSubstr(cause));
}

TEST(Limits, LeaveAVastWindowOverAConstantToTheRun) {
  EXPECT_EQ(result_type(R"(def @main() {
    nn.max_pool1d(ones(shape=[1, 1, 1], dtype="float32"), pool_size=[2000000000], padding=[1999999999, 0]) })"),
            "Tensor[(1, 1, 1), float32]");
}

TEST(Limits, StopTypesAndCopiesThatGrowWithoutEnd) {
  EXPECT_THAT(compile_error("def @f[A](%x: A) -> int32 { @f(Some(%x)) } def @main() { @f(1) }"),
              HasSubstr("calls itself at ever new types"));
  EXPECT_THAT(compile_error("def @main() { let %t = 1;" + repeat("let %t = (%t, %t);", 64) + "%t }"),
              HasSubstr("more than 200000 parts"));
  EXPECT_THAT(compile_error("def @main() { let %t = 1;" + repeat("let %t = Some(%t);", 300) + "%t }"),
              HasSubstr("nested more than 256 deep"));

  const std::string growing =
      "type T[A] { C(T[(A, A, A, A, A, A, A, A)]), D(A) } def @main(%t: T[Tensor[(?), int8]])";
  EXPECT_THAT(
      compile_error(growing + "{ match? (%t) {" + repeat("C(", 40) + "_" + repeat(")", 40) + "=> 1 } }"),
      HasSubstr("more than 200000 parts"));
  EXPECT_THAT(compile_error(growing + "-> T[Tensor[(2), int8]] { %t }"), HasSubstr("more than 200000 parts"));
}

}  // namespace
}  // namespace relay::compiler
