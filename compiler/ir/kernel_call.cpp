#include "compiler/ir/kernel_call.h"

#include <algorithm>
#include <utility>

#include "compiler/tir/kernel.h"
#include "runtime/error.h"

namespace relay::compiler {

SymbolMap size_map(const Kernel& kernel, std::span<const Dim> values) {
  return [&kernel, values](const Dim& symbol) -> std::optional<Dim> {
    const auto found = std::ranges::find(kernel.sizes, symbol);
    return found == kernel.sizes.end() ? std::nullopt : std::optional(values[found - kernel.sizes.begin()]);
  };
}

Type output_type(const Kernel& kernel) {
  std::vector<Type> outputs;
  for (const Buffer& buffer : kernel.outputs()) outputs.emplace_back(TensorType{buffer.dtype, buffer.shape});
  return outputs.size() == 1 ? outputs[0] : TupleType{std::move(outputs)};
}

KernelCallType check_kernel_call(const Kernel& kernel, std::span<const Type> args,
                                 std::span<const Dim> sizes) {
  if (std::cmp_not_equal(args.size(), kernel.input_count)) {
    fail("the kernel @{} takes {} inputs, but is given {}", kernel.name, kernel.input_count, args.size());
  }
  ensure(sizes.size() == kernel.sizes.size(), "a kernel call has the wrong number of sizes");
  const SymbolMap given = size_map(kernel, sizes);

  KernelCallType call;
  const auto require = [&](const Dim& condition, const Message& message) {
    if (condition == 0) fail("{}", to_string(message));
    if (!provably(condition)) call.requirements.push_back({condition, message});
  };
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (kernel.sizes[i].bounds().low < 0) continue;
    require(sizes[i] >= 0, Message("the size {} of the kernel @{} cannot be {}", to_string(kernel.sizes[i]),
                                   kernel.name, sizes[i]));
  }
  for (size_t i = 0; i < args.size(); ++i) {
    const Buffer& buffer = kernel.buffers[i];
    const TensorType wanted = {buffer.dtype, substitute(buffer.shape, given)};
    const auto* actual = args[i].as<TensorType>();
    if (actual != nullptr && *actual == wanted) continue;
    if (!compatible(args[i], wanted)) {
      fail("input {} of the kernel @{} must be {}, but is {}\nthe kernel declares it as {}", i + 1,
           kernel.name, to_string(wanted), to_string(args[i]),
           to_string(TensorType{buffer.dtype, buffer.shape}));
    }
    const Message message("input {} of the kernel @{} must have shape {}, but has {}", i + 1, kernel.name,
                          wanted.shape, actual->shape);
    for (size_t axis = 0; axis < wanted.shape.size(); ++axis)
      require(equal(actual->shape[axis], wanted.shape[axis]), message);
  }
  call.result = map_dims(output_type(kernel), [&](const Dim& dim) {
    Dim size = substitute(dim, given);
    require(size >= 0, Message("an output of the kernel @{} would have the size {}", kernel.name, size));
    return size;
  });
  return call;
}

}  // namespace relay::compiler
