// ProgramWriter: chains of tensor operators.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "compiler/tir/scalar.h"
#include "tests/programs/program_writer.h"

namespace relay::compiler {
namespace {

constexpr int64_t kMaxElements = 3000;
/// A tensor that may hold more is squashed before it is used again.
constexpr double kLarge = 16;

int64_t count_of(const std::vector<int64_t>& shape) { return element_count(shape); }

}  // namespace

/// Mostly tiny, and now and then just around a vector's or a tile's width.
ProgramWriter::Sizes ProgramWriter::random_shape() {
  static constexpr std::array<int64_t, 8> kLong = {7, 8, 15, 16, 17, 32, 35, 67};
  Sizes shape(style_ == ProgramStyle::Control || one_in(12) ? 0 : between(1, 4));
  for (int64_t& size : shape) size = one_in(4) ? kLong[below(kLong.size())] : between(1, 4);
  return count_of(shape) <= kMaxElements / 4 ? shape : random_shape();
}

std::string ProgramWriter::literal(double number) const {
  if (!is_float(dtype_)) return fmt::format("{}", static_cast<int>(number * 4));
  return fmt::format("{}f{}", number, dtype_ == DType::Float64 ? "64" : "");
}

ProgramWriter::Variable ProgramWriter::tensor(const Sizes& shape, const std::string& expression,
                                              double bound) {
  return let({Kind::Tensor, shape}, expression, is_float(dtype_) ? bound : 0);
}

ProgramWriter::Variable ProgramWriter::input(const Sizes& shape, bool is_weight) {
  Variable x = declare({Kind::Tensor, shape});
  x.bound = 1;
  std::string declared = annotation(x.type);
  if (const size_t open = declared.find("(?"); open != std::string::npos && one_in(2))
    declared.replace(open + 1, 1, fmt::format("n{}", shape[0]));
  main_parameters_ += fmt::format(", {}: {}", x.name, declared);
  NDArray array = NDArray::empty(dtype_, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    const int64_t drawn = between(-16, 16);
    write_element(
        array.data(), dtype_, i,
        is_float(dtype_) ? Scalar{.number = static_cast<double>(drawn) / 16} : Scalar{.bits = drawn});
  }
  program_.inputs.push_back({x.name.substr(1), array, is_weight});
  return x;
}

ProgramWriter::Variable ProgramWriter::weights(const Sizes& shape) {
  if (is_in_main_ && !one_in(4)) return scope_.emplace_back(input(shape, !one_in(3)));
  if (shape.empty()) return tensor(shape, literal(static_cast<double>(below(5)) / 4), 1);
  if (one_in(6))
    return tensor(shape,
                  fmt::format("full({}, shape={}, dtype=\"{}\")", literal(0.5), shape, to_string(dtype_)), 1);
  const std::string ramp = fmt::format("cumsum(full({}, shape=[{}], dtype=\"{}\"), axis=0)", literal(0.75),
                                       count_of(shape), to_string(dtype_));
  return reshaped(
      tensor({count_of(shape)},
             is_float(dtype_) ? fmt::format("sin({})", ramp) : fmt::format("mod({}, 11)", ramp), 1),
      shape);
}

ProgramWriter::Variable ProgramWriter::any_tensor() {
  const auto known = find([](const Type& type) { return type.kind == Kind::Tensor; });
  return known ? *known : weights(random_shape());
}

ProgramWriter::Variable ProgramWriter::tensor_of(const Sizes& shape) {
  const auto known = find([&](const Type& type) { return type.kind == Kind::Tensor && type.shape == shape; });
  if (known && !one_in(4)) return known->bound > kLarge ? small(*known) : *known;
  return one_in(3) ? small(fitted(any_tensor(), shape)) : weights(shape);
}

ProgramWriter::Variable ProgramWriter::reshaped(const Variable& x, const Sizes& shape) {
  if (x.type.shape == shape) return x;
  Sizes written = shape;
  if (!shape.empty() && one_in(2)) written[below(std::ssize(shape))] = -1;
  return tensor(shape, fmt::format("reshape({}, newshape={})", x.name, written), x.bound);
}

/// Repeats or cuts the elements to fill the shape.
ProgramWriter::Variable ProgramWriter::fitted(const Variable& x, const Sizes& shape) {
  const int64_t has = count_of(x.type.shape);
  const int64_t wanted = count_of(shape);
  if (has == wanted) return reshaped(x, shape);
  Variable flat = reshaped(x, {has});
  const int64_t copies = (wanted + has - 1) / has;
  if (copies > 1)
    flat = tensor({has * copies}, fmt::format("tile({}, reps=[{}])", flat.name, copies), x.bound);
  const int64_t start = below(has * copies - wanted + 1);
  return reshaped(tensor({wanted},
                         fmt::format("strided_slice({}, begin=[{}], end=[{}], strides=[1])", flat.name, start,
                                     start + wanted),
                         x.bound),
                  shape);
}

ProgramWriter::Variable ProgramWriter::small(const Variable& x) {
  if (x.bound <= kSmall || !is_float(dtype_)) return x;
  return tensor(x.type.shape, fmt::format("tanh({} * {})", x.name, literal(x.bound > kLarge ? 0.125 : 0.5)),
                1);
}

ProgramWriter::Variable ProgramWriter::chain() {
  static constexpr std::array kSteps = {
      &ProgramWriter::unary,         &ProgramWriter::unary,      &ProgramWriter::binary,
      &ProgramWriter::binary,        &ProgramWriter::binary,     &ProgramWriter::rearranged,
      &ProgramWriter::rearranged,    &ProgramWriter::sliced,     &ProgramWriter::joined,
      &ProgramWriter::reduced,       &ProgramWriter::multiplied, &ProgramWriter::windowed,
      &ProgramWriter::sized_by_data, &ProgramWriter::updated,    &ProgramWriter::updated,
      &ProgramWriter::grown};
  Variable x = any_tensor();
  for (int64_t left = between(1, style_ == ProgramStyle::Tensors ? 5 : 2); left > 0; --left) {
    if (x.bound > kLarge) x = small(x);
    if (count_of(x.type.shape) > kMaxElements || x.type.shape.size() > 5) x = fitted(x, random_shape());
    x = (this->*kSteps[below(x.type.shape.empty() ? 5 : kSteps.size())])(x);
  }
  return x;
}

ProgramWriter::Variable ProgramWriter::unary(const Variable& x) {
  const Sizes& shape = x.type.shape;
  switch (below(is_float(dtype_) ? 7 : 3)) {
    case 0:
      return tensor(shape, fmt::format("{}({})", one_of({"negative", "abs", "nn.relu", "copy"}), x.name),
                    x.bound);
    case 1: return tensor(shape, fmt::format("clip({}, a_min=-1f, a_max=2f)", x.name), 2);
    case 2: {
      const std::string number =
          fmt::format("cast(bitwise_and({}, 1), dtype=\"{}\")", integer(), to_string(dtype_));
      return tensor(shape, fmt::format("{} {} {}", x.name, one_of({"+", "*"}), number), x.bound + 1);
    }
    case 3:
      return tensor(
          shape,
          fmt::format("{}({} * {} + {})", one_of({"sqrt", "rsqrt", "log"}), x.name, x.name, literal(1)),
          x.bound + 1);
    case 4: return tensor(shape, fmt::format("exp(negative(abs({})))", x.name), 1);
    default:
      return tensor(shape, fmt::format("{}({})", one_of({"tanh", "sigmoid", "erf", "sin", "cos"}), x.name),
                    1);
  }
}

ProgramWriter::Variable ProgramWriter::binary(const Variable& x) {
  Sizes result = x.type.shape;
  Sizes other = result;
  if (one_in(2)) {
    for (size_t axis = 0; axis < other.size(); ++axis) {
      if (one_in(2)) other[axis] = other[axis] == 1 ? result[axis] = between(1, 3) : 1;
    }
    while (!other.empty() && other[0] <= x.type.shape[result.size() - other.size()] && one_in(3))
      other.erase(other.begin());
  }
  const Variable y = tensor_of(other);
  const auto [a, b] = one_in(2) ? std::pair(x.name, y.name) : std::pair(y.name, x.name);
  const double bound = x.bound + y.bound;
  switch (below(7)) {
    case 0: return tensor(result, fmt::format("{} * {}", a, b), x.bound * y.bound);
    case 1: return tensor(result, fmt::format("{}({}, {})", one_of({"maximum", "minimum"}), a, b), bound);
    // Both sides are equal where the condition changes, so rounding cannot show.
    case 2: return tensor(result, fmt::format("where({0} < {1}, {0}, {1})", a, b), bound);
    case 3:
      return tensor(
          result,
          fmt::format(fmt::runtime(is_float(dtype_) ? "{} / (abs({}) + {})" : "{} / bitwise_or({}, {})"), a,
                      b, literal(1.25)),
          bound);
    default: return tensor(result, fmt::format("{} {} {}", a, one_of({"+", "+", "-"}), b), bound);
  }
}

ProgramWriter::Variable ProgramWriter::rearranged(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t axis = below(std::ssize(shape));
  switch (below(7)) {
    case 0: return tensor(shape, fmt::format("reverse({}, axis={})", x.name, axis), x.bound);
    case 1:
      shape.insert(shape.begin() + axis, 1);
      return tensor(shape, fmt::format("expand_dims({}, axis={})", x.name, axis), x.bound);
    case 2:
      shape[axis] *= 2;
      return tensor(shape, fmt::format("repeat({}, repeats=2, axis={})", x.name, axis), x.bound);
    case 3: {
      Sizes factors;
      for (int64_t left = count_of(shape); left > 1 && factors.size() < 3; left /= factors.back())
        factors.push_back(std::gcd(left, between(1, 24)));
      factors.push_back(count_of(shape) / count_of(factors));
      return reshaped(x, factors);
    }
    default: {
      Sizes order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[below(i + 1)]);
      for (size_t i = 0; i < order.size(); ++i) shape[i] = x.type.shape[order[i]];
      return tensor(shape, fmt::format("transpose({}, axes={})", x.name, order), x.bound);
    }
  }
}

