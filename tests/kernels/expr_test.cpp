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

/// The largest error in units of the last place, over every magnitude and densely between -110 and 110.
double worst_error(const std::function<Expr(const Expr&)>& rule, double (*exact)(double),
                   const Target& target) {
  std::vector<float> inputs{0.0F, -0.0F, 1, -1, INFINITY, -INFINITY, NAN};
  for (uint64_t bits = 1; bits < uint64_t{1} << 32; bits += 214'763)
    inputs.push_back(std::bit_cast<float>(uint32_t(bits)));
  for (int i = -20'000; i < 20'000; ++i) inputs.push_back(float(i) * float(std::abs(i)) * 2.75e-7F);
  MapBuilder b;
  const Tensor x = b.input({inputs.size()});
  const CompiledKernel kernel(b.output(x.shape, [&](const Indices& i) { return rule(x.at(i)); }), target);
  const NDArray results =
      kernel.run({NDArray::copy_of(DType::Float32, {{std::ssize(inputs)}}, inputs.data())})[0];

  double worst = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double wanted = exact(inputs[i]);
    const float got = results.data_as<float>()[i];
    if (got == float(wanted) || (std::isnan(got) && std::isnan(wanted))) continue;
    const double error = std::abs(got - wanted) / std::ldexp(1.0, std::max(std::ilogb(wanted), -126) - 23);
    worst = std::isfinite(error) ? std::max(worst, error) : kInfinity;
  }
  return worst;
}

TEST(Expressions, FunctionsOfFloat32AreGoodToAFewUnitsInTheLastPlace) {
  using enum ExprKind;
  const std::tuple<ExprKind, double (*)(double), double> functions[] = {
      {Exp, std::exp, 2},   {Expm1, std::expm1, 3},
      {Log, std::log, 2},   {Log1p, std::log1p, 4},
      {Log2, std::log2, 2}, {Tanh, std::tanh, 7},
      {Erf, std::erf, 7},   {Sin, std::sin, 3},
      {Cos, std::cos, 3},   {Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4}};
  for (const Target& target : {Target::native(), Target::named(Target::native().architecture)}) {
    for (const auto& [kind, exact, limit] : functions) {
      const auto rule = [kind = kind](const Expr& x) { return unary(kind, x); };
      EXPECT_LE(worst_error(rule, exact, target), limit) << to_string(kind) << " on " << target.name;
    }
    EXPECT_LE(
        worst_error([](const Expr& x) { return pow(x, 7); }, [](double x) { return std::pow(x, 7); }, target),
        1);
    EXPECT_LE(worst_error([](const Expr& x) { return pow(2.5, x); },
                          [](double x) { return std::pow(2.5, x); }, target),
              1);
  }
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
