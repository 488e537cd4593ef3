#include "compiler/tir/kernel.h"

#include "tests/text/programs.h"

namespace relay::compiler {
namespace {

const std::string kMatmul = R"(
  kernel @matmul(a: Buffer[(n, k), float32], b: Buffer[(k, m), float32], out c: Buffer[(n, m), float32]) {
    for i in parallel(n) {
      for j in vectorized(m) { c[i, j] = sum(p in range(k), a[i, p] * b[p, j]); }
    }
  }
)";

/// A program that calls a kernel from x, which holds 0 to 3, to y of the same length.
std::string with_body(const std::string& body) {
  return kIota + "kernel @k(x: Buffer[(n), float32], out y: Buffer[(n), float32]) {" + body +
         "} def @main() { call_tir(@k, (@iota(4),)) }";
}

TEST(UserKernels, MultiplyMatrices) {
  EXPECT_EQ(run(kIota + kMatmul + R"(def @main() {
    call_tir(@matmul, (reshape(@iota(6), newshape=[-1, 3]), reshape(@iota(6), newshape=[3, 2])))
  })"),
            "[10 13 28 40]");
}

TEST(UserKernels, HaveVariablesBranchesAndFunctions) {
  EXPECT_EQ(run(with_body("var total = 0.0; for i in range(n) { total += x[i]; y[i] = total; }")),
            "[0 1 3 6]");
  EXPECT_EQ(run(with_body(R"(for i in range(n) {
    if (i %2 == 0 && i > 0) { y[i] = sqrt(x[i - 1] * 16); } else if (i == 1) { y[i] = -1; }
    else { y[i] = max(j in range(i, n), x[j]) + float32(n); } })")),
            "[7 -1 4 7]");
  EXPECT_EQ(run(with_body("for i in range(n) { y[i] = select(i + 1 < n, x[i + 1], pow(2, 0.0)); }")),
            "[1 2 3 1]");
  EXPECT_EQ(run(with_body(R"(
    var t: Buffer[(n + 1), float32];
    var i = 0;
    while (i < n && x[i] < 9) { let v = x[i]; t[i + 1] = v * 2; i += 1; }
    for j in range(n) { y[j] = t[j]; })")),
            "[0 0 2 4]");
}

TEST(UserKernels, StartWithZerosWhereThatCouldShow) {
  EXPECT_EQ(run(with_body("for i in range(1, n - 1) { y[i] = 5; }")), "[0 5 5 0]");
  EXPECT_EQ(run(with_body("for i in range(n) { y[i] += x[i]; }")), "[0 1 2 3]");
  const auto statements = [](const std::string& body) {
    return std::get<LoopNest>(typed(with_body(body)).kernels[0]->body).body.size();
  };
  EXPECT_EQ(statements("for i in range(n) { y[i] = 1; for j in range(n) { y[i] += x[j]; } }"), 1);
  EXPECT_EQ(statements("for i in range(n) { y[i] += 1; }"), 2);
  EXPECT_EQ(statements("for i in range(n) { if (x[i] > 0) { y[i] = 1; } }"), 2);
  EXPECT_EQ(statements("for i, j in grid(n, n - 1) { y[i] = 1; }"), 2);
}

TEST(UserKernels, CheckOnlyTheIndicesThatTheyCannotProve) {
  EXPECT_TRUE(check_messages(*typed(kMatmul).kernels[0]).empty());
  EXPECT_THAT(run_error(with_body("for i in range(n) { y[i] = x[i + 1]; }")),
              HasSubstr("out of range for axis 0 of x, in the kernel @k at line 3"));
  EXPECT_THAT(run_error(with_body("y[int64(x[1]) - 2] = 1;")), HasSubstr("axis 0 of y"));
  EXPECT_THAT(run_error(with_body("y[n / int64(x[0])] = 1;")), HasSubstr("division by zero"));
  EXPECT_THAT(run_error(with_body(R"(assert(n > 4, "too short");)")), HasSubstr("too short"));
}

TEST(UserKernels, KeepALongChainOfIndexArithmeticSmall) {
  // 3 to the power 2^40 is 1 modulo 2^42.
  EXPECT_EQ(run(with_body("let a = n - 1;" + repeat("let a = a * a;", 40) + "y[0] = float32(a & 255);")),
            "[1 0 0 0]");
}

TEST(UserKernels, RefuseMistakes) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"x[0] = 1;", "x is an input"},
      {"y[0, 0] = 1;", "takes 1 index, not 2"},
      {"y[0] = n;", "y holds float32, but this is int64"},
      {"y[0] = x[0] / n;", "cannot combine float32 with int64"},
      {"y[0.5] = 1;", "expected an integer"},
      {"y[0] = exp(n);", "cannot apply exp to int64"},
      {"let a: uint64 = -1;", "-1 is outside the range of uint64"},
      {"y[0] = z;", "no buffer, size or variable named z"},
      {"let a = 1; a = 2;", "a cannot change"},
      {"var t: Buffer[(q), int8];", "only the sizes in the kernel's signature"},
      {"var s = 0.0; for i in parallel(n) { s += x[i]; }", "declared outside this parallel loop"},
      {"for i in vectorized(n) { y[0] += x[i]; }", "would write this same element of y"},
  };
  for (const auto& [body, cause] : mistakes) EXPECT_THAT(compile_error(with_body(body)), HasSubstr(cause));
}