ProgramWriter::Variable ProgramWriter::sliced(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t axis = below(std::ssize(shape));
  const int64_t size = shape[axis];
  if (one_in(4)) {
    shape.erase(shape.begin() + axis);
    const std::string index = integer();
    return tensor(
        shape,
        fmt::format("take({}, {}, axis={}, mode=\"{}\")", x.name, index, axis, one_of({"clip", "wrap"})),
        x.bound);
  }
  if (size % 2 == 0 && one_in(2)) {
    shape[axis] /= 2;
    const Type half = {Kind::Tensor, shape};
    const Variable input = small(x);
    const Variable parts = let({Kind::Tuple, {}, {half, half}},
                               fmt::format("split({}, indices_or_sections=2, axis={})", input.name, axis));
    return tensor(shape, fmt::format("{0}.0 * {0}.1", parts.name), kSmall * kSmall);
  }
  const int64_t begin = below(size);
  const int64_t end = between(begin + 1, size + 1);
  const int64_t stride = between(1, 2);
  shape[axis] = (std::min(end, size) - begin + stride - 1) / stride;
  const int64_t written = one_in(3) ? begin - size : begin;
  return tensor(shape,
                fmt::format("strided_slice({}, begin=[{}], end=[{}], strides=[{}], axes=[{}])", x.name,
                            written, end, stride, axis),
                x.bound);
}

