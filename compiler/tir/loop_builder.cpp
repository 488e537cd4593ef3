#include "compiler/tir/loop_builder.h"

#include <utility>

#include "compiler/tir/kernel.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// Only a literal converts by itself.
Expr as_type(DType dtype, const Expr& value) {
  ensure(value.dtype() == dtype || value.is_constant(), "a value is stored as another type");
  return cast(dtype, value);
}

}  // namespace

LoopBuilder::LoopBuilder() = default;

Tensor LoopBuilder::input(DType dtype, Shape shape, std::string name) {
  ensure(std::cmp_equal(buffers_.size(), input_count_), "a kernel's inputs come first");
  ++input_count_;
  return output(dtype, std::move(shape), std::move(name));
}

MutableTensor LoopBuilder::output(DType dtype, Shape shape, std::string name) {
  ensure(nest_.temporaries.empty(), "a kernel's temporaries come last");
  const int slot = static_cast<int>(buffers_.size());
  buffers_.push_back({std::move(name), dtype, shape});
  return {Tensor::buffer(slot, dtype, std::move(shape)), slot};
}

MutableTensor LoopBuilder::update(int input_slot) {
  ensure(input_slot < input_count_, "only an input can be updated");
  Buffer input = buffers_[input_slot];
  MutableTensor result = output(input.dtype, std::move(input.shape), std::move(input.name));
  nest_.updates.push_back({input_slot, result.slot});
  return result;
}

MutableTensor LoopBuilder::temporary(DType dtype, Shape shape, std::string name) {
  const int slot = static_cast<int>(buffers_.size() + nest_.temporaries.size());
  nest_.temporaries.push_back({{std::move(name), dtype, shape}, parallel_depth_ > 0});
  return {Tensor::buffer(slot, dtype, std::move(shape)), slot};
}

Expr LoopBuilder::variable(const Expr& value, std::string name) {
  Expr result = Expr::variable(value.dtype(), static_cast<int>(nest_.variables.size()));
  nest_.variables.push_back({std::move(name), value.dtype()});
  assign(result, value);
  return result;
}

void LoopBuilder::assign(const Expr& variable, const Expr& value) {
  ensure(variable->kind == ExprKind::Variable, "only a variable can be assigned");
  current_.push_back({Assignment{variable->slot, as_type(variable.dtype(), value)}});
}

void LoopBuilder::store(const MutableTensor& buffer, const Indices& indices, const Expr& value) {
  current_.push_back({Store{buffer.slot, buffer.at(indices)->operands, as_type(buffer.dtype, value)}});
}

void LoopBuilder::store_flat(const MutableTensor& buffer, const Expr& offset, const Expr& value) {
  current_.push_back({Store{buffer.slot, {cast(DType::Int64, offset)}, as_type(buffer.dtype, value)}});
}

void LoopBuilder::assert_that(const Expr& condition, std::string message) {
  current_.push_back({Assertion{cast(DType::Bool, condition), std::move(message)}});
}

Statements LoopBuilder::nested(const Body& body) {
  Statements outer = std::exchange(current_, {});
  if (body) body();
  return std::exchange(current_, std::move(outer));
}

void LoopBuilder::loop(const Expr& extent, const LoopBody& body, LoopKind kind, std::string name) {
  const Expr count = cast(DType::Int64, extent);
  const Dim index = Dim::index(count.as_dim() != nullptr ? count->dim : Dim(INT64_MAX), std::move(name));
  const int parallel = kind == LoopKind::Parallel ? 1 : 0;
  parallel_depth_ += parallel;
  Statements statements = nested([&] { body(index); });
  parallel_depth_ -= parallel;
  current_.push_back({ForLoop{kind, index, count, std::move(statements)}});
}

void LoopBuilder::loops(std::span<const Dim> extents, const std::function<void(const Indices&)>& body,
                        LoopKind kind) {
  if (extents.empty()) return body({});
  const auto inner = [&](const Expr& index, LoopKind inner_kind) {
    loops(
        extents.subspan(1),
        [&](Indices indices) {
          indices.insert(indices.begin(), index);
          body(indices);
        },
        inner_kind);
  };
  if (extents[0] == 1) return inner(0, kind);
  loop(extents[0], [&](const Expr& index) { inner(index, LoopKind::Serial); }, kind);
}

void LoopBuilder::while_loop(const Expr& condition, const Body& body) {
  WhileLoop statement = {cast(DType::Bool, condition), nested(body)};
  current_.push_back({std::move(statement)});
}

void LoopBuilder::when(const Expr& condition, const Body& then, const Body& otherwise) {
  Conditional statement = {cast(DType::Bool, condition), nested(then), nested(otherwise)};
  current_.push_back({std::move(statement)});
}

Kernel LoopBuilder::finish(std::string name) && {
  nest_.body = std::move(current_);
  Kernel kernel = {.name = std::move(name),
                   .buffers = std::move(buffers_),
                   .input_count = input_count_,
                   .body = std::move(nest_)};
  kernel.sizes = free_symbols(kernel);
  return kernel;
}

}  // namespace relay::compiler