std::string matmul_of(const std::string& left, const std::string& right, const std::string& rest = "") {
  return kMatmul +
         fmt::format("def @main(%a: Tensor[{}], %b: Tensor[{}]) {{ call_tir(@matmul, (%a, %b){}) }}", left,
                     right, rest);
}

TEST(CallTir, InfersTheOutputType) {
  EXPECT_EQ(result_type(matmul_of("(batch, 4), float32", "(4, 8), float32")), "Tensor[(batch, 8), float32]");
  EXPECT_EQ(result_type(R"(
    kernel @halves(x: Buffer[(2 * n), int8], out a: Buffer[(n), int8], out b: Buffer[(n + 1), bool]) {}
    def @main(%x: Tensor[(6), int8]) { call_tir(@halves, (%x,)) }
  )"),
            "(Tensor[(3), int8], Tensor[(4), bool])");
}

TEST(CallTir, ShowsBothSidesOfAMismatch) {
  EXPECT_THAT(compile_error(matmul_of("(2, 4), float32", "(5, 8), float32")),
              AllOf(HasSubstr("(4, 8)"), HasSubstr("(5, 8)")));
  EXPECT_THAT(compile_error(matmul_of("(2, 4), int32", "(4, 8), float32")),
              AllOf(HasSubstr("(n, k), float32"), HasSubstr("(2, 4), int32")));
  EXPECT_THAT(compile_error(matmul_of("(4), float32", "(4, 8), float32")),
              AllOf(HasSubstr("(n, k)"), HasSubstr("(4)")));
  EXPECT_THAT(compile_error(matmul_of("(2, 4), float32", "(4, 8), float32", ", Tensor[(2, 9), float32]")),
              AllOf(HasSubstr("(2, 8)"), HasSubstr("(2, 9)")));
  EXPECT_THAT(compile_error(kMatmul + "def @main() { call_tir(@matmul, (1f,)) }"),
              HasSubstr("takes 2 inputs, but is given 1"));
  EXPECT_THAT(run_error(kIota + kMatmul + R"(def @main() {
    call_tir(@matmul, (reshape(@iota(3), newshape=[1, -1]), reshape(@iota(4), newshape=[-1, 1])))
  })"),
              AllOf(HasSubstr("(3, 1)"), HasSubstr("(4, 1)")));
}

TEST(CallTir, TakesOtherSizesFromTheOutTypeOrByName) {
  const std::string ramp = R"(
    kernel @ramp(start: int64, out y: Buffer[(m), int64]) { for i in range(m) { y[i] = start + i; } }
    def @two() -> int32 { 2 }
  )";
  EXPECT_EQ(run(ramp + R"(def @main() {
    let %k = @two();
    (call_tir(@ramp, (), Tensor[(3), int64], start=-1), call_tir(@ramp, (), m=%k, start=%k * 5))
  })"),
            "([-1 0 1], [10 11])");
  EXPECT_THAT(compile_error(ramp + "def @main() { call_tir(@ramp, (), start=0) }"),
              AllOf(HasSubstr("cannot infer the size m"), HasSubstr("out_type")));
  EXPECT_THAT(run_error(ramp + "def @main() { let %k = 0 - @two(); call_tir(@ramp, (), start=0, m=%k) }"),
              HasSubstr("cannot be -2"));
}

}  // namespace
}  // namespace relay::compiler