ProgramWriter::Variable ProgramWriter::joined(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t axis = below(std::ssize(shape));
  if (one_in(4)) {
    std::vector<Sizes> widths(shape.size(), {0, 0});
    for (int64_t& width : widths[axis]) shape[axis] += width = below(3);
    return tensor(shape,
                  fmt::format("nn.pad({}, {}, pad_width={}, pad_mode=\"{}\")", x.name, literal(0.5), widths,
                              one_of({"constant", "edge"})),
                  x.bound + 1);
  }
  const bool stacks = one_in(4);
  std::vector<std::string> names = {x.name};
  double bound = x.bound;
  for (int64_t left = between(1, 2); left > 0; --left) {
    Sizes other = x.type.shape;
    if (!stacks && one_in(2)) other[axis] = between(1, 3);
    const Variable y = tensor_of(other);
    names.insert(one_in(4) ? names.begin() : names.end(), y.name);
    bound = std::max(bound, y.bound);
    if (!stacks) shape[axis] += other[axis];
  }
  if (stacks) shape.insert(shape.begin() + axis, std::ssize(names));
  return tensor(
      shape, fmt::format("{}(({}), axis={})", stacks ? "stack" : "concatenate", fmt::join(names, ", "), axis),
      bound);
}

/// An expression that replaces a slice or two of a tensor with small numbers.
std::string ProgramWriter::update_of(const std::string& tensor, const Sizes& shape) {
  const std::string place = fmt::format("floor_mod({}, {})", integer(), shape[0]);
  Sizes row = shape;
  row[0] = 1;
  const std::string values = small(tensor_of(row)).name;
  switch (below(3)) {
    case 0: return fmt::format("scatter_nd({}, reshape({}, newshape=[1, 1]), {})", tensor, place, values);
    case 1:
      return fmt::format("scatter_elements({}, full({}, shape={}, dtype=\"int32\"), {})", tensor, place, row,
                         values);
    default: {
      const auto vector_of = [](const std::string& number) {
        return fmt::format("reshape({}, newshape=[1])", number);
      };
      const std::string step = one_of({"1", "2", "-1"});
      return fmt::format("strided_set({}, {}, {}, {}, {})", tensor, values, vector_of(place),
                         vector_of(std::to_string(below(shape[0] + 1))), vector_of(step));
    }
  }
}

