#include <cmath>

#include "compiler/tir/is_nan.h"
#include "tests/kernels/map_builder.h"

namespace relay::compiler {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes;
  for (int i = 0; i < kDTypeCount; ++i) dtypes.push_back(static_cast<DType>(i));
  return dtypes;
}

/// The numbers as a vector of `dtype`.
NDArray tensor_of(DType dtype, const std::vector<double>& numbers) {
  MapBuilder b;
  const Tensor x = b.input({numbers.size()}, DType::Float64);
  const Kernel convert = b.output(x.shape, [&](const Indices& i) { return cast(dtype, x.at(i)); });
  const NDArray input = NDArray::copy_of(DType::Float64, {{std::ssize(numbers)}}, numbers.data());
  return evaluate_kernel(convert, {&input, 1}, {})[0];
}

/// Values at which some type or operation has an edge.
NDArray edge_values(DType dtype) {
  return tensor_of(dtype, {0,
                           -0.0,
                           1,
                           -1,
                           2,
                           -2,
                           3,
                           7,
                           -7,
                           8,
                           31,
                           32,
                           63,
                           64,
                           127,
                           -128,
                           255,
                           -32768,
                           65504,
                           65520,
                           0.4999,
                           0.9999,
                           0.5,
                           -2.5,
                           6e-8,
                           2.9e-8,
                           1e-40,
                           0x1p31,
                           -0x1p31,
                           0x1p32,
                           0x1p63,
                           -0x1p63,
                           0x1p64,
                           1e300,
                           kInfinity,
                           -kInfinity,
                           std::nan(""),
                           1 + 0x1p-11 + 0x1p-40,
                           1 + 0x1p-8 + 0x1p-40});
}

/// Stacks the rules' results, so that one kernel tests them all.
Expr stack(const Expr& which, const std::vector<Expr>& results) {
  Expr value = results[0];
  for (size_t i = 1; i < results.size(); ++i) value = guard(which == i, results[i], value);
  return value;
}

void expect_same_for(const Kernel& kernel, const NDArray& input, double tolerance) {
  const NDArray expected = evaluate_kernel(kernel, {&input, 1}, {})[0];
  for (const Target& target : {Target::native(), Target::named(Target::native().architecture)}) {
    EXPECT_EQ(difference(CompiledKernel(kernel, target).run({input})[0], expected, tolerance), "")
        << target.name << "\n"
        << describe(kernel);
  }
}

TEST(Expressions, CastEdgeValuesBetweenAllTypes) {
  for (const DType from : all_dtypes()) {
    const NDArray input = edge_values(from);
    MapBuilder b;
    const Tensor x = b.input({input.size()}, from);
    const Kernel kernel = b.output({kDTypeCount, input.size()}, [&](const Indices& i) {
      std::vector<Expr> results;
      for (const DType to : all_dtypes()) {
        // The widening is exact, and a NaN's bits are not promised.
        const Expr y = cast(to, x(i[1]));
        results.push_back(is_float(to) ? select(is_nan(y), -1, bitcast(DType::Int64, cast(DType::Float64, y)))
                                       : cast(DType::Int64, y));
      }
      return stack(i[0], results);
    });
    expect_same_for(kernel, input, 0);
  }
}

TEST(Expressions, CombineEveryPairOfEdgeValues) {
  using enum ExprKind;
  for (const DType dtype : all_dtypes()) {
    std::vector<ExprKind> kinds{Min, Max, Equal, NotEqual, Less, LessEqual};
    if (dtype != DType::Bool)
      kinds.insert(kinds.end(), {Negate, Abs, Add, Subtract, Multiply, Divide, Remainder});
    if (!is_float(dtype)) kinds.insert(kinds.end(), {Not, And, Or, Xor});
    if (is_integer(dtype)) kinds.insert(kinds.end(), {FloorDiv, FloorMod, ShiftLeft, ShiftRight});
    if (is_float(dtype)) kinds.insert(kinds.end(), {Floor, Ceil, Trunc, RoundEven, Sqrt, Power});

    const NDArray input = edge_values(dtype);
    MapBuilder b;
    const Tensor x = b.input({input.size()}, dtype);
    const Kernel kernel = b.output({kinds.size(), input.size(), 32}, [&](const Indices& i) {
      std::vector<Expr> results;
      const Expr left = x(floor_mod(i[1] + i[2], input.size())), right = x(i[1]);
      for (const ExprKind kind : kinds)
        results.push_back(cast(dtype, is_unary(kind) ? unary(kind, left) : binary(kind, left, right)));
      return stack(i[0], results);
    });
    expect_same_for(kernel, input, dtype == DType::Float32 ? 1e-7 : 0);
  }
}

