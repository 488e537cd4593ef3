#include "vm/buffer_shapes.h"

#include "runtime/error.h"
#include "vm/scalar_ops.h"

namespace relay {

std::vector<int64_t> shape_of(const BufferType& buffer, std::span<const int64_t> sizes) {
  std::vector<int64_t> stack;
  const auto expect = [](bool holds) {
    if (!holds) fail("the shape of a kernel's buffer is malformed");
  };
  const auto pop = [&] {
    expect(!stack.empty());
    const Register top = {stack.back(), tag_of(DType::Int64)};
    stack.pop_back();
    return top;
  };
  for (const auto& [kind, number] : buffer.shape) {
    if (kind == ShapeStep::Kind::Constant) {
      stack.push_back(number);
    } else if (kind == ShapeStep::Kind::Size) {
      expect(static_cast<uint64_t>(number) < sizes.size());
      stack.push_back(sizes[number]);
    } else {
      expect(kind == ShapeStep::Kind::Binary && static_cast<uint64_t>(number) < std::size(kBinaryOpNames));
      const Register right = pop();
      stack.push_back(compute(static_cast<BinaryOp>(number), pop(), right).bits);
    }
  }
  return stack;
}

}  // namespace relay