/// The old tensor stays in scope, and is often read again.
ProgramWriter::Variable ProgramWriter::updated(const Variable& x) {
  const double bound = std::max(x.bound, kSmall);
  const Variable y = tensor(x.type.shape, update_of(x.name, x.type.shape), bound);
  return one_in(3) ? tensor(x.type.shape, fmt::format("{} - {}", y.name, x.name), 2 * bound) : y;
}

/// Grows a tensor in a reference, twice from the same stem, and joins what it then sees.
ProgramWriter::Variable ProgramWriter::grown(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t axis = one_in(3) ? below(std::ssize(shape)) : 0;
  Sizes slice = shape;
  slice[axis] = 1;
  const Variable first = tensor_of(slice);
  const Variable second = tensor_of(slice);
  shape[axis] = 2 * (shape[axis] + 2);
  const std::string open =
      fmt::format("Tensor[({}), {}]", fmt::join(std::vector(shape.size(), '?'), ", "), to_string(dtype_));
  return tensor(
      shape,
      fmt::format("(let %cell: ref({0}) = ref({1});"
                  " let %add = fn(%part: {0}) {{ ref_write(%cell, concatenate((ref_read(%cell), %part), "
                  "axis={4})) }};"
                  " %add({2}); let %stem = ref_read(%cell); %add({2}); let %left = ref_read(%cell);"
                  " ref_write(%cell, %stem); %add({3}); concatenate((%left, ref_read(%cell)), axis={4}))",
                  open, x.name, first.name, second.name, axis),
      std::max({x.bound, first.bound, second.bound}));
}

ProgramWriter::Variable ProgramWriter::reduced(const Variable& x) {
  const Sizes& shape = x.type.shape;
  const int64_t first = below(std::ssize(shape));
  if (is_float(dtype_) && one_in(4))
    return tensor(shape, fmt::format("nn.softmax({}, axis={})", x.name, first), 1);
  if (is_float(dtype_) && one_in(8)) {
    const std::string scale = weights({shape[first]}).name;
    const std::string shift = weights({shape[first]}).name;
    return tensor(
        shape, fmt::format("nn.layer_norm({}, {}, {}, axis={}, epsilon=0.25f)", x.name, scale, shift, first),
        4 * x.bound + 1);
  }
  const bool keeps = one_in(2);
  Sizes axes;
  Sizes result;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool goes = axis == first || one_in(4);
    if (goes) axes.push_back(axis);
    if (keeps || !goes) result.push_back(goes ? 1 : shape[axis]);
  }
  const std::string op = is_float(dtype_) ? one_of({"sum", "mean", "max", "min"})
                                          : one_of({"sum", "prod", "max", "argmax", "argmin"});
  const int64_t terms = op == "sum" ? count_of(shape) / count_of(result) : 1;
  return tensor(result,
                fmt::format("{}({}, axis={}, keepdims={})", op, x.name, axes, keeps ? "True" : "False"),
                x.bound * static_cast<double>(terms));
}