using Rule = std::function<Expr(const Expr&)>;
using Exact = long double (*)(long double);

/// Special values, numbers of every magnitude, and dense runs where the functions bend, start or overflow.
template <typename Float>
std::vector<Float> arguments_of_functions() {
  using Limits = std::numeric_limits<Float>;
  using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  std::vector<Float> inputs{
      0, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(), Limits::denorm_min()};
  constexpr int kRun = 10'000;
  const Float overflow = std::log(Limits::max());
  for (int i = 0; i < kRun; ++i) {
    const Float share = Float(i) / kRun;
    inputs.insert(inputs.end(), {std::bit_cast<Float>(Bits(std::numeric_limits<Bits>::max() / 19'997 * i)),
                                 share * 2, share * share * overflow * Float(1.25)});
  }
  for (int i = -500; i < 500; ++i)
    inputs.insert(inputs.end(), {1 + Float(i) * Limits::epsilon(), overflow + Float(i) / 400});
  for (size_t i = inputs.size(); i-- > 0;) inputs.push_back(-inputs[i]);
  return inputs;
}

template <typename Float>
std::vector<Float> results_of(const Rule& rule, const std::vector<Float>& inputs, const Target& target) {
  const DType dtype = sizeof(Float) == 4 ? DType::Float32 : DType::Float64;
  MapBuilder b;
  const Tensor x = b.input({inputs.size()}, dtype);
  const CompiledKernel kernel(b.output(x.shape, [&](const Indices& i) { return rule(x.at(i)); }), target);
  const NDArray results = kernel.run({NDArray::copy_of(dtype, {{std::ssize(inputs)}}, inputs.data())})[0];
  return {results.data_as<Float>(), results.data_as<Float>() + inputs.size()};
}

/// Bounds the error in units of the last place. A wrong sign, even of zero, counts as an infinite one.
template <typename Float>
void expect_error_within(double limit, std::string_view name, const Rule& rule, Exact exact) {
  using Limits = std::numeric_limits<Float>;
  const std::vector<Float> inputs = arguments_of_functions<Float>();
  std::vector<Target> targets{Target::native(), Target::named(Target::native().architecture)};
  // AVX2 fuses products as AVX-512 does, but lacks its instruction for scaling.
  if (targets[0].has("avx512f")) targets.push_back(Target::named("x86-64-v3"));
  for (const Target& target : targets) {
    const std::vector<Float> results = results_of(rule, inputs, target);
    std::pair<double, Float> worst;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const long double wanted = exact(inputs[i]);
      const Float got = results[i];
      const bool same_sign = std::signbit(got) == std::signbit(wanted);
      if ((got == Float(wanted) && same_sign) || (std::isnan(got) && std::isnan(wanted))) continue;
      const int exponent = std::clamp(std::ilogb(wanted), Limits::min_exponent - 1, Limits::max_exponent);
      const auto error = double(std::abs(got - wanted) / std::ldexp(1.0L, exponent + 1 - Limits::digits));
      worst = std::max(worst, {same_sign && std::isfinite(error) ? error : kInfinity, inputs[i]});
    }
    EXPECT_LE(worst.first, limit) << name << " of " << worst.second << " on " << target.name;
  }
}

struct FunctionBounds {
  ExprKind kind;
  Exact exact;
  double float32;
  double float64;
};

constexpr FunctionBounds kFunctionBounds[] = {{ExprKind::Exp, expl, 2, 2},
                                              {ExprKind::Expm1, expm1l, 3, 3},
                                              {ExprKind::Log, logl, 2, 2},
                                              {ExprKind::Log1p, log1pl, 2, 2},
                                              {ExprKind::Log2, log2l, 2, 2},
                                              {ExprKind::Log10, log10l, 3, 3},
                                              {ExprKind::Tanh, tanhl, 7, 3},
                                              {ExprKind::Erf, erfl, 7, 2},
                                              {ExprKind::Sin, sinl, 3, 2},
                                              {ExprKind::Cos, cosl, 3, 2},
                                              {ExprKind::Tan, tanl, 4, 2},
                                              {ExprKind::Asin, asinl, 3, 3},
                                              {ExprKind::Acos, acosl, 2, 2},
                                              {ExprKind::Atan, atanl, 2, 2},
                                              {ExprKind::Sinh, sinhl, 2, 2},
                                              {ExprKind::Cosh, coshl, 2, 2},
                                              {ExprKind::Asinh, asinhl, 3, 3},
                                              {ExprKind::Acosh, acoshl, 3, 3},
                                              {ExprKind::Atanh, atanhl, 3, 3},
                                              {ExprKind::Sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }, 4, 4}};

