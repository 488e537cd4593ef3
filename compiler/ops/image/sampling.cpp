#include "compiler/ops/image/sampling.h"

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

/// The index of the element at or before a coordinate. Through int32, so that adding to it cannot wrap.
Expr index_before(const Expr& coordinate) { return to_int64(cast(DType::Int32, floor(coordinate))); }

Expr interpolate_from(std::span<const Taps> axes, const Indices& chosen,
                      const std::function<Expr(const Indices&)>& read) {
  if (axes.empty()) return read(chosen);
  Expr sum;
  for (const Tap& tap : axes.front()) {
    const Expr term = interpolate_from(axes.subspan(1), joined(chosen, {tap.index}), read) * tap.weight;
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

}  // namespace

Taps linear_taps(const Expr& coordinate) {
  const Expr fraction = coordinate - floor(coordinate);
  const Expr first = index_before(coordinate);
  return {{first, 1.0 - fraction}, {first + 1, fraction}};
}

Expr cubic_weight(const Expr& distance, double alpha) {
  const Expr d = abs(distance);
  const Expr near = (d * (alpha + 2) - (alpha + 3)) * d * d + 1;
  const Expr far = (((d - 5) * d + 8) * d - 4) * alpha;
  return select(d <= 1, near, select(d < 2, far, Expr::integer(d.dtype(), 0)));
}

Taps cubic_taps(const Expr& coordinate, double alpha) {
  const Expr fraction = coordinate - floor(coordinate);
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    taps.push_back({index_before(coordinate) + offset, cubic_weight(fraction - offset, alpha)});
  }
  return taps;
}

Expr interpolate(std::span<const Taps> axes, const std::function<Expr(const Indices&)>& read) {
  return interpolate_from(axes, {}, read);
}

Expr pixel_or_zero(const Tensor& image, const Expr& batch, const Indices& position, const Expr& channel,
                   DType dtype) {
  Expr inside = true;
  for (size_t i = 0; i < position.size(); ++i) inside = inside && within(position[i], image.shape[i + 1]);
  return guard(inside, cast(dtype, image.at(joined({batch}, position, {channel}))), Expr::integer(dtype, 0));
}

}  // namespace relay::compiler