ProgramWriter::Variable ProgramWriter::multiplied(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t depth = shape.back();
  if (depth > 100) return reduced(x);
  shape.back() = one_in(3) ? between(14, 70) : between(1, 6);
  const double bound = x.bound * kLarge * static_cast<double>(depth);
  if (shape.size() == 3 && one_in(2)) {
    const bool is_transposed = one_in(2);
    const Variable y =
        tensor_of(is_transposed ? Sizes{shape[0], shape[2], depth} : Sizes{shape[0], depth, shape[2]});
    return tensor(shape,
                  fmt::format("nn.batch_matmul({}, {}, transpose_b={})", x.name, y.name,
                              is_transposed ? "True" : "False"),
                  bound * y.bound / kLarge);
  }
  const Variable w = tensor_of({shape.back(), depth});
  return tensor(shape, fmt::format("nn.dense({}, {}, units=None)", x.name, w.name), bound * w.bound / kLarge);
}

ProgramWriter::Variable ProgramWriter::windowed(const Variable& x) {
  Sizes shape = x.type.shape;
  if (shape.size() != 4 || shape[1] > 40)
    shape = {between(1, 2), one_in(3) ? 16 : between(1, 5), between(1, 8), between(1, 8)};
  const Variable image = fitted(x, shape);
  const int64_t channels = shape[1];
  const int64_t window = between(1, 3);
  const int64_t stride = one_in(3) ? 2 : 1;
  const int64_t padding = std::min(shape[2], shape[3]) < window ? window / 2 : below(window / 2 + 1);
  for (const int axis : {2, 3}) shape[axis] = (shape[axis] + 2 * padding - window) / stride + 1;
  const std::string attrs = fmt::format("strides=[{0}, {0}], padding=[{1}, {1}, {1}, {1}]", stride, padding);
  if (is_float(dtype_) && one_in(4)) {
    return tensor(shape,
                  fmt::format("nn.{0}_pool2d({1}, pool_size=[{2}, {2}], {3})", one_of({"max", "avg"}),
                              image.name, window, attrs),
                  x.bound);
  }
  const int64_t groups = one_in(3) ? std::gcd(channels, one_in(2) ? channels : 2) : 1;
  shape[1] = groups * (groups == 1 && one_in(3) ? between(15, 18) : between(1, 3));
  const Variable w = weights({shape[1], channels / groups, window, window});
  const int64_t terms = channels / groups * window * window;
  const double bound = x.bound * static_cast<double>(terms);
  const Variable y = tensor(
      shape, fmt::format("nn.conv2d({}, {}, {}, groups={})", image.name, w.name, attrs, groups), bound);
  return one_in(2)
             ? y
             : tensor(shape, fmt::format("nn.bias_add({}, {})", y.name, weights({shape[1]}).name), bound + 1);
}

/// Sums a choice of slices that only the run knows, and that may be empty.
ProgramWriter::Variable ProgramWriter::sized_by_data(const Variable& x) {
  Sizes shape = x.type.shape;
  const int64_t axis = below(std::ssize(shape));
  const int64_t size = std::exchange(shape[axis], 1);
  const std::string ramp = fmt::format("cumsum(ones(shape=[{}], dtype=\"int32\"), axis=0)", size);
  const std::string places = fmt::format("reshape(argwhere({} > {}), newshape=[-1])", ramp, integer());
  const std::string chosen =
      fmt::format("{}(take({}, {}, axis={}))", one_of({"abs", "negative"}), x.name, places, axis);
  return tensor(shape, fmt::format("sum({}, axis=[{}], keepdims=True)", chosen, axis),
                x.bound * static_cast<double>(size));
}

}  // namespace relay::compiler