Rule rule_of(ExprKind kind) {
  return [kind](const Expr& x) { return unary(kind, x); };
}

TEST(Expressions, FunctionsOfFloat32AreGoodToAFewUnitsInTheLastPlace) {
  for (const FunctionBounds& f : kFunctionBounds)
    expect_error_within<float>(f.float32, to_string(f.kind), rule_of(f.kind), f.exact);
  expect_error_within<float>(
      1, "7th power", [](const Expr& x) { return pow(x, 7); }, [](long double x) { return powl(x, 7); });
  expect_error_within<float>(
      1, "2.5 to the power", [](const Expr& x) { return pow(2.5, x); },
      [](long double x) { return powl(2.5, x); });
}

TEST(Expressions, FunctionsOfFloat64AreGoodToAFewUnitsInTheLastPlace) {
  for (const FunctionBounds& f : kFunctionBounds)
    expect_error_within<double>(f.float64, to_string(f.kind), rule_of(f.kind), f.exact);
}

TEST(Expressions, TheCheaperExpOfASoftmaxIsAsGood) {
  const Rule rule = [](const Expr& x) { return exp(min(x, 0)); };
  const Exact exact = [](long double x) { return expl(x > 0 ? 0 : x); };
  expect_error_within<float>(2, "exp", rule, exact);
  expect_error_within<double>(2, "exp", rule, exact);
}

template <typename Float>
void expect_whole_logarithms(int count) {
  std::vector<Float> powers{1};
  std::vector<Float> exponents{0};
  for (int i = 1; i < count; ++i) {
    powers.push_back(powers.back() * 10);
    exponents.push_back(Float(i));
  }
  for (const Target& target : test_targets())
    EXPECT_EQ(results_of(rule_of(ExprKind::Log10), powers, target), exponents) << target.name;
}

TEST(Expressions, Log10OfAPowerOfTenIsWhole) {
  expect_whole_logarithms<float>(11);
  expect_whole_logarithms<double>(23);
}

TEST(Expressions, EveryFunctionLinksForEveryFloatType) {
  for (const DType dtype : {DType::Float16, DType::Float32, DType::Float64}) {
    const NDArray input = edge_values(dtype);
    MapBuilder b;
    const Tensor x = b.input({input.size()}, dtype);
    std::vector<ExprKind> functions;
    for (const ExprTraits& traits : kExprTraits) {
      if (is_unary(traits.kind) && is_transcendental(traits.kind)) functions.push_back(traits.kind);
    }
    const Kernel kernel = b.output({std::ssize(functions), input.size()}, [&](const Indices& i) {
      std::vector<Expr> results;
      for (const ExprKind kind : functions) results.push_back(unary(kind, x(i[1])));
      return stack(i[0], results);
    });
    expect_same_for(kernel, input, dtype == DType::Float16 ? 1e-3 : dtype == DType::Float32 ? 1e-6 : 1e-15);
  }
}

}  // namespace
}  // namespace relay::compiler
