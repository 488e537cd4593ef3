#include "compiler/llvm/contraction/winograd_transform.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/winograd.h"

namespace relay::compiler::codegen {
namespace {

struct Term {
  double factor;
  Value value;
};

/// Starts from a term that needs no multiplication, if there is one.
Value sum_of(std::vector<Term> terms) {
  std::stable_partition(terms.begin(), terms.end(), [](const Term& term) { return term.factor == 1; });
  Value sum;
  for (const auto& [factor, value] : terms) {
    const Value constant = Value::number(DType::Float32, factor, value.lanes());
    if (!sum.defined()) {
      sum = factor == 1 ? value : constant * value;
    } else {
      sum = factor == 1 ? sum + value : factor == -1 ? sum - value : multiply_add(constant, value, sum);
    }
  }
  return sum;
}

/// The coefficients, lowest first, of the product of (y - p * p) over the points other than `omitted`.
std::vector<double> vanishing_polynomial(const std::vector<double>& points, double omitted) {
  std::vector<double> coefficients = {1};
  for (const double point : points) {
    if (point == omitted) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= point * point * coefficients[i + 1];
  }
  return coefficients;
}

/// The product of `point`'s distances from all the other finite points.
double normalizer(const std::vector<double>& points, double point) {
  double product = point == 0 ? 1 : 2 * point * point;
  for (const double other : points) {
    if (other != point) product *= point * point - other * other;
  }
  return product;
}

}  // namespace

std::vector<Value> transform_inputs(int square, std::span<const Value> inputs) {
  const std::vector<double> points = winograd_points(square);
  const auto every_other = [&](double omitted, size_t first) {
    std::vector<Term> terms;
    for (const double factor : vanishing_polynomial(points, omitted)) {
      terms.push_back({factor, inputs[first + 2 * terms.size()]});
    }
    return sum_of(terms);
  };
  std::vector<Value> results = {every_other(0, 0)};
  for (const double point : points) {
    const Value even = every_other(point, 2);
    const Value odd = every_other(point, 1);
    for (const double factor : {point, -point}) results.push_back(sum_of({{1, even}, {factor, odd}}));
  }
  results.push_back(every_other(0, 1));
  return results;
}

std::vector<Value> transform_weights(int square, std::span<const Value> weights) {
  std::vector<Value> results = {weights[0]};
  for (const double point : winograd_points(square)) {
    const Value even = sum_of({{1, weights[0]}, {point * point, weights[2]}});
    for (const double factor : {point, -point}) results.push_back(sum_of({{1, even}, {factor, weights[1]}}));
  }
  results.push_back(weights[2]);
  return results;
}

std::vector<Value> transform_products(int square, std::span<const Value> products) {
  const std::vector<double> points = winograd_points(square);
  std::vector<std::vector<Term>> terms(square);
  terms.front().push_back({1 / normalizer(points, 0), products.front()});
  terms.back().push_back({1, products.back()});
  for (size_t pair = 0; pair < points.size(); ++pair) {
    const Value even = products[2 * pair + 1] + products[2 * pair + 2];
    const Value odd = products[2 * pair + 1] - products[2 * pair + 2];
    double factor = 1 / normalizer(points, points[pair]);
    for (int output = 0; output < square; ++output, factor *= points[pair]) {
      terms[output].push_back({factor, output % 2 == 0 ? even : odd});
    }
  }
  std::vector<Value> results;
  for (const std::vector<Term>& output : terms) results.push_back(sum_of(output));
  return results;
}

}  // namespace relay::compiler::codegen
